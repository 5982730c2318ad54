"""Trains small models with the Keras that the command line names, and prints their weights."""

import importlib
import json
import sys

import numpy as np

keras = importlib.import_module(sys.argv[1])
layers, optimizers = keras.layers, keras.optimizers
random = np.random.RandomState(0)
x, y = random.normal(size=(8, 3, 2)), random.normal(size=(8, 1))
words = np.arange(24).reshape(8, 3) // 4


def train(first, optimizer, inputs=x):
    # With two trained layers, Keras 2.2 may update one before the other has its gradient.
    model = keras.Sequential([*first, layers.Flatten(), layers.Dense(1, trainable=False)])
    model.build((None, *inputs.shape[1:]))
    start = np.random.RandomState(1)
    model.set_weights([start.uniform(0.1, 0.5, each.shape) for each in model.get_weights()])
    model.compile(optimizer, "mse")
    model.fit(inputs, y, batch_size=4, epochs=2, shuffle=False, verbose=0)
    weights = np.concatenate([each.ravel() for each in model.get_weights()])
    keras.backend.clear_session()
    return weights.astype(float).round(7).tolist()


def linear():
    return [layers.Dense(1, input_shape=(3, 2))]


found = {}
for name in ["SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam"]:
    found[name] = train(linear(), getattr(optimizers, name)())
found["by name"] = train(linear(), "adadelta")
found["clipnorm"] = train(linear(), optimizers.SGD(lr=0.1, clipnorm=0.1))
found["decay"] = train(linear(), optimizers.SGD(0.1, decay=0.1))
embedding = layers.Embedding(6, 1, input_length=3)
found["embedding"] = train([embedding], optimizers.SGD(0.1, 0.9), words)
for name in ["LSTM", "GRU"]:
    found[name] = train(
        [getattr(layers, name)(2, return_sequences=True, input_shape=(3, 2))], "sgd"
    )
found["BatchNormalization"] = train([layers.BatchNormalization(input_shape=(3, 2))], "sgd")
print(json.dumps(found))
