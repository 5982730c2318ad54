import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32).reshape(-1, 8, 8)
Y = d.target
x = tf.placeholder(tf.float32, [None, 8, 8])
y = tf.placeholder(tf.int64, [None])
cell = tf.nn.rnn_cell.BasicLSTMCell(16, forget_bias=1.0)
outputs, state = tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)
W = tf.get_variable("softmax_w", [16, 10])
b = tf.get_variable("softmax_b", [10], initializer=tf.zeros_initializer())
logits = tf.matmul(outputs[:, -1], W) + b
loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
tvars = tf.trainable_variables()
grads, _ = tf.clip_by_global_norm(tf.gradients(loss, tvars), 5.0)
train_op = tf.train.AdamOptimizer(0.01).apply_gradients(zip(grads, tvars))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(60):
        i = (step * 32) % 1472
        l, _ = sess.run([loss, train_op], {x: X[i : i + 32], y: Y[i : i + 32]})
        if step % 20 == 19:
            print(step, l)
