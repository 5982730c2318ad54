import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(27)
features = rng.normal(size=(36, 4)).astype(np.float32)
targets = features.dot([2.0, 0.0, -1.0, 0.5]) + 1.0 + rng.normal(scale=0.2, size=36)
targets = targets.astype(np.float32).reshape(-1, 1)

model = keras.Sequential(
    [
        keras.Input((4,)),
        keras.layers.Dense(
            1,
            kernel_initializer=keras.initializers.RandomNormal(stddev=1.0),
            kernel_regularizer=keras.regularizers.L2(0.05),
        ),
    ]
)
model.compile(keras.optimizers.SGD(0.05), "mse")
model.fit(features, targets, batch_size=18, epochs=40, shuffle=False, verbose=0)
print(model.get_weights())
