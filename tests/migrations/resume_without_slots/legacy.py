import numpy as np
import tensorflow as tf

rng = np.random.RandomState(9)
X = rng.normal(size=(40, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(40, 1))).astype("float32")

w = tf.get_variable("w", [3, 1])
b = tf.get_variable("b", [1], initializer=tf.zeros_initializer())
loss = tf.reduce_mean(tf.square(tf.matmul(X, w) + b - Y))
train_op = tf.train.AdamOptimizer(0.01).minimize(loss)
saver = tf.train.Saver()

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(60):
        sess.run(train_op)
    path = saver.save(sess, "./model.ckpt")

with tf.Session() as sess:
    saver.restore(sess, path)
    for _ in range(40):
        sess.run(train_op)
    print(sess.run(loss))
