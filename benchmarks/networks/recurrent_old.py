"""A character LSTM with clipped gradients. Arguments: the seed and the updates."""

import os
import sys

import numpy as np

os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
seed, updates = map(int, sys.argv[1:3])
text = np.cumsum(np.random.RandomState(seed).randint(0, 4, (512, 31)), 1) % 50

x, y = tf.placeholder(tf.int64, [None, 30]), tf.placeholder(tf.int64, [None, 30])
embedded = tf.one_hot(x, 50)
outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(128), embedded, dtype=tf.float32)
loss = tf.losses.sparse_softmax_cross_entropy(y, tf.layers.dense(outputs, 50))
variables = tf.trainable_variables()
gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 5.0)
train = tf.train.AdamOptimizer(0.002).apply_gradients(zip(gradients, variables))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for update in range(updates):
        batch = text[update % 16 :: 16]
        sess.run(train, {x: batch[:, :-1], y: batch[:, 1:]})
    print(sess.run(loss, {x: text[:, :-1], y: text[:, 1:]}))
