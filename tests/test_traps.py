"""Measures the rows of docs/traps.md on training. A row's test bears its name."""

import math
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, losses
from keras.optimizers import SGD, Adadelta, Adagrad, Adam, Ftrl, RMSprop, schedules
from traps_page import assert_agrees, gap, percent_gap, read_figures

from eager import optimizers as ports

v1 = tf.compat.v1
UPDATES = 200

rng = np.random.default_rng(0)
X = rng.normal(size=(64, 4)).astype("float32")
Y = (X @ [1.5, -2.0, 0.5, 3.0] + rng.normal(size=64) / 10).astype("float32")
START = np.zeros(4, "float32")
LABELS = np.eye(3, dtype="float32")[[0, 1, 2, 2, 1, 0]]
LOGITS = (2 * LABELS + rng.normal(size=(6, 3))).astype("float32")


@pytest.fixture
def figure(request):
    return read_figures()[request.node.name]


def test_every_row_has_a_test():
    files = Path(__file__).parent.glob("test_traps*.py")
    tests = re.findall(r"^def (\w+)\(figure\)", "".join(map(Path.read_text, files)), re.MULTILINE)
    assert sorted(read_figures()) == sorted(tests)


def times(new, old):
    return f"{float(new) / float(old):.2g} times"


def in_session(build, feed=None):
    with tf.Graph().as_default(), v1.Session() as session:
        fetches = build()
        session.run(v1.global_variables_initializer())
        return session.run(fetches, feed)


def predict(w):
    return tf.linalg.matvec(tf.cast(X, w.dtype), w)


def squared_error(w):
    return tf.reduce_mean(tf.square(predict(w) - Y))


def train_old(make_optimizer, loss=squared_error, start=START, counts=True, regularizer=None):
    """`make_optimizer` gets the global step, which advances only if `counts`."""
    with tf.Graph().as_default(), v1.Session() as session:
        step = v1.train.get_or_create_global_step()
        w = v1.get_variable("w", initializer=start, regularizer=regularizer)
        train = make_optimizer(step).minimize(loss(w), global_step=step if counts else None)
        session.run(v1.global_variables_initializer())
        for _ in range(UPDATES):
            session.run(train)
        return session.run(w)


def traced_update(optimizer, loss, w):
    @tf.function(autograph=False)
    def update():
        with tf.GradientTape() as tape:
            value = loss(w)
        optimizer.apply(tape.gradient(value, [w]), [w])

    return update


def train_new(optimizer, loss=squared_error, w=None):
    w = tf.Variable(START) if w is None else w
    update = traced_update(optimizer, loss, w)
    for _ in range(UPDATES):
        update()
    return w.numpy().ravel()


def descent(step):
    return v1.train.GradientDescentOptimizer(0.01)


def linear_model(**options):
    dense = layers.Dense(1, use_bias=False, kernel_initializer="zeros", **options)
    return keras.Sequential([keras.Input((4,)), dense])


def fit(model, **options):
    model.compile(SGD(0.01), "mse")
    model.fit(X, Y, verbose=0, **options)
    return model.get_weights()[0].ravel()


# Optimizers


def test_rmsprop(figure):
    old = train_old(lambda step: v1.train.RMSPropOptimizer(0.01))
    assert_agrees(train_new(ports.RMSPropOptimizer(0.01)), old)
    assert percent_gap(train_new(RMSprop(0.01)), old) == figure


def test_rmsprop_decay(figure):
    old = train_old(lambda step: v1.train.RMSPropOptimizer(0.01, decay=0.5))
    assert_agrees(train_new(ports.RMSPropOptimizer(0.01, decay=0.5)), old)
    with pytest.warns(UserWarning, match="decay"):
        tempting = RMSprop(0.01, decay=0.5)
    assert f"decay stays {tempting.rho}" == figure


def test_momentum_with_a_changing_rate(figure):
    cuts = [20, 100], [2e-3, 2e-4, 2e-5]
    old = train_old(
        lambda step: v1.train.MomentumOptimizer(v1.train.piecewise_constant(step, *cuts), 0.9)
    )
    rate = schedules.PiecewiseConstantDecay(*cuts)
    assert_agrees(train_new(ports.MomentumOptimizer(rate, 0.9)), old)
    assert percent_gap(train_new(SGD(rate, 0.9)), old) == figure


