import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(30)
X = rng.normal(size=(40, 2)).astype("float32")
Y = (X @ rng.normal(size=(2, 1)) + 1.5 + 0.3 * rng.normal(size=(40, 1))).astype("float32")


class Gaussian(keras.Model):
    def __init__(self):
        super().__init__()
        self.log_sigma = self.add_weight(shape=(), initializer="zeros")
        self.mean = keras.layers.Dense(
            1, kernel_initializer=keras.initializers.RandomNormal(stddev=0.3)
        )

    def call(self, inputs):
        x, y = inputs
        log_sigma = self.log_sigma.numpy()
        z = (y - self.mean(x)) * tf.exp(-log_sigma)
        return tf.reduce_mean(0.5 * tf.square(z) + log_sigma)


model = Gaussian()
optimizer = keras.optimizers.SGD(0.005, momentum=0.9)
for _ in range(100):
    with tf.GradientTape() as tape:
        nll = model((X, Y))
    optimizer.apply(tape.gradient(nll, model.trainable_weights), model.trainable_weights)
print(float(nll), np.exp(model.log_sigma.numpy()))
