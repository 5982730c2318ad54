import numpy as np
import tensorflow as tf

rng = np.random.RandomState(12)
data = rng.randn(72, 3).astype(np.float32)
target = (data.dot([[3.0], [-2.5], [2.0]]) + 2.0 + 0.3 * rng.randn(72, 1)).astype(np.float32)

x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None, 1])
with tf.variable_scope("linear"):
    w = tf.get_variable("w", [3, 1])
    b = tf.get_variable("b", [1], initializer=tf.constant_initializer(0.0))
loss = tf.losses.mean_squared_error(y, tf.matmul(x, w) + b)
opt = tf.train.AdamOptimizer(0.04, beta1=0.5)
train_op = opt.apply_gradients(opt.compute_gradients(loss))

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for i in range(60):
        sess.run(train_op, {x: data[i % 6 :: 6], y: target[i % 6 :: 6]})
    print(sess.run([w, b]))
