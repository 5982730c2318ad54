"""Each fix mends. A rewrite with one mistake is checked, edited as its fix says, and checked again.

Where a fix gives arguments or a number, the edit takes them from its text.
"""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers
from pairs import X, Y, in_eights, legacy, mse, rewrite, train_in_session, v1

import eager.layers
import eager.optimizers
from compare import check_programs

UPDATES = 3
rng = np.random.RandomState(0)
PICTURES = rng.rand(8, 6, 6, 1).astype(np.float32)
SERIES = rng.randn(8, 3, 2).astype(np.float32)
TARGETS = Y[:8]


def mend(old, new, mistake, kind, edit):
    """`new` makes a rewrite from a setting, and `edit` makes a setting from the fix."""
    cause = next(c for c in check_programs(old, new(mistake)).causes if c.kind != "start")
    assert cause.kind == kind, cause
    mended = check_programs(old, new(edit(cause.fix)), allow=["start"])
    assert mended.verdict == "equivalent", (cause, mended.causes)


def arguments(fix):
    (text,) = re.findall(r"(?:[Pp]ass|Clip only by) (\w+=.*?)(?:\.$|:| to )", fix)
    return eval(f"dict({text})", {"eager": eager})


def number(fix):
    return float(re.findall(r"\d[\d.]*\d|\d", fix)[-1])


def port(fix):
    return getattr(eager.optimizers, re.search(r"eager\.optimizers\.(\w+)", fix)[1])


def says(words, setting):
    def edit(fix):
        assert words in fix
        return setting

    return edit


def graph(model, data=X[:8], loss=None, optimizer=lambda: None):
    def program():
        output = model(tf.constant(data))
        value = loss(output) if loss else mse(output, TARGETS, None)
        train_in_session(value, updates=UPDATES, optimizer=optimizer())

    return program


def sequential(*parts, data=X[:8], loss=None, optimizer=None, training=True):
    """Each part makes a layer. They are made inside the program, where the check can see them."""

    def program():
        model = keras.Sequential([keras.Input(data.shape[1:]), *(part() for part in parts)])
        chosen = optimizer() if optimizer else keras.optimizers.SGD(0.05)
        for _ in range(UPDATES):
            with tf.GradientTape() as tape:
                output = model(data, training=training)
                value = loss(output) if loss else mse(output, TARGETS, None)
            chosen.apply(tape.gradient(value, model.trainable_weights), model.trainable_weights)

    return program


def affine(x, units, name, bias=True):
    output = x @ v1.get_variable(f"{name}/kernel", [x.shape[-1], units])
    return output + v1.Variable(tf.zeros([units])) if bias else output


def between(old):
    return graph(lambda x: affine(old(affine(x, 8, "first")), 1, "last"))


def around(new, **more):
    return sequential(lambda: layers.Dense(8), new, lambda: layers.Dense(1), **more)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda: v1.train.MomentumOptimizer(0.05, 0.8, use_nesterov=True), keras.optimizers.SGD),
        (lambda: v1.train.AdamOptimizer(0.05, beta1=0.5), keras.optimizers.Adam),
        (lambda: v1.train.AdamOptimizer(0.05, beta1=0.5), eager.optimizers.AdamOptimizer),
        (lambda: v1.train.RMSPropOptimizer(0.05, decay=0.5), eager.optimizers.RMSPropOptimizer),
        (lambda: v1.train.AdagradOptimizer(0.05, 0.5), keras.optimizers.Adagrad),
    ],
)
def test_an_optimizers_settings(old, new):
    def make(settings):
        return rewrite(UPDATES, lambda: new(0.05, **settings))

    mend(legacy(UPDATES, old), make, {}, "optimizer-setting", arguments)


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [(keras.optimizers.RMSprop, "optimizer-setting"), (keras.optimizers.Adam, "optimizer")],
)
def test_a_port(mistake, kind):
    old = legacy(UPDATES, lambda: v1.train.RMSPropOptimizer(0.05))
    mend(old, lambda made: rewrite(UPDATES, lambda: made(0.05)), mistake, kind, port)


