import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits

tf.random.set_seed(0)
data = (load_digits().data / 16.0).astype(np.float32)


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.enc, self.mu, self.logvar = (
            layers.Dense(32, activation="softplus"),
            layers.Dense(4),
            layers.Dense(4),
        )
        self.dec, self.out = layers.Dense(32, activation="softplus"), layers.Dense(64)

    def call(self, x):
        h = self.enc(x)
        mu, logvar = self.mu(h), self.logvar(h)
        z = mu + tf.exp(0.5 * logvar) * tf.random.normal(tf.shape(mu))
        return self.out(self.dec(z)), mu, logvar


vae = VAE()
opt = keras.optimizers.Adam(1e-1, epsilon=1e-8)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        logits, mu, logvar = vae(x)
        rec = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=logits), 1)
        kl = -0.5 * tf.reduce_sum(1 + logvar - tf.square(mu) - tf.exp(logvar), 1)
        cost = tf.reduce_mean(rec + kl)
    opt.apply_gradients(zip(tape.gradient(cost, vae.trainable_variables), vae.trainable_variables))
    return cost


for epoch in range(3):
    for i in range(0, 1750, 50):
        c = step(data[i : i + 50])
    print(epoch, float(c))
