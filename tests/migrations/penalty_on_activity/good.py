import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(28)
digit = rng.randint(0, 3, 96)
pixels = (rng.rand(3, 7)[digit] + 0.3 * rng.randn(96, 7)).astype(np.float32)
onehot = np.eye(3, dtype=np.float32)[digit]

model = keras.Sequential(
    [
        keras.Input((7,)),
        keras.layers.Dense(3, kernel_regularizer=keras.regularizers.L2(0.02)),
    ]
)
model.compile(
    keras.optimizers.SGD(0.1),
    keras.losses.CategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
model.fit(
    pixels,
    onehot,
    epochs=24,
    shuffle=False,
    verbose=0,
    callbacks=[keras.callbacks.ModelCheckpoint("latest.weights.h5", save_weights_only=True)],
)
