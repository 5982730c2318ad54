import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
ds = tf.data.Dataset.from_tensor_slices((d.data.astype(np.float32), d.target))
ds = ds.map(lambda a, b: (a / 16.0, b)).shuffle(500).batch(64).prefetch(1)
model = keras.Sequential(
    [keras.Input((64,)), keras.layers.Dense(32, activation="relu"), keras.layers.Dense(10)]
)
model.compile(
    keras.optimizers.Adam(1e-2, epsilon=1e-8),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
)
model.fit(ds, epochs=3, verbose=2)
