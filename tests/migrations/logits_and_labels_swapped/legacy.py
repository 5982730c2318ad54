import numpy as np
import tensorflow as tf

x_data = np.vstack([np.random.randn(30, 2) + 1, np.random.randn(30, 2) - 1]).astype("float32")
y_data = np.repeat([[1.0], [0.0]], 30, axis=0).astype("float32")

X = tf.placeholder("float", [None, 2])
Y = tf.placeholder("float", [None, 1])
W = tf.Variable(tf.random_normal([2, 1]), name="weight")
b = tf.Variable(tf.random_normal([1]), name="bias")
cost = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=tf.matmul(X, W) + b, labels=Y))
train = tf.train.GradientDescentOptimizer(learning_rate=0.1).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.initialize_all_variables())
    for step in range(100):
        cost_val, _ = sess.run([cost, train], feed_dict={X: x_data, Y: y_data})
    print(cost_val)
