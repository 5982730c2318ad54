"""A small legacy program and its rewrite, with the parts that tests vary as arguments."""

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1

_rng = np.random.RandomState(3)
X = _rng.normal(size=(32, 2)).astype(np.float32)
Y = (X @ [[1.5], [-2.0]] + 0.7 + 0.1 * _rng.normal(size=(32, 1))).astype(np.float32)


def mse(prediction, y, w):
    return tf.reduce_mean(tf.square(prediction - y))


def whole(update):
    return X, Y


def in_eights(update):
    first = update * 8 % 32
    return X[first : first + 8], Y[first : first + 8]


def legacy(updates=30, optimizer=None, loss=mse, batch=whole, start=tf.random.normal):
    def program():
        x, y = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.float32, [None, 1])
        w, b = v1.Variable(start([2, 1])), v1.Variable(start([1]))
        chosen = optimizer() if optimizer else v1.train.GradientDescentOptimizer(0.05)
        train = chosen.minimize(loss(tf.matmul(x, w) + b, y, w))
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for update in range(updates):
                sess.run(train, dict(zip((x, y), batch(update))))

    return program


def rewrite(
    updates=30,
    optimizer=None,
    loss=mse,
    batch=whole,
    start=tf.random.normal,
    wrap=lambda step: step,
    before=lambda update, optimizer: None,
):
    def program():
        w, b = tf.Variable(start([2, 1])), tf.Variable(start([1]))
        chosen = optimizer() if optimizer else keras.optimizers.SGD(0.05)

        @wrap
        def step(x, y):
            with tf.GradientTape() as tape:
                value = loss(tf.matmul(x, w) + b, y, w)
            chosen.apply_gradients(zip(tape.gradient(value, [w, b]), [w, b]))

        for update in range(updates):
            before(update, chosen)
            step(*batch(update))

    return program


def train_in_session(loss, feed=None, updates=20, optimizer=None):
    train = (optimizer or v1.train.GradientDescentOptimizer(0.05)).minimize(loss)
    with v1.Session() as sess:
        sess.run(v1.global_variables_initializer())
        for _ in range(updates):
            sess.run(train, feed)


def train_on_tape(loss, variables, updates=20, rate=0.05):
    for _ in range(updates):
        with tf.GradientTape() as tape:
            value = loss()
        for variable, gradient in zip(variables, tape.gradient(value, variables)):
            variable.assign_sub(rate * gradient)
