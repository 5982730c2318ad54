import numpy as np
import tensorflow as tf
from tensorflow import keras


def next_batch(n=20):
    x = np.random.rand(n, 2).astype(np.float32)
    noise = np.random.normal(0, 0.2, n)
    return x, (x.dot([2.0, -1.0]) + 0.3 + noise).astype(np.float32)


W = tf.Variable(tf.random.uniform([2], -1.0, 1.0))
b = tf.Variable(tf.zeros([1]))
optimizer = keras.optimizers.SGD(0.2)
optimizer.build([W, b])


def update(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.linalg.matvec(x, W) + b - y))
    optimizer.apply_gradients(zip(tape.gradient(loss, [W, b]), [W, b]))


@tf.function
def train_step():
    update(*next_batch())


for step in range(120):
    train_step()
print(W.numpy(), b.numpy())
