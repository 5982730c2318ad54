import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(8)
t = np.linspace(-1, 1, 30).astype("float32")
height = (2 * t**2 - 0.7 * t + 0.4 + 0.1 * rng.normal(size=30)).astype("float32")

powers = np.vander(t, 3, increasing=True).astype("float32")
poly = keras.layers.Dense(
    1, use_bias=False, kernel_initializer=keras.initializers.RandomNormal(stddev=1.0)
)
optimizer = keras.optimizers.SGD(0.2)

for _ in range(80):
    with tf.GradientTape() as tape:
        cost = tf.reduce_mean((poly(powers)[:, 0] - height) ** 2)
    optimizer.apply_gradients([(tape.gradient(cost, poly.kernel), poly.kernel)])
print(poly.kernel.numpy())
