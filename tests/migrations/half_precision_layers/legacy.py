import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

rng = np.random.RandomState(26)
X = rng.uniform(-2, 2, size=(60, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(60, 1))
Y = Y.astype("float32")


def network(x):
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        return tf.layers.dense(tf.layers.dense(x, 8, tf.nn.elu, name="h"), 1, name="y")


data = tf.data.Dataset.from_tensor_slices((X[:48], Y[:48])).repeat().batch(16)
x, y = tf.data.make_one_shot_iterator(data).get_next()
train_loss = tf.losses.mean_squared_error(y, network(x))
test_loss = tf.losses.mean_squared_error(Y[48:], network(tf.constant(X[48:])))
train_op = tf.train.GradientDescentOptimizer(0.05).minimize(train_loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(90):
        sess.run(train_op)
        if step % 3 == 2:
            print(sess.run(test_loss))