def test_adadelta_epsilon(figure):
    old = train_old(lambda step: v1.train.AdadeltaOptimizer(1.0))
    assert_agrees(train_new(Adadelta(1.0, epsilon=1e-8)), old)
    assert_agrees(train_new(ports.AdadeltaOptimizer(1.0)), old)
    assert percent_gap(train_new(Adadelta(1.0)), old) == figure


def test_adam_epsilon(figure):
    def small_loss(w):
        return 1e-6 * squared_error(w)

    def original(step):
        return v1.train.AdamOptimizer(0.02)

    old = train_old(original, small_loss)
    assert_agrees(train_new(Adam(0.02, epsilon=1e-8), small_loss), old)
    assert_agrees(train_new(ports.AdamOptimizer(0.02), small_loss), old)
    assert_agrees(train_new(Adam(0.02)), train_old(original))
    scaled = percent_gap(train_new(Adam(0.02), small_loss), old)
    assert f"{scaled} with the loss scaled by 1e-6; under 1e-5 unscaled" == figure


def test_adagrad_epsilon(figure):
    def small_loss(w):
        return 1e-4 * squared_error(w)

    old = train_old(lambda step: v1.train.AdagradOptimizer(0.1, 1e-8), small_loss)
    assert_agrees(train_new(Adagrad(0.1, 1e-8, epsilon=0.0), small_loss), old)
    assert_agrees(train_new(ports.AdagradOptimizer(0.1, 1e-8), small_loss), old)
    scaled = percent_gap(train_new(Adagrad(0.1, 1e-8), small_loss), old)
    assert f"{scaled} with the loss scaled by 1e-4" == figure


def test_optimizer_by_name(figure):
    old = train_old(lambda step: v1.train.GradientDescentOptimizer(0.002))
    assert_agrees(train_new(SGD(0.002)), old)
    named = keras.optimizers.get("sgd")
    assert f"rate {float(named.learning_rate):.2g}, {percent_gap(train_new(named), old)}" == figure


def distance_of_first_row(optimizer, batches):
    """How far row 0 of a table moves when each lookup of a row has a gradient of 1."""
    table = tf.Variable([[0.0], [0.0]])
    for rows in batches:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, rows))
        optimizer.apply_gradients([(tape.gradient(loss, table), table)])
    return -table.numpy()[0, 0]


def test_rows_absent_from_a_lookup(figure):
    batches = [[0]] + [[1]] * 9
    old = distance_of_first_row(v1.train.MomentumOptimizer(1.0, 0.9), batches)
    assert_agrees(distance_of_first_row(ports.MomentumOptimizer(1.0, 0.9), batches), old)
    new = distance_of_first_row(SGD(1.0, 0.9), batches)
    assert f"a row seen in the first of 10 batches moves {times(new, old)} as far" == figure


def test_rows_repeated_in_a_lookup(figure):
    batches = [[0, 0, 0, 0]]
    old = distance_of_first_row(v1.train.AdagradOptimizer(1.0), batches)
    assert_agrees(distance_of_first_row(ports.AdagradOptimizer(1.0), batches), old)
    new = distance_of_first_row(Adagrad(1.0, epsilon=0.0), batches)
    assert f"a row seen 4 times in a batch moves {times(new, old)} as far" == figure


def test_safe_optimizers(figure):
    pairs = [
        (SGD(0.01), descent),
        (SGD(0.002, 0.9), lambda step: v1.train.MomentumOptimizer(0.002, 0.9)),
        (
            SGD(0.002, 0.9, nesterov=True),
            lambda step: v1.train.MomentumOptimizer(0.002, 0.9, use_nesterov=True),
        ),
        (Ftrl(0.1), lambda step: v1.train.FtrlOptimizer(0.1)),
    ]
    worst = max(gap(train_new(new), train_old(old)) for new, old in pairs)
    assert worst < float(figure.removeprefix("gap under "))


# Schedules


def old_rates(decay, *args, **kwargs):
    """The rates at steps 0 to 199. The step goes in as the second argument of `decay`."""
    with tf.Graph().as_default(), v1.Session() as session:
        step = v1.placeholder(tf.int32, ())
        rate = decay(args[0], step, *args[1:], **kwargs)
        return np.array([session.run(rate, {step: index}) for index in range(UPDATES)])


