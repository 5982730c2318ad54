import keras
import numpy as np
import tensorflow as tf

r = np.random.RandomState(0)
X = np.hstack([np.ones((64, 1)), r.randn(64, 2)]).astype("f")
Y = (X @ [[3e5], [2.0], [-1.0]]).astype("f")
X[:, 1:] -= X[:, 1:].mean(0)
Y = (X @ [[3e5], [2.0], [-1.0]]).astype("f")
T0 = np.float32([[Y.mean()], [0], [0]])
theta = tf.Variable(T0 * 0.99, name="theta")
opt = keras.optimizers.SGD(0.01)


@tf.function
def step():
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((X @ theta - Y) ** 2) + 0.1 * tf.reduce_sum(theta[1:] ** 2)
    opt.apply([t.gradient(loss, theta)], [theta])


for i in range(1000):
    step()
print(theta.numpy().ravel())
