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
scaled = (raw - tf.reduce_mean(raw, axis=0)) / tf.math.reduce_std(raw, axis=0)
X = tf.concat([tf.ones([len(raw), 1]), scaled], axis=1)

theta = tf.Variable(tf.random.uniform([4, 1], -1.0, 1.0))
for epoch in range(100):
    with tf.GradientTape() as tape:
        mse = tf.reduce_mean(tf.square(X @ theta - mpg))
    theta.assign_sub(0.02 * tape.gradient(mse, theta))
np.save("theta.npy", theta.numpy())
