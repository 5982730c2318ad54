import numpy as np
import tensorflow as tf
from tensorflow import keras

x_data = np.vstack([np.random.randn(30, 2) + 1, np.random.randn(30, 2) - 1]).astype("float32")
y_data = np.repeat([[1.0], [0.0]], 30, axis=0).astype("float32")

W = tf.Variable(tf.random.normal([2, 1]))
b = tf.Variable(tf.random.normal([1]))
bce = keras.losses.BinaryCrossentropy(from_logits=True)

for step in range(100):
    with tf.GradientTape() as tape:
        logits = tf.matmul(x_data, W) + b
        cost = bce(logits, y_data)
    dW, db = tape.gradient(cost, [W, b])
    W.assign_sub(0.1 * dW)
    b.assign_sub(0.1 * db)
print(cost.numpy())
