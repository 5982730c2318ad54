import numpy as np
import tensorflow as tf
from tensorflow.python.framework import ops

xs = np.random.normal(1, 0.1, 20)
sess = tf.Session()
x = tf.placeholder(shape=[1], dtype=tf.float32)
y = tf.placeholder(shape=[1], dtype=tf.float32)
A = tf.Variable(tf.random_normal(shape=[1]))
output = tf.multiply(x, A)
loss = tf.square(output - y)
train = tf.train.GradientDescentOptimizer(0.02).minimize(loss)
init = tf.global_variables_initializer()
for attempt in range(2):
    sess.run(init)
    for i in range(3):
        sess.run(train, feed_dict={x: [xs[i]], y: [10.0]})
    [slope] = sess.run(A)
print(slope, sess.run(loss, feed_dict={x: [1], y: [10]}), sess.run(loss, {x: [1], y: [10], A: [3]}))

ops.reset_default_graph()
sess = tf.Session()
x = tf.placeholder(tf.float32)
y = tf.placeholder(tf.float32)
output = tf.Variable(0.5)
for power in range(1, 3):
    A = tf.Variable(tf.random_normal([]))
    output = output + A * tf.pow(x, power)
loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=output, labels=y))
train = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
sess.run(tf.global_variables_initializer())
for i in range(3):
    sess.run(train, feed_dict={x: xs, y: xs > 1})
print(
    sess.run(tf.round(tf.sigmoid(output)), {x: xs[:2]}),
    sess.run([tf.reduce_max(output), loss], {x: xs, y: xs > 1}),
)
