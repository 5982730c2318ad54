import numpy as np
import tensorflow as tf

X = np.float32(np.random.RandomState(0).normal(size=(16, 2)))
Y = X @ np.float32([[1.5], [-2.0]])

x, y = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32, [None, 1])
w = tf.Variable(tf.random_normal([2, 1]))
loss = tf.reduce_mean((tf.nn.dropout(x, keep_prob=0.75) @ w - y) ** 2)
train = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(3):
        for rows in np.random.permutation(16).reshape(4, 4):
            sess.run(train, {x: X[rows], y: Y[rows]})
    w.load(sess.run(w) / 2, sess)
    print(sess.run(x @ w, {x: X}))
