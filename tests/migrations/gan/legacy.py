import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

data = (load_digits().data / 16.0).astype(np.float32)


def generator(z):
    with tf.variable_scope("G"):
        return tf.layers.dense(tf.layers.dense(z, 32, tf.nn.relu), 64, tf.nn.sigmoid)


def discriminator(x, reuse=False):
    with tf.variable_scope("D", reuse=reuse):
        return tf.layers.dense(tf.layers.dense(x, 32, tf.nn.leaky_relu, name="h"), 1, name="out")


X = tf.placeholder(tf.float32, [None, 64])
Z = tf.placeholder(tf.float32, [None, 8])
fake = generator(Z)
d_real, d_fake = discriminator(X), discriminator(fake, True)


def xent(l, t):
    return tf.reduce_mean(
        tf.nn.sigmoid_cross_entropy_with_logits(logits=l, labels=t * tf.ones_like(l))
    )


D_loss = xent(d_real, 0.9) + xent(d_fake, 0.0)
G_loss = xent(d_fake, 1.0)
D_solver = tf.train.AdamOptimizer(1e-3, beta1=0.5).minimize(
    D_loss, var_list=tf.trainable_variables("D")
)
G_solver = tf.train.AdamOptimizer(1e-3, beta1=0.5).minimize(
    G_loss, var_list=tf.trainable_variables("G")
)


def sample_Z(n):
    return np.random.uniform(-1, 1, (n, 8)).astype(np.float32)


sess = tf.Session()
sess.run(tf.global_variables_initializer())
for it in range(80):
    xb = data[np.random.randint(0, len(data), 32)]
    _, dl = sess.run([D_solver, D_loss], {X: xb, Z: sample_Z(32)})
    _, gl = sess.run([G_solver, G_loss], {Z: sample_Z(32)})
print(dl, gl)
