import numpy as np
import tensorflow as tf

rng = np.random.RandomState(1)
X = rng.uniform(-2, 2, size=(256, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(256, 1))
Y = Y.astype("float32")

x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None, 1])
h = tf.layers.dense(x, 32, tf.nn.relu)
h = tf.layers.dense(h, 32, tf.nn.relu)
loss = tf.losses.mean_squared_error(y, tf.layers.dense(h, 1))
step = tf.train.get_or_create_global_step()
rate = tf.train.piecewise_constant(step, [1999], [2e-3, 2e-4])
train_op = tf.train.AdamOptimizer(rate).minimize(loss, global_step=step)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for i in range(3000):
        lo = i * 32 % 256
        _, value = sess.run([train_op, loss], {x: X[lo : lo + 32], y: Y[lo : lo + 32]})
        if i % 500 == 0:
            print(i, value)
