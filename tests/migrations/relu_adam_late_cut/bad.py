import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(1)
X = rng.uniform(-2, 2, size=(256, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(256, 1))
Y = Y.astype("float32")

net = keras.Sequential(
    [
        keras.layers.Dense(32, activation="relu"),
        keras.layers.Dense(32, activation="relu"),
        keras.layers.Dense(1),
    ]
)
rate = keras.optimizers.schedules.PiecewiseConstantDecay([1999], [2e-3, 2e-5])
optimizer = keras.optimizers.Adam(rate, epsilon=1e-8)


@tf.function
def train_step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(x) - y))
    optimizer.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)
    return loss


for i in range(3000):
    lo = i * 32 % 256
    value = train_step(X[lo : lo + 32], Y[lo : lo + 32])
print(float(value))
