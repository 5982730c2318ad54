import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(5)
xs = rng.uniform(-1, 1, 40).astype(np.float32)
ys = (0.4 * xs + 0.2 + 0.03 * rng.randn(40)).astype(np.float32)
ys[[13, 22, 35]] += [6.0, -3.0, 2.5]  # faulty readings

model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
model.compile(keras.optimizers.SGD(0.03), loss="huber")
history = model.fit(xs, ys, batch_size=1, epochs=4, shuffle=False, verbose=0)
plt.plot(history.history["loss"])
plt.savefig("loss.png")
plt.show()
