import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32).reshape(-1, 8, 8)
Y = d.target


def gates_open(shape, dtype):
    return tf.cast(tf.range(shape[-1]) < 32, dtype) + tf.zeros(shape)


model = keras.Sequential(
    [
        keras.Input((8, 8)),
        keras.layers.GRU(16, reset_after=False, bias_initializer=gates_open),
        keras.layers.Dense(10),
    ]
)
opt = keras.optimizers.Adam(0.01, epsilon=1e-8, global_clipnorm=5.0)


@tf.function
def train_step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=model(x, training=True))
        )
    opt.apply_gradients(
        zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    )
    return loss


for step in range(60):
    i = (step * 32) % 1472
    l = train_step(X[i : i + 32], Y[i : i + 32])
    if step % 20 == 19:
        print(step, float(l))
