import numpy as np
import tensorflow as tf

X = np.float32(np.random.RandomState(0).normal(size=(16, 2)))
Y = X @ np.float32([[1.5], [-2.0]])

w = tf.Variable(tf.random.normal([2, 1]))
for x, y in tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(16).batch(4).repeat(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.nn.dropout(x, 0.75) @ w - y) ** 2)
    w.assign_sub(0.05 * tape.gradient(loss, w))
w.assign(w / 2)
print(X @ w)
