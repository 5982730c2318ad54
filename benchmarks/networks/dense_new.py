"""The rewrite of dense_old.py. With sgd it has a mistake: twice the rate."""

import sys

import keras
import numpy as np
import tensorflow as tf

seed, updates, width = map(int, sys.argv[1:4])
rng = np.random.RandomState(seed)
features, labels = rng.randn(256, 1000).astype("float32"), rng.randint(0, 10, 256)

layers = [keras.Input([1000]), keras.layers.Dense(width, "relu"), keras.layers.Dense(10)]
model = keras.Sequential(layers)
is_adam = sys.argv[4] == "adam"
optimizer = keras.optimizers.Adam(1e-3, epsilon=1e-8) if is_adam else keras.optimizers.SGD(0.02)


def loss(x, y):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x)))


@tf.function
def train(x, y):
    with tf.GradientTape() as tape:
        value = loss(x, y)
    optimizer.apply(tape.gradient(value, model.trainable_variables), model.trainable_variables)


for update in range(updates):
    train(features[update % 8 :: 8], labels[update % 8 :: 8])
print(loss(features, labels))
