import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(22)
inputs = (rng.randn(128, 3) * [1, 10, 4] + [0, 30, -5]).astype(np.float32)
outputs = (inputs[:, :1] + 0.1 * inputs[:, 1:2] + 0.1 * rng.randn(128, 1)).astype(np.float32)

dense = keras.layers.Dense(5, use_bias=False)
norm = keras.layers.BatchNormalization(momentum=0.9)
head = keras.layers.Dense(1)
optimizer = keras.optimizers.SGD(0.01)


def mse(x, y, training=False):
    return tf.reduce_mean(tf.square(head(tf.nn.elu(norm(dense(x), training=training))) - y))


for step in range(80):
    i = step % 4 * 32
    with tf.GradientTape() as tape:
        loss = mse(inputs[i : i + 32], outputs[i : i + 32], training=True)
    params = dense.trainable_weights + head.trainable_weights
    optimizer.apply_gradients(zip(tape.gradient(loss, params), params))
print(float(mse(inputs, outputs)))
