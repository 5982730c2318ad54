import os

import numpy as np
import tensorflow as tf

table = np.loadtxt(
    os.path.join(os.path.dirname(os.path.abspath(__file__)), "cars.csv"),
    delimiter=",",
    skiprows=1,
    dtype=np.float32,
)
raw, mpg = table[:, :3], table[:, 3:]
scaled = (raw - raw.mean(axis=0)) / raw.std(axis=0)
design = np.c_[np.ones(len(raw)), scaled]

X = tf.constant(design, dtype=tf.float32, name="X")
y = tf.constant(mpg, name="y")
theta = tf.Variable(tf.random_uniform([4, 1], -1.0, 1.0), name="theta")
error = tf.matmul(X, theta) - y
mse = tf.reduce_mean(tf.square(error))
gradients = 2.0 / len(raw) * tf.matmul(tf.transpose(X), error)
training_op = tf.assign(theta, theta - 0.02 * gradients)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(100):
        if epoch % 25 == 0:
            print("Epoch", epoch, "MSE =", mse.eval())
        sess.run(training_op)
