import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(9)
X = rng.normal(size=(40, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(40, 1))).astype("float32")

w = tf.Variable(keras.initializers.GlorotUniform()([3, 1]))
b = tf.Variable(tf.zeros([1]))


def train(steps, resume_from=None):
    optimizer = keras.optimizers.Adam(0.01, epsilon=1e-8)
    optimizer.build([w, b])
    checkpoint = tf.train.Checkpoint(w=w, b=b, optimizer=optimizer)
    if resume_from:
        checkpoint.restore(resume_from)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(X @ w + b - Y))
        optimizer.apply(tape.gradient(loss, [w, b]), [w, b])
    print(float(loss))
    return checkpoint.save("./ckpt/model")


train(40, resume_from=train(60))
