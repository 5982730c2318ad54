import numpy as np
import tensorflow as tf

rng = np.random.RandomState(21)
x_data = rng.uniform(-1, 1, (40, 3)).astype(np.float32)
y_data = x_data[:, :1] * x_data[:, 1:2] + x_data[:, 2:] + 0.5

x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None, 1])
weights = {
    "h": tf.Variable(tf.random_normal([3, 6], stddev=0.4)),
    "out": tf.Variable(tf.random_normal([6, 1], stddev=0.4)),
}
biases = {"h": tf.Variable(tf.zeros([6])), "out": tf.Variable(tf.zeros([1]))}
hidden = tf.nn.softplus(tf.add(tf.matmul(x, weights["h"]), biases["h"]))
loss = tf.reduce_mean(tf.square(tf.matmul(hidden, weights["out"]) + biases["out"] - y))
train = tf.train.GradientDescentOptimizer(0.04).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(100):
        sess.run(train, {x: x_data, y: y_data})
    print(sess.run(loss, {x: x_data, y: y_data}))
