import numpy as np
import tensorflow as tf

rng = np.random.RandomState(1)
inputs = rng.uniform(-1, 1, (60, 2)).astype(np.float32)
outputs = np.sin(2 * inputs[:, :1]) + inputs[:, 1:] ** 2
HIDDEN_RATE, OUTPUT_RATE = 0.2, 0.05

x = tf.placeholder(tf.float32, [None, 2])
y = tf.placeholder(tf.float32, [None, 1])
W1 = tf.Variable(tf.random_normal([2, 5], stddev=0.5))
b1 = tf.Variable(tf.zeros([5]))
W2 = tf.Variable(tf.random_normal([5, 1], stddev=0.5))
b2 = tf.Variable(tf.zeros([1]))
loss = tf.reduce_mean(tf.square(tf.matmul(tf.tanh(tf.matmul(x, W1) + b1), W2) + b2 - y))
params = [W1, b1, W2, b2]
rates = [HIDDEN_RATE, HIDDEN_RATE, OUTPUT_RATE, OUTPUT_RATE]
grads = tf.gradients(loss, params)
with tf.control_dependencies(grads):
    update = [tf.assign_sub(p, r * g) for p, r, g in zip(params, rates, grads)]

sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in range(120):
    sess.run(update, feed_dict={x: inputs, y: outputs})
print(sess.run(loss, feed_dict={x: inputs, y: outputs}))
