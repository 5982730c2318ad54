import tensorflow as tf

hours, marks = [[1.0], [2.5], [4.0], [6.5]], [[21.0], [38.0], [47.0], [71.0]]

X = tf.placeholder(tf.float32, [None, 1])
Y = tf.placeholder(tf.float32, [None, 1])
W = tf.Variable(tf.random_normal([1, 1]))
b = tf.Variable(tf.zeros([1]))

# A straight line.
line = tf.matmul(X, W) + b
cost = tf.reduce_mean(tf.square(line - Y))
train = tf.train.AdamOptimizer(0.5).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(100):
        value, _ = sess.run([cost, train], feed_dict={X: hours, Y: marks})
    print(value, sess.run(line, feed_dict={X: [[9.0]]}))