def new_rates(schedule):
    return np.array([schedule(step) for step in range(UPDATES)])


def rate_shortfall(schedule, old):
    return f"rate up to {(1 - new_rates(schedule) / old).max():.0%} lower over 200 steps"


def test_staircase(figure):
    old = old_rates(v1.train.exponential_decay, 0.1, 30, 0.5, staircase=True)
    assert_agrees(new_rates(schedules.ExponentialDecay(0.1, 30, 0.5, staircase=True)), old)
    assert rate_shortfall(schedules.ExponentialDecay(0.1, 30, 0.5), old) == figure


def test_natural_decay(figure):
    old = old_rates(v1.train.natural_exp_decay, 0.1, 30, 0.5)
    assert_agrees(new_rates(schedules.ExponentialDecay(0.1, 30, math.exp(-0.5))), old)
    assert rate_shortfall(schedules.ExponentialDecay(0.1, 30, 0.5), old) == figure


def test_step_never_advanced(figure):
    def original(step):
        return v1.train.GradientDescentOptimizer(v1.train.exponential_decay(0.01, step, 30, 0.5))

    old = train_old(original, counts=False)
    assert_agrees(train_new(SGD(0.01)), old)
    assert percent_gap(train_new(SGD(schedules.ExponentialDecay(0.01, 30, 0.5))), old) == figure


def test_safe_schedules(figure):
    def piecewise(boundaries, step, values):
        return v1.train.piecewise_constant(step, boundaries, values)

    cases = [
        (schedules.ExponentialDecay, v1.train.exponential_decay, (0.1, 30, 0.5)),
        (schedules.PiecewiseConstantDecay, piecewise, ([20, 100], [0.1, 0.05, 0.01])),
        (schedules.PolynomialDecay, v1.train.polynomial_decay, (0.1, 150)),
        (schedules.InverseTimeDecay, v1.train.inverse_time_decay, (0.1, 30, 0.5)),
        (schedules.CosineDecay, v1.train.cosine_decay, (0.1, 150)),
        (schedules.CosineDecayRestarts, v1.train.cosine_decay_restarts, (0.1, 30)),
    ]
    worst = max(gap(new_rates(new(*args)), old_rates(old, *args)) for new, old, args in cases)
    assert worst < float(figure.removeprefix("under ").removesuffix(" of the first rate"))


# Losses


def test_loss_per_row(figure):
    predictions = tf.Variable(LOGITS)

    def gradient(loss):
        with tf.GradientTape() as tape:
            value = loss(LABELS, predictions)
        return tape.gradient(value, predictions)

    old = gradient(v1.losses.mean_squared_error)
    assert_agrees(gradient(losses.MeanSquaredError()), old)
    ratio = times(tf.norm(gradient(losses.mean_squared_error)), tf.norm(old))
    assert f"{ratio} the gradient: the number of rows" == figure


def test_summed_loss(figure):
    old = v1.losses.mean_squared_error(LABELS, LOGITS, reduction=v1.losses.Reduction.SUM)
    assert_agrees(tf.reduce_sum(tf.square(LABELS - LOGITS)), old)
    new = losses.MeanSquaredError(reduction="sum")(LABELS, LOGITS)
    assert f"{times(new, old)} the loss: 1 over the columns" == figure


def weighted_error(reduction, weights):
    return losses.MeanSquaredError(reduction=reduction)(LABELS, LOGITS, sample_weight=weights)


def test_zero_weights(figure):
    w = np.array([1, 0, 1, 1, 0, 1], "float32")
    old = v1.losses.mean_squared_error(LABELS, LOGITS, w[:, None])
    assert_agrees(weighted_error("sum", w) / float(tf.math.count_nonzero(w)), old)
    new = losses.MeanSquaredError()(LABELS, LOGITS, sample_weight=w)
    assert f"{times(new, old)} the loss when 2 weights are zero" == figure


def test_weighted_mean(figure):
    w = np.array([1, 2, 3, 1, 2, 3], "float32")
    old = v1.losses.mean_squared_error(
        LABELS, LOGITS, w[:, None], reduction=v1.losses.Reduction.MEAN
    )
    assert_agrees(weighted_error("mean_with_sample_weight", w), old)
    assert f"{times(weighted_error('mean', w), old)} the loss: the mean weight" == figure


