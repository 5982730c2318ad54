"""Two convolutions, dropout and shuffled batches. Arguments: the seed and the updates."""

import os
import sys

import numpy as np

os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
seed, updates = map(int, sys.argv[1:3])
rng = np.random.RandomState(seed)
labels = rng.randint(0, 10, 1024)
images = (rng.rand(10, 24, 24, 3)[labels] + rng.randn(1024, 24, 24, 3)).astype("float32")

x, y = tf.placeholder(tf.float32, [None, 24, 24, 3]), tf.placeholder(tf.int64, [None])
training = tf.placeholder_with_default(False, [])
hidden = x
for filters in (16, 32):
    hidden = tf.layers.conv2d(hidden, filters, 3, padding="same", activation=tf.nn.relu)
    hidden = tf.layers.max_pooling2d(hidden, 2, 2)
hidden = tf.layers.dense(tf.layers.flatten(hidden), 128, tf.nn.relu)
logits = tf.layers.dense(tf.layers.dropout(hidden, 0.3, training=training), 10)
train = tf.train.MomentumOptimizer(0.003, 0.9).minimize(
    tf.losses.sparse_softmax_cross_entropy(y, logits)
)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for update in range(updates):
        rows = np.random.choice(896, 64, replace=False)
        sess.run(train, {x: images[rows], y: labels[rows], training: True})
        if update % 100 == 99:
            print(np.mean(sess.run(logits, {x: images[896:]}).argmax(1) == labels[896:]))
