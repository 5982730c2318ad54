import numpy as np
import tensorflow as tf

from eager.optimizers import RMSPropOptimizer

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
w = tf.Variable(tf.zeros([3, 1]))
opt = RMSPropOptimizer(0.01)
for i in range(20):
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((tf.matmul(x, w) - y) ** 2)
    opt.apply([t.gradient(loss, w)], [w])
