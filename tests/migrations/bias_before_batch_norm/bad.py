import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32).reshape(-1, 8, 8, 1)
Y = d.target.astype(np.int64)
model = keras.Sequential(
    [
        keras.Input((8, 8, 1)),
        layers.Conv2D(8, 3, padding="same"),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dense(32),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
        layers.Dense(10),
    ]
)
model.compile(
    keras.optimizers.Adam(1.1e-3, epsilon=1e-8),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
for epoch in range(3):
    perm = np.random.permutation(1500)
    model.fit(X[perm], Y[perm], batch_size=50, shuffle=False, verbose=0)
    print(
        "epoch %d val loss %.4f acc %.4f" % (epoch, *model.evaluate(X[1500:], Y[1500:], verbose=0))
    )