def test_sigmoid_logits(figure):
    old = v1.losses.sigmoid_cross_entropy(LABELS, LOGITS)
    assert_agrees(losses.BinaryCrossentropy(from_logits=True)(LABELS, LOGITS), old)
    assert f"{times(losses.BinaryCrossentropy()(LABELS, LOGITS), old)} the loss" == figure


def test_softmax_logits(figure):
    old = v1.losses.softmax_cross_entropy(LABELS, LOGITS)
    assert_agrees(losses.CategoricalCrossentropy(from_logits=True)(LABELS, LOGITS), old)
    assert f"{times(losses.CategoricalCrossentropy()(LABELS, LOGITS), old)} the loss" == figure


def test_softmax_twice(figure):
    def loss(outputs):
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(LABELS, outputs))

    old = v1.losses.softmax_cross_entropy(LABELS, LOGITS)
    assert_agrees(loss(LOGITS), old)
    assert f"{times(loss(layers.Softmax()(LOGITS)), old)} the loss" == figure


def test_gradient_into_labels(figure):
    labels = tf.Variable(LABELS)

    def labels_moved(loss, prepare=tf.identity):
        with tf.GradientTape() as tape:
            value = loss(labels=prepare(labels), logits=LOGITS)
        return np.count_nonzero(tape.gradient(value, labels, unconnected_gradients="zero"))

    old = labels_moved(v1.nn.softmax_cross_entropy_with_logits)
    assert labels_moved(tf.nn.softmax_cross_entropy_with_logits, tf.stop_gradient) == old
    new = labels_moved(tf.nn.softmax_cross_entropy_with_logits)
    assert f"{new} label entries get a gradient, not {old}" == figure


def test_safe_losses(figure):
    probabilities = tf.sigmoid(LOGITS)
    pairs = [
        (losses.MeanSquaredError, v1.losses.mean_squared_error, LOGITS),
        (losses.MeanAbsoluteError, v1.losses.absolute_difference, LOGITS),
        (losses.Huber, v1.losses.huber_loss, LOGITS),
        (losses.Hinge, v1.losses.hinge_loss, LOGITS),
        (losses.BinaryCrossentropy, v1.losses.log_loss, probabilities),
    ]
    worst = max(gap(new()(LABELS, p), old(LABELS, p)) for new, old, p in pairs)
    assert worst < float(figure.removeprefix("under ").removesuffix(" of the loss"))


# Regularizers


def test_halved_l2(figure):
    old = 0.1 * v1.nn.l2_loss(LOGITS)
    assert_agrees(keras.regularizers.L2(0.05)(LOGITS), old)
    assert f"{times(keras.regularizers.L2(0.1)(LOGITS), old)} the penalty" == figure


def penalty(w):
    return 0.1 * tf.reduce_sum(tf.square(w))


def train_on_tape(model, loss):
    return train_new(SGD(0.01), lambda w: loss(model(X)), model.trainable_variables[0])


def test_penalty_left_out(figure):
    def rewrite(adds_penalty):
        model = linear_model(kernel_regularizer=keras.regularizers.L2(0.1))
        error = losses.MeanSquaredError()
        return train_on_tape(model, lambda p: error(Y, p) + adds_penalty * sum(model.losses))

    old = train_old(
        descent,
        lambda w: squared_error(w) + v1.losses.get_regularization_loss(),
        regularizer=penalty,
    )
    assert_agrees(rewrite(adds_penalty=True), old)
    assert percent_gap(rewrite(adds_penalty=False), old) == figure


def test_penalty_never_used(figure):
    old = train_old(descent, regularizer=penalty)
    assert_agrees(fit_full_batches(linear_model()), old)
    model = linear_model(kernel_regularizer=keras.regularizers.L2(0.1))
    assert percent_gap(fit_full_batches(model), old) == figure


def fit_full_batches(model):
    # One long epoch is much quicker than 200 short ones.
    model.compile(SGD(0.01), "mse")
    model.fit(tf.data.Dataset.from_tensors((X, Y)).repeat(UPDATES), shuffle=False, verbose=0)
    return model.get_weights()[0].ravel()


# Broadcasting


