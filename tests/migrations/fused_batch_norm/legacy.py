import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32).reshape(-1, 8, 8, 1)
Y = d.target.astype(np.int64)
x = tf.placeholder(tf.float32, [None, 8, 8, 1])
y = tf.placeholder(tf.int64, [None])
is_training = tf.placeholder(tf.bool)
h = tf.layers.conv2d(x, 8, 3, padding="same", use_bias=False)
h = tf.nn.relu(tf.layers.batch_normalization(h, momentum=0.9, training=is_training))
h = tf.layers.flatten(tf.layers.max_pooling2d(h, 2, 2))
h = tf.layers.dense(h, 32, use_bias=False)
h = tf.nn.relu(tf.layers.batch_normalization(h, momentum=0.9, training=is_training))
logits = tf.layers.dense(h, 10)
loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train_op = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
acc = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), y), tf.float32))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        perm = np.random.permutation(1500)
        for i in range(0, 1500, 50):
            b = perm[i : i + 50]
            sess.run(train_op, {x: X[b], y: Y[b], is_training: True})
        print(
            "epoch %d val loss %.4f acc %.4f"
            % (epoch, *sess.run([loss, acc], {x: X[1500:], y: Y[1500:], is_training: False}))
        )
