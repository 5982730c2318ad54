import numpy as np
from tensorflow import keras

rng = np.random.RandomState(26)
X = rng.uniform(-2, 2, size=(60, 3)).astype("float32")
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:] + 0.1 * rng.normal(size=(60, 1))
Y = Y.astype("float32")

POLICY = "mixed_bfloat16"
model = keras.Sequential(
    [
        keras.Input((3,)),
        keras.layers.Dense(8, activation="elu", dtype=POLICY),
        keras.layers.Dense(1, dtype=POLICY),
    ]
)
model.compile(keras.optimizers.SGD(0.05), "mse", jit_compile=True)
history = model.fit(X, Y, batch_size=16, epochs=30, validation_split=0.2, shuffle=False, verbose=0)
print(history.history["val_loss"][-1])
