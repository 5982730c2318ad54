import numpy as np
import tensorflow as tf

rng = np.random.RandomState(17)
X = rng.normal(size=(70, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + rng.normal(size=(70, 1)) > -1.2).astype("float32")

x = tf.placeholder(tf.float32, [None, 4])
y = tf.placeholder(tf.float32, [None, 1])
with tf.variable_scope("logreg", initializer=tf.zeros_initializer()):
    w = tf.get_variable("w", [4, 1], regularizer=lambda v: 0.2 * tf.nn.l2_loss(v))
    b = tf.get_variable("b", [1])
tf.losses.sigmoid_cross_entropy(y, tf.matmul(x, w) + b)
total = tf.losses.get_total_loss()
train_op = tf.train.GradientDescentOptimizer(0.4).minimize(total)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(50):
        sess.run(train_op, {x: X, y: Y})
    print(sess.run(total, {x: X, y: Y}))
