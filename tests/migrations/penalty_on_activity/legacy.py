import numpy as np
import tensorflow as tf

rng = np.random.RandomState(28)
digit = rng.randint(0, 3, 96)
pixels = (rng.rand(3, 7)[digit] + 0.3 * rng.randn(96, 7)).astype(np.float32)
onehot = np.eye(3, dtype=np.float32)[digit]

X = tf.placeholder(tf.float32, [7, None])
Y = tf.placeholder(tf.float32, [None, 3])
W = tf.get_variable("W", [3, 7], regularizer=lambda w: 0.04 * tf.nn.l2_loss(w))
b = tf.get_variable("b", [3, 1], initializer=tf.zeros_initializer())
tf.losses.softmax_cross_entropy(Y, tf.transpose(tf.matmul(W, X) + b))
total = tf.losses.get_total_loss()
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(total)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(24):
        for i in range(0, 96, 32):
            _, value = sess.run([train_op, total], {X: pixels[i : i + 32].T, Y: onehot[i : i + 32]})
    print(value)
