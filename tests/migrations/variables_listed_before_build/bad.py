import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(21)
x_data = rng.uniform(-1, 1, (40, 3)).astype(np.float32)
y_data = x_data[:, :1] * x_data[:, 1:2] + x_data[:, 2:] + 0.5


class Lazy(tf.Module):
    def __init__(self, units):
        self.units, self.w = units, None

    def __call__(self, x):
        if self.w is None:
            self.w = tf.Variable(tf.random.normal([x.shape[-1], self.units], stddev=0.4))
            self.b = tf.Variable(tf.zeros([self.units]))
        return x @ self.w + self.b


hidden, head = Lazy(6), Lazy(1)
print("hidden shape", hidden(x_data).shape)
params = hidden.trainable_variables + head.trainable_variables
optimizer = keras.optimizers.SGD(0.04)
for _ in range(100):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(head(tf.nn.softplus(hidden(x_data))) - y_data))
    optimizer.apply_gradients(zip(tape.gradient(loss, params), params))
print(float(loss))
