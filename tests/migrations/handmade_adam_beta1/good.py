import numpy as np
import tensorflow as tf

rng = np.random.RandomState(12)
data = rng.randn(72, 3).astype(np.float32)
target = (data.dot([[3.0], [-2.5], [2.0]]) + 2.0 + 0.3 * rng.randn(72, 1)).astype(np.float32)


class Adam:
    def __init__(self, params, rate, beta1=0.9, beta2=0.999, eps=1e-8):
        self.params, self.rate, self.beta1, self.beta2, self.eps = params, rate, beta1, beta2, eps
        self.m = [tf.Variable(tf.zeros_like(p), trainable=False) for p in params]
        self.v = [tf.Variable(tf.zeros_like(p), trainable=False) for p in params]
        self.t = 0

    def apply(self, grads):
        self.t += 1
        rate = self.rate * (1 - self.beta2**self.t) ** 0.5 / (1 - self.beta1**self.t)
        for p, g, m, v in zip(self.params, grads, self.m, self.v):
            m.assign(self.beta1 * m + (1 - self.beta1) * g)
            v.assign(self.beta2 * v + (1 - self.beta2) * g * g)
            p.assign_sub(rate * m / (tf.sqrt(v) + self.eps))


w = tf.Variable(tf.random.uniform([3, 1], -1.2, 1.2))
b = tf.Variable(0.0)
adam = Adam([w, b], 0.04, beta1=0.5)
for i in range(60):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(data[i % 6 :: 6] @ w + b - target[i % 6 :: 6]))
    adam.apply(tape.gradient(loss, [w, b]))
print(w.numpy(), b.numpy())
