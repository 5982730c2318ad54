import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf.set_random_seed(0)
data = (load_digits().data / 16.0).astype(np.float32)
x = tf.placeholder(tf.float32, [None, 64])
h = tf.layers.dense(x, 32, tf.nn.softplus)
mu, logvar = tf.layers.dense(h, 4), tf.layers.dense(h, 4)
z = mu + tf.exp(0.5 * logvar) * tf.random_normal(tf.shape(mu))
logits = tf.layers.dense(tf.layers.dense(z, 32, tf.nn.softplus), 64)
rec = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=logits), 1)
kl = -0.5 * tf.reduce_sum(1 + logvar - tf.square(mu) - tf.exp(logvar), 1)
cost = tf.reduce_mean(rec + kl)
train = tf.train.AdamOptimizer(1e-3).minimize(cost)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        for i in range(0, 1750, 50):
            _, c = sess.run([train, cost], {x: data[i : i + 50]})
        print(epoch, c)
