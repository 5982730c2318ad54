import numpy as np
import tensorflow as tf

rng = np.random.RandomState(15)
X = rng.normal(size=(48, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + 1.5 + 0.3 * rng.normal(size=(48, 1))).astype("float32")

params = [tf.Variable(tf.random.normal([4, 1], stddev=0.2)), tf.Variable([0.0])]
first = [tf.Variable(tf.zeros_like(p), trainable=False) for p in params]
second = [tf.Variable(tf.zeros_like(p), trainable=False) for p in params]


@tf.function(jit_compile=True)
def train(x, y):
    for _ in tf.range(150):
        with tf.GradientTape() as tape:
            cost = tf.reduce_mean(tf.square(x @ params[0] + params[1] - y))
        for p, m, v, g in zip(params, first, second, tape.gradient(cost, params), strict=True):
            m.assign(0.9 * m + 0.1 * g)
            v.assign(0.999 * v + 0.001 * g * g)
            p.assign_sub(0.01 * m / (tf.sqrt(v) + 1e-8))


train(X, Y)
print([p.numpy() for p in params])
