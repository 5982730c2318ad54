import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(25)
X = rng.normal(size=(96, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(96, 1))).astype("float32")

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.03)
weights = model.trainable_weights

for step in range(48):
    sums = [tf.zeros(w.shape) for w in weights]
    for rows in np.arange(96).reshape(4, 3, 8)[step % 4]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(X[rows]) - Y[rows]))
        sums = [s + g / 3 for s, g in zip(sums, tape.gradient(loss, weights), strict=True)]
    optimizer.apply(sums, weights)
print(model.get_weights())
