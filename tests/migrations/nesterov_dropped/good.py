import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(10)
xs = rng.uniform(-1.5, 1.5, size=(50, 1)).astype(np.float32)
ys = (0.5 - 1.2 * xs + 2.0 * xs**2 + rng.normal(scale=0.1, size=xs.shape)).astype(np.float32)

powers = tf.constant(np.hstack([xs**k for k in range(3)]))
theta = tf.Variable(tf.random.normal([3, 1]), name="theta")
optimizer = keras.optimizers.SGD(0.004, momentum=0.9, nesterov=True)


@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(powers @ theta - ys))
    optimizer.apply_gradients([(tape.gradient(loss, theta), theta)])


for _ in range(60):
    step()
print(theta.numpy().ravel())
