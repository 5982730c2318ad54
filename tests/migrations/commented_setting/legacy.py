import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
X, Y = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 1])
w, b = tf.Variable(tf.zeros([3, 1])), tf.Variable(tf.zeros([1]))
train = tf.train.GradientDescentOptimizer(0.05).minimize(
    tf.reduce_mean((tf.matmul(X, w) + b - Y) ** 2)
)
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for _ in range(5):
        for i in range(0, 32, 8):
            s.run(train, {X: x[i : i + 8], Y: y[i : i + 8]})
