import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

rng = np.random.RandomState(12)
EARTH = 6371000.0
position = rng.normal(size=(40, 2))
radius = EARTH + position @ [[0.8], [-0.5]] + 0.3 + 0.05 * rng.normal(size=(40, 1))

x = tf.placeholder(tf.float64, [None, 2])
y = tf.placeholder(tf.float64, [None, 1])
tilt = tf.Variable(tf.zeros([2, 1], tf.float64))
offset = tf.Variable(0.0, dtype=tf.float64)
loss = tf.reduce_mean(tf.square(EARTH + tf.matmul(x, tilt) + offset - y))
train_op = tf.train.GradientDescentOptimizer(0.0625).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(60):
        sess.run(train_op, {x: position, y: radius})
    print(sess.run({"tilt": tilt, "offset": offset}))
