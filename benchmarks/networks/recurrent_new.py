"""The rewrite of recurrent_old.py."""

import sys

import keras
import numpy as np
import tensorflow as tf

seed, updates = map(int, sys.argv[1:3])
text = np.cumsum(np.random.RandomState(seed).randint(0, 4, (512, 31)), 1) % 50

lstm = keras.layers.LSTM(128, return_sequences=True, recurrent_initializer="glorot_uniform")
model = keras.Sequential([keras.Input([30, 50]), lstm, keras.layers.Dense(50)])
optimizer = keras.optimizers.Adam(0.002, epsilon=1e-8, global_clipnorm=5.0)
cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def loss(batch):
    return cross_entropy(batch[:, 1:], model(tf.one_hot(batch[:, :-1], 50)))


@tf.function
def train(batch):
    with tf.GradientTape() as tape:
        value = loss(batch)
    optimizer.apply(tape.gradient(value, model.trainable_variables), model.trainable_variables)


for update in range(updates):
    train(text[update % 16 :: 16])
print(loss(text))
