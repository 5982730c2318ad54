import keras
import numpy as np
import tensorflow as tf

r = np.random.RandomState(0)
X = r.randn(64, 1)
Y = 1e7 + 2 * X
X, Y = X.astype("f"), Y.astype("f")
W = tf.Variable(tf.zeros((1, 1)), name="W")
b = tf.Variable(tf.zeros(1), name="b")
opt = keras.optimizers.SGD(0.01)


@tf.function
def step():
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((X @ W + b - Y) ** 2)
    opt.apply(t.gradient(loss, [W, b]), [W, b])
    return loss


for i in range(1500):
    loss = step()
print(W.numpy(), b.numpy(), "loss", float(loss))
