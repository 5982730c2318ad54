import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits

RATE = 0.0
d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = np.eye(10, dtype=np.float32)[d.target]
Xtr, Ytr, Xte, Yte = X[:1500], Y[:1500], X[1500:], Y[1500:]


def init():
    return dict(
        kernel_initializer=keras.initializers.TruncatedNormal(stddev=0.1),
        bias_initializer=keras.initializers.Constant(0.1),
    )


model = keras.Sequential(
    [
        keras.Input((64,)),
        layers.Reshape((8, 8, 1)),
        layers.Conv2D(8, 3, padding="same", activation="relu", **init()),
        layers.MaxPool2D(padding="same"),
        layers.Conv2D(16, 3, padding="same", activation="relu", **init()),
        layers.MaxPool2D(padding="same"),
        layers.Flatten(),
        layers.Dense(32, activation="relu", **init()),
        layers.Dropout(RATE),
        layers.Dense(10, **init()),
    ]
)
opt = keras.optimizers.Adam(3e-3, epsilon=1e-8)
cce = keras.losses.CategoricalCrossentropy(from_logits=True)


@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        loss = cce(y, model(x, training=True))
    opt.apply_gradients(
        zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    )


def accuracy(x, y):
    return np.mean(np.argmax(model(x, training=False), 1) == y.argmax(1))


for i in range(150):
    idx = np.random.choice(len(Xtr), 50, replace=False)
    if i % 50 == 0:
        print("step %d, acc %g" % (i, accuracy(Xtr[idx], Ytr[idx])))
    step(Xtr[idx], Ytr[idx])
print("test accuracy {:g}".format(accuracy(d.data[1500:].astype("float32") / 255.0, Yte)))
