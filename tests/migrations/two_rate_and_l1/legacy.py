import numpy as np
import tensorflow as tf

rng = np.random.RandomState(27)
X = rng.normal(size=(60, 6)).astype("float32")
Y = (X @ rng.normal(size=(6, 1)) + 1.5 + 0.3 * rng.normal(size=(60, 1))).astype("float32")

x = tf.placeholder(tf.float32, [None, 6])
y = tf.placeholder(tf.float32, [None, 1])
w = tf.Variable(tf.random_normal([6, 1], stddev=0.5))
b = tf.Variable(tf.zeros([1]))
tf.add_to_collection("losses", tf.reduce_mean(tf.square(tf.matmul(x, w) + b - y)))
tf.add_to_collection("losses", 0.1 * tf.reduce_sum(tf.abs(w)))
total = tf.add_n(tf.get_collection("losses"))
train_op = tf.train.AdamOptimizer(5e-3).minimize(total)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(120):
        lo = step % 2 * 30
        _, value = sess.run([train_op, total], {x: X[lo : lo + 30], y: Y[lo : lo + 30]})
    print(value)