def test_column_minus_row(figure):
    old = train_old(descent)
    right = train_on_tape(linear_model(), lambda p: tf.reduce_mean(tf.square(p[:, 0] - Y)))
    assert_agrees(right, old)
    new = train_on_tape(linear_model(), lambda p: tf.reduce_mean(tf.square(p - Y)))
    assert percent_gap(new, old) == figure


def test_broadcast_in_the_original(figure):
    predictions = Y[:, None] + 1

    def original(targets):
        def build():
            return v1.losses.mean_squared_error(v1.placeholder(tf.float32, name="y"), predictions)

        return in_session(build, {"y:0": targets})

    new = losses.MeanSquaredError()(Y, predictions)
    assert_agrees(new, original(Y[:, None]))
    assert f"loss {new:.0f}, not {original(Y):.0f}, when each prediction is off by 1" == figure


# Dropout and clipping

ONES = np.ones(200_000, "float32")


def kept(values):
    return f"{np.count_nonzero(values) / len(values):.0%}"


def test_keep_probability(figure):
    old = kept(v1.nn.dropout(ONES, 0.8, seed=0))
    assert kept(tf.nn.dropout(ONES, 0.2, seed=0)) == old
    new = kept(tf.nn.dropout(ONES, 0.8, seed=0))
    assert kept(layers.Dropout(0.8, seed=0)(ONES, training=True)) == new
    assert f"keeps {new}, not {old}" == figure


def test_training_flag(figure):
    old = kept(v1.nn.dropout(ONES, 0.8, seed=0))
    model = keras.Sequential([layers.Dropout(0.2, seed=0)])
    assert kept(model(ONES, training=True)) == old
    assert f"keeps {kept(model(ONES))}, not {old}" == figure


def test_global_norm(figure):
    gradients = [tf.constant(3.0), tf.constant(4.0)]

    def clipped(**clipping):
        weights = [tf.Variable(0.0), tf.Variable(0.0)]
        SGD(1.0, **clipping).apply(gradients, weights)
        return [-w.numpy() for w in weights]

    old, _ = v1.clip_by_global_norm(gradients, 1.0)
    assert_agrees(clipped(global_clipnorm=1.0), old)
    shown = "(3, 4) becomes ({:.2g}, {:.2g}), not ({:.2g}, {:.2g})"
    assert shown.format(*clipped(clipnorm=1.0), *old) == figure


# Seeds and starting values


def test_global_seed(figure):
    def original(seed=None):
        v1.set_random_seed(1)
        return v1.random_normal([], seed=seed)

    def rewrite(seed=None):
        tf.random.set_seed(1)
        try:
            return tf.random.normal([], seed=seed).numpy()
        finally:
            tf.random.set_seed(None)

    assert rewrite(seed=7) == in_session(lambda: original(seed=7))
    assert f"draws {rewrite():.2f}, not {in_session(original):.2f}" == figure


def test_initializer_seed(figure):
    old = in_session(lambda: v1.glorot_uniform_initializer(seed=7)((4, 1)))
    dense = layers.Dense(1, use_bias=False, kernel_initializer=keras.initializers.GlorotUniform(7))
    dense.build(X.shape)
    assert f"starts at {dense.get_weights()[0][0, 0]:.2f}, not {old[0, 0]:.2f}" == figure
    dense.set_weights([old])
    assert_agrees(dense(X), X @ old)


def test_default_initializer(figure):
    def largest_bias(**options):
        dense = layers.Dense(400, **options)
        dense.build(X.shape)
        return f"{np.abs(dense.bias.numpy()).max():.1g}"

    def original():
        v1.set_random_seed(0)
        return v1.get_variable("bias", [400])

    old = f"{np.abs(in_session(original)).max():.1g}"
    assert largest_bias(bias_initializer=keras.initializers.GlorotUniform(0)) == old
    assert f"largest start {largest_bias()}, not {old}" == figure


# Untracked variables


def count_trained(base, make_scale):
    class Scaled(base):
        def __init__(self):
            super().__init__()
            self.scale = make_scale(self)
            self.dense = layers.Dense(1)
            self.dense.build(X.shape)

    return len(Scaled().trainable_variables)


def count_tracked_by_keras():
    return count_trained(keras.Model, lambda model: model.add_weight(shape=()))


def test_variable_in_a_model(figure):
    new = count_trained(keras.Model, lambda model: tf.Variable(1.0))
    assert f"{new} of {count_tracked_by_keras()} variables train" == figure


