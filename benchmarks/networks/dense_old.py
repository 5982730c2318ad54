"""Arguments: the seed, the updates, the hidden width (1,011 parameters each), adam or sgd."""

import sys

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
seed, updates, width = map(int, sys.argv[1:4])
rng = np.random.RandomState(seed)
features, labels = rng.randn(256, 1000).astype("float32"), rng.randint(0, 10, 256)

x, y = tf.placeholder(tf.float32, [None, 1000]), tf.placeholder(tf.int64, [None])
w1, b1 = tf.get_variable("w1", [1000, width]), tf.Variable(tf.zeros([width]))
w2, b2 = tf.get_variable("w2", [width, 10]), tf.Variable(tf.zeros([10]))
logits = tf.nn.relu(x @ w1 + b1) @ w2 + b2
loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
is_adam = sys.argv[4] == "adam"
optimizer = tf.train.AdamOptimizer(1e-3) if is_adam else tf.train.GradientDescentOptimizer(0.01)
train = optimizer.minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for update in range(updates):
        sess.run(train, {x: features[update % 8 :: 8], y: labels[update % 8 :: 8]})
    print(sess.run(loss, {x: features, y: labels}))
