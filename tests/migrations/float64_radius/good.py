import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(12)
EARTH = 6371000.0
position = rng.normal(size=(40, 2))
radius = EARTH + position @ [[0.8], [-0.5]] + 0.3 + 0.05 * rng.normal(size=(40, 1))

plane = keras.layers.Dense(1, kernel_initializer="zeros", dtype="float64")
optimizer = keras.optimizers.SGD(0.0625)

for _ in range(60):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(EARTH + plane(position) - radius))
    optimizer.apply(tape.gradient(loss, plane.weights), plane.weights)
print(plane.get_weights())
