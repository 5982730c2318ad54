import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
w = tf.Variable(tf.zeros([3, 1]))
for i in range(50):
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((tf.matmul(x, w) - y) ** 2)
    w.assign_sub(0.01 * t.gradient(loss, w))
