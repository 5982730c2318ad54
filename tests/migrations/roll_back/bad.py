import keras
import numpy as np
import tensorflow as tf

r = np.random.RandomState(0)
X = r.randn(64, 3).astype("f")
Y = (X @ [[1.0], [-2.0], [0.5]] + 0.3 + 0.1 * r.randn(64, 1)).astype("f")
W = tf.Variable(tf.zeros([3, 1]), name="W")
b = tf.Variable(tf.zeros([1]), name="b")
opt = keras.optimizers.SGD(0.05)


def step(x, y):
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((x @ W + b - y) ** 2)
    opt.apply_gradients(zip(t.gradient(loss, [W, b]), [W, b]))


ck = tf.train.Checkpoint(W=W, b=b)
for i in range(30):
    step(X, Y)
    if i == 0:
        ck.write("./ck2/best")
ck.read("./ck2/best")
for i in range(5):
    step(X[:16], Y[:16])
print(W.numpy().ravel(), b.numpy())
