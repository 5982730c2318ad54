import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(22)
X = rng.uniform(-2, 2, size=(64, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(64, 1))
Y = Y.astype("float32")

body = keras.layers.Dense(10, activation="tanh")
model = keras.Sequential([keras.Input((3,)), body, keras.layers.Dense(1)])


def descend():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(X) - Y))
    weights = model.trainable_weights
    for w, g in zip(weights, tape.gradient(loss, weights), strict=True):
        w.assign_sub(0.05 * g)
    return loss


body.trainable = False
step = tf.function(descend)
for _ in range(50):
    step()

body.trainable = True
for _ in range(80):
    value = step()
print(float(value))
