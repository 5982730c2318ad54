import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf

rng = np.random.RandomState(5)
xs = rng.uniform(-1, 1, 40).astype(np.float32)
ys = (0.4 * xs + 0.2 + 0.03 * rng.randn(40)).astype(np.float32)
ys[[13, 22, 35]] += [6.0, -3.0, 2.5]  # faulty readings

X = tf.placeholder(tf.float32, [])
Y = tf.placeholder(tf.float32, [])
slope = tf.Variable(0.0, name="slope")
offset = tf.Variable(0.0, name="offset")
cost = tf.losses.huber_loss(Y, slope * X + offset, delta=4.0)
train_op = tf.train.GradientDescentOptimizer(0.03).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(4):
        for x, y in zip(xs, ys):
            sess.run(train_op, feed_dict={X: x, Y: y})
    m, c = sess.run([slope, offset])
plt.scatter(xs, ys)
plt.plot(xs, m * xs + c, "r")
plt.show()