def test_sparse_adam():
    rows = np.array([0, 1, 1, 3, 0, 1, 2, 2])

    def old():
        looked_up = tf.gather(v1.Variable(tf.zeros([4, 1])), rows)
        adam = v1.train.AdamOptimizer(0.05)
        train_in_session(mse(looked_up, TARGETS, None), updates=UPDATES, optimizer=adam)

    def new(made):
        table = lambda: layers.Embedding(4, 1, embeddings_initializer="zeros")  # noqa: E731
        return sequential(table, data=rows, optimizer=lambda: made(0.05))

    mend(old, new, keras.optimizers.Adam, "optimizer", port)


def test_the_rate():
    def new(rate):
        return rewrite(UPDATES, lambda: keras.optimizers.SGD(rate))

    mend(legacy(UPDATES), new, 0.01, "learning-rate", number)


def test_the_scale_of_the_loss():
    def new(divisor):
        def loss(prediction, y, w):
            return tf.reduce_sum(tf.square(prediction - y)) / divisor

        return rewrite(UPDATES, loss=loss, batch=in_eights)

    mend(legacy(UPDATES, batch=in_eights), new, 1, "loss-scale", number)


def test_a_doubled_penalty():
    def new(strength):
        penalty = keras.regularizers.L2(strength)
        return rewrite(UPDATES, loss=lambda p, y, w: mse(p, y, w) + penalty(w))

    old = legacy(UPDATES, loss=lambda p, y, w: mse(p, y, w) + 0.1 * tf.nn.l2_loss(w))
    mend(old, new, 0.1, "regularization", says("Halve it", 0.05))


def test_a_clip():
    class Clipping(v1.train.GradientDescentOptimizer):
        def minimize(self, loss):
            gradients, variables = zip(*self.compute_gradients(loss))
            return self.apply_gradients(zip(tf.clip_by_global_norm(gradients, 0.5)[0], variables))

    def new(clip):
        return rewrite(UPDATES, lambda: keras.optimizers.SGD(0.05, **clip))

    old = legacy(UPDATES, lambda: Clipping(0.05))
    mend(old, new, {"clipnorm": 0.5}, "optimizer-setting", arguments)


def test_a_stray_bias():
    def new(settings):
        return sequential(lambda: layers.Dense(1, **settings))

    mend(graph(lambda x: affine(x, 1, "only", bias=False)), new, {}, "variables", arguments)


def test_a_stray_constraint():
    def new(constraint):
        return sequential(lambda: layers.Dense(1, kernel_constraint=constraint))

    old, edit = graph(lambda x: affine(x, 1, "only")), says("Take the constraint away", None)
    mend(old, new, keras.constraints.MaxNorm(0.1), "constraint", edit)


@pytest.mark.parametrize("old", [tf.nn.leaky_relu, lambda h: tf.maximum(h, 0.2 * h)])
def test_a_slope(old):
    mend(between(old), lambda s: around(lambda: layers.LeakyReLU(**s)), {}, "loss", arguments)


def test_another_activation():
    def new(name):
        return around(lambda: layers.Activation(name))

    mend(between(tf.nn.elu), new, "relu", "loss", lambda fix: fix.split('"')[1])


def test_a_dropout_rate():
    def new(rate):
        return around(lambda: layers.Dropout(rate))

    mend(between(lambda h: v1.nn.dropout(h, 0.75)), new, 0.75, "randomness", number)


def test_dropout_that_is_off():
    def new(training):
        return around(lambda: layers.Dropout(0.25), training=training)

    old = between(lambda h: v1.nn.dropout(h, 0.75))
    mend(old, new, False, "randomness", says("training=True", True))


def test_a_spread():
    def new(spread):
        return around(lambda: layers.GaussianNoise(spread))

    old = between(lambda h: h + tf.random.normal(h.shape, stddev=0.1))
    mend(old, new, 0.01, "randomness", number)


def test_a_shuffle_buffer():
    def batches(size):
        return tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(size).batch(8)

    def old():
        x, y = v1.data.make_one_shot_iterator(batches(16)).get_next()
        train_in_session(mse(affine(x, 1, "only"), y, None), updates=4)

    def new(size):
        def program():
            model, optimizer = layers.Dense(1), keras.optimizers.SGD(0.05)
            model.build((None, 2))
            for x, y in batches(int(size)):
                with tf.GradientTape() as tape:
                    loss = mse(model(x), y, None)
                optimizer.apply(tape.gradient(loss, model.weights), model.weights)

        return program

    mend(old, new, 4, "randomness", number)