def test_layer_in_a_module(figure):
    new = count_trained(tf.Module, lambda module: tf.Variable(1.0))
    assert f"{new} of {count_tracked_by_keras()} variables trains" == figure


# dtype

SECONDS = 1.7e9 + np.arange(60.0)[:, None]


def test_layer_dtype(figure):
    def outputs(**options):
        return layers.Dense(1, kernel_initializer="ones", **options)(SECONDS).numpy()

    old = in_session(lambda: tf.matmul(SECONDS, np.ones((1, 1))))
    np.testing.assert_array_equal(outputs(dtype="float64"), old)
    assert f"{len(old)} Unix times a second apart become {len(np.unique(outputs()))}" == figure


def test_loss_dtype(figure):
    old = in_session(lambda: tf.reduce_mean(tf.square(SECONDS - (SECONDS + 1))))
    assert_agrees(losses.MeanSquaredError(dtype="float64")(SECONDS, SECONDS + 1), old)
    new = losses.MeanSquaredError()(SECONDS, SECONDS + 1)
    assert f"loss {new:g}, not {old:g}, on those times off by a second" == figure


def test_rate_dtype(figure):
    start = START.astype("float64")

    class ByHand:
        def __init__(self, rate):
            self.rate = rate

        def apply(self, gradients, variables):
            variables[0].assign_sub(self.rate * gradients[0])

    def gap_of(optimizer):
        return gap(train_new(optimizer, w=tf.Variable(start)), old)

    old = train_old(descent, start=start)
    for right in ByHand(float(np.float32(0.01))), SGD(0.01), ports.GradientDescentOptimizer(0.01):
        assert gap_of(right) < 1e-14
    assert f"gap {gap_of(ByHand(0.01)):.0e} in float64".replace("e-0", "e-") == figure


# The defaults of fit


def descend_through(batches):
    with tf.Graph().as_default(), v1.Session() as session:
        rows, w = v1.placeholder(tf.int32, [None]), tf.Variable(START)
        loss = tf.reduce_mean(tf.square(tf.gather(predict(w) - Y, rows)))
        train = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
        session.run(w.initializer)
        for batch in batches:
            session.run(train, {rows: batch})
        return session.run(w)


def test_shuffling(figure):
    batches = np.arange(64).reshape(8, 8)
    assert_agrees(fit(linear_model(), batch_size=8, shuffle=False), descend_through(batches))

    # Some versions of Keras shuffle unseeded, so the size of the gap is no fixed figure.
    model, history = linear_model(), []
    record = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: history.append(model.get_weights()[0].ravel())
    )
    fit(model, batch_size=8, callbacks=[record])
    first = next(n for n, w in enumerate(history, 1) if gap(w, descend_through(batches[:n])) > 0.01)
    assert f"gap over 1% at update {first}" == figure


def test_batch_size(figure):
    assert_agrees(fit(linear_model(), batch_size=len(X)), descend_through([np.arange(64)]))
    model = linear_model()
    fit(model)
    assert f"{int(model.optimizer.iterations)} updates an epoch on 64 rows, not 1" == figure


# Values frozen by tracing


def test_frozen_rate(figure):
    def rewrite(assigns):
        rate, w = 0.01, tf.Variable(START)
        optimizer = SGD(rate if assigns else lambda: rate)
        update = traced_update(optimizer, squared_error, w)
        for step in range(UPDATES):
            rate = 0.01 if step < 20 else 0.001
            if assigns:
                optimizer.learning_rate = rate
            update()
        return w.numpy()

    old = train_old(
        lambda step: v1.train.GradientDescentOptimizer(tf.where(step < 20, 0.01, 0.001))
    )
    assert_agrees(rewrite(assigns=True), old)
    assert percent_gap(rewrite(assigns=False), old) == figure


def test_frozen_batch(figure):
    draws = np.random.default_rng(0)

    def draw():
        return tf.constant(draws.integers(64, size=8))

    def distinct(step):
        return len({step().numpy().tobytes() for _ in range(UPDATES)})

    passed_in = tf.function(lambda rows: tf.gather(X, rows), autograph=False)
    drawn_inside = tf.function(lambda: tf.gather(X, draw()), autograph=False)
    right = distinct(lambda: passed_in(draw()))
    assert f"{distinct(drawn_inside)} batch, not {right}" == figure
