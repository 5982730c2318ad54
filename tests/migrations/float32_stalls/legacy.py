import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
r = np.random.RandomState(0)
X = r.randn(64, 1)
Y = 1e7 + 2 * X
W = tf.Variable(np.zeros((1, 1)), name="W")
b = tf.Variable(np.zeros(1), name="b")
loss = tf.reduce_mean((X @ W + b - Y) ** 2)
train = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in range(1500):
    sess.run(train)
print(sess.run([W, b]), "loss", sess.run(loss))
