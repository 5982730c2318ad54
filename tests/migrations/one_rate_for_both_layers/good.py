import numpy as np
import tensorflow as tf

rng = np.random.RandomState(1)
inputs = rng.uniform(-1, 1, (60, 2)).astype(np.float32)
outputs = np.sin(2 * inputs[:, :1]) + inputs[:, 1:] ** 2
HIDDEN_RATE, OUTPUT_RATE = 0.2, 0.05


class Layer(tf.Module):
    def __init__(self, n_in, n_out):
        self.w = tf.Variable(tf.random.normal([n_in, n_out], stddev=0.5))
        self.b = tf.Variable(tf.zeros([n_out]))

    def __call__(self, x):
        return x @ self.w + self.b


hidden, top = Layer(2, 5), Layer(5, 1)
for i in range(120):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((top(tf.tanh(hidden(inputs))) - outputs) ** 2)
    g_hidden, g_top = tape.gradient(loss, [hidden.variables, top.variables])
    for v, g in zip(top.variables, g_top):
        v.assign_sub(OUTPUT_RATE * g)
    for v, g in zip(hidden.variables, g_hidden):
        v.assign_sub(HIDDEN_RATE * g)
print(float(loss))