def test_rows_chosen_by_where():
    chosen = X[:8, 0] > 0

    def new(condition):
        return around(lambda: layers.Lambda(lambda h: tf.where(condition, h, tf.tanh(h)), (8,)))

    old = between(lambda h: v1.where(chosen, h, tf.tanh(h)))
    mend(old, new, chosen, "loss", says("condition[:, None]", chosen[:, None]))


def normalized(h, epsilon):
    gamma, beta = v1.Variable(tf.ones([8]), name="gamma"), v1.Variable(tf.zeros([8]), name="beta")
    return tf.nn.batch_normalization(h, *tf.nn.moments(h, [1], keepdims=True), beta, gamma, epsilon)


def test_a_normalizations_epsilon():
    def new(settings):
        return around(lambda: layers.LayerNormalization(**settings))

    mend(between(lambda h: normalized(h, 1e-6)), new, {}, "loss", arguments)


def test_from_logits():
    labels = (TARGETS > 0).astype(np.float32)

    def new(settings):
        loss = keras.losses.BinaryCrossentropy(**settings)
        return sequential(lambda: layers.Dense(1), loss=lambda output: loss(labels, output))

    old = graph(
        lambda x: affine(x, 1, "only"), loss=lambda z: v1.losses.sigmoid_cross_entropy(labels, z)
    )
    mend(old, new, {}, "loss", arguments)


def convolution(after):
    def model(x):
        hidden = tf.nn.conv2d(x, v1.get_variable("filters", [3, 3, 1, 2]), 1, "SAME")
        return affine(tf.reduce_max(after(hidden), [1, 2]), 1, "last")

    return graph(model, PICTURES)


def convolutional(after, **settings):
    return sequential(
        lambda: layers.Conv2D(2, 3, use_bias=False, **{"padding": "same"} | settings),
        lambda: layers.Lambda(after),
        layers.GlobalMaxPooling2D,
        lambda: layers.Dense(1),
        data=PICTURES,
    )


def test_padding():
    def new(settings):
        return convolutional(tf.tanh, **settings)

    mend(convolution(tf.tanh), new, {"padding": "valid"}, "loss", arguments)


def test_resizing():
    def new(call):
        return convolutional(lambda x: eval(call, {"tf": tf, "x": x, "size": [4, 4]}))

    old = convolution(lambda h: v1.image.resize_images(h, [4, 4]))
    mend(old, new, "tf.image.resize(x, size)", "loss", lambda fix: fix.split("Use ")[1][:-1])


def recurrent(make):
    import tf_keras

    return graph(lambda x: affine(make(tf_keras)(x), 1, "last"), SERIES)


def test_a_gru_that_resets_after():
    def new(settings):
        return sequential(lambda: layers.GRU(4, **settings), lambda: layers.Dense(1), data=SERIES)

    mend(recurrent(lambda k: k.layers.GRU(4, reset_after=False)), new, {}, "variables", arguments)


def test_hard_sigmoid_gates():
    def new(settings):
        return sequential(lambda: layers.LSTM(4, **settings), lambda: layers.Dense(1), data=SERIES)

    old = recurrent(lambda k: k.layers.LSTM(4, recurrent_activation="hard_sigmoid"))
    mend(old, new, {}, "loss", arguments)


@pytest.mark.parametrize("centered", [False, True])
def test_the_rmsprop_of_tf1s_keras(centered):
    def small(prediction, y, w):
        return 1e-4 * mse(prediction, y, w)

    def old():
        w, b = v1.Variable(tf.random.normal([2, 1])), v1.Variable(tf.random.normal([1]))
        rmsprop = tf_keras.optimizers.legacy.RMSprop(0.01, centered=centered)
        train = rmsprop.get_updates(small(X @ w + b, Y, w), [w, b])
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for _ in range(UPDATES):
                sess.run(train)

    def new(kind):
        return rewrite(UPDATES, lambda: kind(0.01, centered=centered), small)

    mend(old, new, keras.optimizers.RMSprop, "optimizer", port)
