import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(28)
xs = rng.uniform(-1.5, 1.5, size=(48, 1)).astype(np.float32)
ys = (np.cos(2 * xs) + rng.normal(scale=0.1, size=xs.shape)).astype(np.float32)

penalty = keras.regularizers.L2(0.01)
model = keras.Sequential(
    [
        keras.layers.Dense(4, activation="tanh", kernel_regularizer=penalty),
        keras.layers.Dense(1, kernel_regularizer=penalty),
    ]
)
optimizer = keras.optimizers.SGD(0.02, momentum=0.8)


@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    grads = tape.gradient(loss, model.trainable_weights)
    optimizer.apply_gradients(zip(grads, model.trainable_weights))
    return loss


for _ in range(100):
    value = step(xs, ys)
print(float(value))
