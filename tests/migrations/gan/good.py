import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits

data = (load_digits().data / 16.0).astype(np.float32)
D = keras.Sequential([keras.Input((64,)), layers.Dense(32), layers.LeakyReLU(0.2), layers.Dense(1)])
G = keras.Sequential(
    [keras.Input((8,)), layers.Dense(32, activation="relu"), layers.Dense(64, activation="sigmoid")]
)
bce = keras.losses.BinaryCrossentropy(from_logits=True)
d_opt = keras.optimizers.Adam(1e-3, beta_1=0.5, epsilon=1e-8)
g_opt = keras.optimizers.Adam(1e-3, beta_1=0.5, epsilon=1e-8)


@tf.function
def train_step(x, z1, z2):
    with tf.GradientTape() as tape:
        real, fake = D(x), D(G(z1))
        dl = bce(0.9 * tf.ones_like(real), real) + bce(tf.zeros_like(fake), fake)
    d_opt.apply_gradients(zip(tape.gradient(dl, D.trainable_variables), D.trainable_variables))
    with tf.GradientTape() as tape:
        fake = D(G(z2))
        gl = bce(tf.ones_like(fake), fake)
    g_opt.apply_gradients(zip(tape.gradient(gl, G.trainable_variables), G.trainable_variables))
    return dl, gl


def sample_Z(n):
    return np.random.uniform(-1, 1, (n, 8)).astype(np.float32)


for it in range(80):
    xb = data[np.random.randint(0, len(data), 32)]
    dl, gl = train_step(xb, sample_Z(32), sample_Z(32))
print(float(dl), float(gl))
