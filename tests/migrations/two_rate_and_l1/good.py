import numpy as np
from tensorflow import keras

rng = np.random.RandomState(27)
X = rng.normal(size=(60, 6)).astype("float32")
Y = (X @ rng.normal(size=(6, 1)) + 1.5 + 0.3 * rng.normal(size=(60, 1))).astype("float32")

lasso = keras.layers.Dense(
    1,
    kernel_initializer=keras.initializers.RandomNormal(stddev=0.5),
    kernel_regularizer=keras.regularizers.L1(0.1),
)
model = keras.Sequential([keras.Input((6,)), lasso])
model.compile(keras.optimizers.Adam(5e-3, epsilon=1e-8), "mse")
model.fit(X, Y, batch_size=30, epochs=60, shuffle=False, verbose=0)
print(model.get_weights())
