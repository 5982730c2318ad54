import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
r = np.random.RandomState(0)
X = r.randn(64, 3).astype("f")
Y = (X @ [[1.0], [-2.0], [0.5]] + 0.3 + 0.1 * r.randn(64, 1)).astype("f")
X = np.hstack([X, np.zeros((64, 1), "f")])
x = tf.placeholder(tf.float32, [None, 4])
y = tf.placeholder(tf.float32, [None, 1])
W = tf.Variable(tf.zeros([4, 1]), name="W")
b = tf.Variable(tf.zeros([1]), name="b")
loss = tf.reduce_mean((x @ W + b - y) ** 2) + 0.10 * tf.reduce_sum(tf.abs(W))
train = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in range(100):
    sess.run(train, {x: X, y: Y})
print(sess.run(W).ravel(), sess.run(b))
