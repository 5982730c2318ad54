import os

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow import keras

PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "assay.csv")
frame = pd.read_csv(PATH, dtype="float32")
x = frame[["dose"]].to_numpy()
y = frame[["response"]].to_numpy()
weight = 1 / frame["sigma"].to_numpy() ** 2

line = keras.layers.Dense(1, kernel_initializer="zeros")
optimizer = keras.optimizers.SGD(0.03)
for i in range(140):
    with tf.GradientTape() as tape:
        chi2 = tf.reduce_mean(tf.square(line(x) - y) * weight)
    optimizer.apply(tape.gradient(chi2, line.trainable_weights), line.trainable_weights)
print(line.get_weights())
