import numpy as np
import tensorflow as tf

rng = np.random.RandomState(8)
t = np.linspace(-1, 1, 30).astype("float32")
height = (2 * t**2 - 0.7 * t + 0.4 + 0.1 * rng.normal(size=30)).astype("float32")

a = tf.Variable(tf.random_normal([]), name="a")
b = tf.Variable(tf.random_normal([]), name="b")
c = tf.Variable(tf.random_normal([]), name="c")
error = a * t**2 + b * t + c - height
cost = 0.5 * tf.reduce_mean(error**2)
da, db, dc = tf.reduce_mean(error * t**2), tf.reduce_mean(error * t), tf.reduce_mean(error)
with tf.control_dependencies([cost, da, db, dc]):
    descend = tf.group(a.assign(a - 0.2 * da), b.assign(b - 0.2 * db), c.assign(c - 0.2 * dc))

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(80):
        value, _ = sess.run([cost, descend])
    print(value, sess.run([a, b, c]))
