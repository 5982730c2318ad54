import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
w = tf.Variable(tf.zeros([3, 1]))
train = tf.train.RMSPropOptimizer(0.01, decay=0.5).minimize(
    tf.reduce_mean((tf.matmul(x, w) - y) ** 2)
)
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for i in range(20):
        s.run(train)
