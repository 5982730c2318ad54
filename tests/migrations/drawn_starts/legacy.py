import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
X, Y = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
w = tf.Variable(tf.truncated_normal([3, 1], stddev=np.sqrt(2 / 3)))
train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean((tf.matmul(X, w) - Y) ** 2))
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for i in range(20):
        j = np.random.choice(32, 8)
        s.run(train, {X: x[j], Y: y[j]})
