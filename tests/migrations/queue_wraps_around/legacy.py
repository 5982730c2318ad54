import numpy as np
import tensorflow as tf

rng = np.random.RandomState(6)
X = rng.normal(size=(50, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(50, 1))).astype("float32")

row, target = tf.train.slice_input_producer([X, Y], shuffle=False)
x, y = tf.train.batch([row, target], batch_size=8, num_threads=1)
W = tf.Variable(tf.random_normal([3, 1]))
b = tf.Variable(0.0)
loss = tf.reduce_mean(tf.squared_difference(tf.matmul(x, W) + b, y))
train_op = tf.train.GradientDescentOptimizer(0.03).minimize(loss)

with tf.Session() as sess:
    sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    coord = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(sess, coord)
    for _ in range(70):
        _, value = sess.run([train_op, loss])
    coord.request_stop()
    coord.join(threads)
print(value)
