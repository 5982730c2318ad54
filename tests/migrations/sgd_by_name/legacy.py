import numpy as np
import tensorflow as tf

rng = np.random.RandomState(1)
features = rng.normal(size=(48, 2)).astype(np.float32)
targets = features.dot([1.5, -2.0]) + 0.7 + rng.normal(scale=0.2, size=48)
targets = targets.astype(np.float32).reshape(-1, 1)

x = tf.placeholder(tf.float32, [None, 2])
y = tf.placeholder(tf.float32, [None, 1])
W = tf.Variable(tf.random_normal([2, 1]))
b = tf.Variable(tf.random_normal([1]))
cost = tf.reduce_mean(tf.square(tf.matmul(x, W) + b - y))
train = tf.train.GradientDescentOptimizer(0.03).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(20):
        for lo in range(0, 48, 16):
            sess.run(train, {x: features[lo : lo + 16], y: targets[lo : lo + 16]})
    print(sess.run([W, b]))
