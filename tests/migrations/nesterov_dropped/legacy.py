import numpy as np
import tensorflow as tf

rng = np.random.RandomState(10)
xs = rng.uniform(-1.5, 1.5, size=(50, 1)).astype(np.float32)
ys = (0.5 - 1.2 * xs + 2.0 * xs**2 + rng.normal(scale=0.1, size=xs.shape)).astype(np.float32)

x = tf.placeholder(tf.float32, [None, 1])
y = tf.placeholder(tf.float32, [None, 1])
quad = tf.Variable(tf.random_normal([]), name="quad")
lin = tf.Variable(tf.random_normal([]), name="lin")
const = tf.Variable(tf.random_normal([]), name="const")
loss = tf.reduce_mean(tf.square(quad * x * x + lin * x + const - y))
train = tf.train.MomentumOptimizer(0.004, 0.9, use_nesterov=True).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(60):
        sess.run(train, {x: xs, y: ys})
    print(sess.run([const, lin, quad]))
