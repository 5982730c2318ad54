import numpy as np
import tensorflow as tf

rng = np.random.RandomState(22)
X = rng.uniform(-2, 2, size=(64, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(64, 1))
Y = Y.astype("float32")

with tf.variable_scope("body"):
    features = tf.layers.dense(tf.constant(X), 10, tf.tanh)
with tf.variable_scope("head"):
    loss = tf.losses.mean_squared_error(Y, tf.layers.dense(features, 1))
head_vars = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, "head")
warm_up = tf.train.GradientDescentOptimizer(0.05).minimize(loss, var_list=head_vars)
fine_tune = tf.train.GradientDescentOptimizer(0.05).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(130):
        sess.run(warm_up if step < 50 else fine_tune)
    print(sess.run(loss))
