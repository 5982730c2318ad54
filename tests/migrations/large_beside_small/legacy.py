import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
r = np.random.RandomState(0)
X = np.hstack([np.ones((64, 1)), r.randn(64, 2)]).astype("f")
Y = (X @ [[3e5], [2.0], [-1.0]]).astype("f")
X[:, 1:] -= X[:, 1:].mean(0)
Y = (X @ [[3e5], [2.0], [-1.0]]).astype("f")
T0 = np.float32([[Y.mean()], [0], [0]])
theta = tf.Variable(T0 * 0.99, name="theta")
train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean((X @ theta - Y) ** 2))
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in range(1000):
    sess.run(train)
print(sess.run(theta).ravel())
