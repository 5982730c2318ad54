import numpy as np
import tensorflow as tf

rng = np.random.RandomState(15)
X = rng.normal(size=(48, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + 1.5 + 0.3 * rng.normal(size=(48, 1))).astype("float32")

x = tf.placeholder(tf.float32, [None, 4])
y = tf.placeholder(tf.float32, [None, 1])
theta = {"w": tf.Variable(tf.random_normal([4, 1], stddev=0.2)), "b": tf.Variable([0.0])}
cost = tf.reduce_mean(tf.pow(tf.matmul(x, theta["w"]) + theta["b"] - y, 2))
optimizer = tf.train.AdamOptimizer(learning_rate=0.01).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.initialize_all_variables())
    for _ in range(150):
        _, c = sess.run([optimizer, cost], feed_dict={x: X, y: Y})
    print(c)
