import numpy as np
import tensorflow as tf


def next_batch(n=20):
    x = np.random.rand(n, 2).astype(np.float32)
    noise = np.random.normal(0, 0.2, n)
    return x, (x.dot([2.0, -1.0]) + 0.3 + noise).astype(np.float32)


x = tf.placeholder(tf.float32, [None, 2])
y = tf.placeholder(tf.float32, [None])
W = tf.Variable(tf.random_uniform([2], -1.0, 1.0))
b = tf.Variable(tf.zeros([1]))
loss = tf.reduce_mean(tf.square(tf.reduce_sum(x * W, 1) + b - y))
train = tf.train.GradientDescentOptimizer(0.2).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(120):
        batch_x, batch_y = next_batch()
        sess.run(train, {x: batch_x, y: batch_y})
    print(sess.run([W, b]))
