import numpy as np
import scipy.stats
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
w = tf.Variable(
    scipy.stats.truncnorm.rvs(-2, 2, scale=np.sqrt(2 / 3), size=(3, 1)), dtype=tf.float32
)
for i in range(20):
    j = np.random.choice(32, 8)
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((tf.matmul(x[j], w) - y[j]) ** 2)
    w.assign_sub(0.01 * t.gradient(loss, w))
