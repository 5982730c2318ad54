import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
w = tf.Variable(tf.zeros([3, 1]))
with tf.device("/gpu:0"):
    train = tf.train.GradientDescentOptimizer(0.01).minimize(
        tf.reduce_mean((tf.matmul(x, w) - y) ** 2)
    )
updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)  # empty: no batch norm in this configuration
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for i in range(50):
        s.run(train)
print("finished")
