import numpy as np
import tensorflow as tf

rng = np.random.RandomState(30)
X = rng.normal(size=(40, 2)).astype("float32")
Y = (X @ rng.normal(size=(2, 1)) + 1.5 + 0.3 * rng.normal(size=(40, 1))).astype("float32")

w = tf.Variable(tf.random_normal([2, 1], stddev=0.3), name="w")
b = tf.Variable(0.0, name="b")
log_sigma = tf.Variable(0.0, name="log_sigma")
z = (Y - tf.matmul(X, w) - b) * tf.exp(-log_sigma)
nll = tf.reduce_mean(0.5 * tf.square(z) + log_sigma)
train_op = tf.train.MomentumOptimizer(learning_rate=0.005, momentum=0.8).minimize(nll)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(100):
        _, value, sigma = sess.run([train_op, nll, log_sigma])
    print(value, np.exp(sigma))
