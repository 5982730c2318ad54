import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(6)
X = rng.normal(size=(50, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(50, 1))).astype("float32")

data = tf.data.Dataset.from_tensor_slices((X, Y)).repeat().batch(8)
model = keras.Sequential(
    [
        keras.Input((3,)),
        keras.layers.Dense(1, kernel_initializer=keras.initializers.RandomNormal(stddev=1.0)),
    ]
)
model.compile(keras.optimizers.SGD(0.03), "mse")
model.fit(data, steps_per_epoch=70, epochs=1, shuffle=False, verbose=0)
print(model.get_weights())
