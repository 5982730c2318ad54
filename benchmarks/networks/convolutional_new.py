"""The rewrite of convolutional_old.py."""

import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

seed, updates = map(int, sys.argv[1:3])
rng = np.random.RandomState(seed)
labels = rng.randint(0, 10, 1024)
images = (rng.rand(10, 24, 24, 3)[labels] + rng.randn(1024, 24, 24, 3)).astype("float32")

model = keras.Sequential([keras.Input([24, 24, 3])])
for filters in (16, 32):
    model.add(layers.Conv2D(filters, 3, padding="same", activation="relu"))
    model.add(layers.MaxPooling2D())
for layer in [layers.Flatten(), layers.Dense(128, "relu"), layers.Dropout(0.3), layers.Dense(10)]:
    model.add(layer)
optimizer = keras.optimizers.SGD(0.003, momentum=0.9)
cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@tf.function
def train(x, y):
    with tf.GradientTape() as tape:
        loss = cross_entropy(y, model(x, training=True))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


for update in range(updates):
    rows = np.random.choice(896, 64, replace=False)
    train(images[rows], labels[rows])
    if update % 100 == 99:
        print(np.mean(np.argmax(model(images[896:]), 1) == labels[896:]))
