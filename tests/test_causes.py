"""Each kind of cause, and its evidence."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import X, Y, in_eights, legacy, mse, rewrite, train_in_session, train_on_tape, v1

from compare import check_programs

optimizers = keras.optimizers


def summed(prediction, y, w):
    return tf.reduce_sum(tf.square(prediction - y))


def one_row(update):
    return X[update % 32][None], Y[update % 32][None]


def with_l1(prediction, y, w):
    return mse(prediction, y, w) + 0.02 * tf.reduce_sum(tf.abs(w))


def halve_at_ten(update, optimizer):
    if update == 10:
        optimizer.learning_rate = 0.025


CASES = {
    "sum": (
        legacy(batch=in_eights),
        rewrite(batch=in_eights, loss=summed),
        ["loss-scale"],
        "8.00 times the legacy one, and so is the loss: a sum over the batch of 8",
    ),
    "sum and rate": (
        legacy(),
        rewrite(loss=summed, optimizer=lambda: optimizers.SGD(0.01)),
        ["learning-rate", "loss-scale"],
        "0.05 in the legacy program and 0.01",
    ),
    "batch and sum": (
        legacy(batch=one_row),
        rewrite(loss=summed),
        ["batch-order", "loss-scale"],
        "1 row in the legacy program and 32 rows",
    ),
    "compensated sum, other momentum": (
        legacy(optimizer=lambda: v1.train.MomentumOptimizer(0.032, 0.9)),
        rewrite(loss=summed, optimizer=lambda: optimizers.SGD(0.001, momentum=0.8)),
        ["optimizer-setting"],
        "momentum is 0.9 in the legacy program and 0.8",
    ),
    "other loss": (
        legacy(),
        rewrite(loss=lambda p, y, w: tf.reduce_mean(tf.abs(p - y))),
        ["loss"],
        "from the same weights and batch",
    ),
    "l1": (
        legacy(loss=with_l1),
        rewrite(),
        ["regularization"],
        "0.02 less per unit of the sum of mag",
    ),
    "weight decay": (
        legacy(),
        rewrite(optimizer=lambda: optimizers.SGD(0.05, weight_decay=0.1)),
        ["regularization"],
        "weight_decay=0.1",
    ),
    "scaled data": (
        legacy(),
        rewrite(batch=lambda update: (2 * X + 1, Y)),
        ["data"],
        "2 times the legacy one, plus 1",
    ),
    "targets out of order": (
        legacy(),
        rewrite(batch=lambda update: (X, Y[::-1])),
        ["data"],
        "some of the columns are the same",
    ),
    "whole numbers": (
        legacy(),
        rewrite(batch=lambda u: (X, np.trunc(Y))),
        ["dtype"],
        "whole numbers",
    ),
    "other optimizer": (
        legacy(optimizer=lambda: v1.train.AdagradOptimizer(0.05)),
        rewrite(optimizer=lambda: optimizers.Adam(0.05)),
        ["optimizer"],
        "uses Adagrad and the rewrite Adam",
    ),
    "clipping": (
        legacy(),
        rewrite(optimizer=lambda: optimizers.SGD(0.05, clipnorm=0.5)),
        ["optimizer-setting"],
        "clipnorm=0.5",
    ),
    "adadelta": (
        legacy(optimizer=lambda: v1.train.AdadeltaOptimizer(1.0)),
        rewrite(optimizer=lambda: optimizers.Adadelta(1.0)),
        ["optimizer-setting"],
        "Pass epsilon=1e-08",
    ),
    "late rate": (
        legacy(),
        rewrite(before=halve_at_ten),
        ["schedule"],
        "at update 11 the rate is 0.05",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_cause(name):
    old, new, kinds, words = CASES[name]
    result = check_programs(old, new)
    assert [cause.kind for cause in result.causes] == kinds
    assert words in f"{result.causes[0].detail} {result.causes[0].fix}"


def test_a_rate_for_each_variable():
    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable([0.0])
        for _ in range(30):
            with tf.GradientTape() as tape:
                loss = mse(X @ w + b, Y, w)
            for variable, gradient, rate in zip([w, b], tape.gradient(loss, [w, b]), [0.05, 5e-6]):
                variable.assign_sub(rate * gradient)

    (cause,) = check_programs(legacy(start=tf.zeros), new).causes
    assert (cause.kind, "b moves 0.000100 times as far" in cause.detail) == ("learning-rate", True)


def test_smoothed_labels_are_another_loss_and_not_other_data():
    labels = np.eye(2, dtype=np.float32)[(Y[:, 0] > 0).astype(int)]

    def old():
        logits = X @ v1.Variable(tf.zeros([2, 2]))
        train_in_session(v1.losses.softmax_cross_entropy(labels, logits, label_smoothing=0.1))

    def new():
        w = tf.Variable(tf.zeros([2, 2]))
        train_on_tape(
            lambda: tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, X @ w)), [w]
        )

    assert [cause.kind for cause in check_programs(old, new).causes] == ["loss"]


def test_data_are_found_when_an_operation_is_handed_the_variable_itself():
    def new():
        w, b = tf.Variable(tf.zeros([2])), tf.Variable(0.0)
        sample_scaled = X / X.std(0, ddof=1)
        train_on_tape(
            lambda: mse(tf.add(tf.linalg.matvec(sample_scaled, w), b), Y[:, 0], w), [w, b]
        )

    result = check_programs(legacy(20, batch=lambda update: (X / X.std(0), Y)), new)
    assert "0.9843 times the legacy one" in result.causes[0].detail


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function])
def test_the_line_of_each_update_is_given(wrap):
    result = check_programs(legacy(), rewrite(loss=summed, wrap=wrap))
    for side, code in [("legacy", "sess.run(train"), ("eager", "apply_gradients")]:
        path, line = result.locations[side].rsplit(":", 1)
        with open(path) as file:
            assert code in file.readlines()[int(line) - 1]


def test_one_adam_for_two_models():
    def old():
        made = [v1.Variable(tf.zeros([2, 1])), v1.Variable(tf.ones([2, 1]))]
        steps = [v1.train.AdamOptimizer(0.1).minimize(mse(X @ w, Y, w)) for w in made]
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for step in 3 * steps:
                sess.run(step)

    def new():
        made = [tf.Variable(tf.zeros([2, 1])), tf.Variable(tf.ones([2, 1]))]
        adam = keras.optimizers.Adam(0.1, epsilon=1e-8)
        adam.build(made)
        for w in 3 * made:
            with tf.GradientTape() as tape:
                loss = mse(X @ w, Y, w)
            adam.apply([tape.gradient(loss, w)], [w])

    (cause,) = check_programs(old, new).causes
    assert "Adam has made 0 steps before in the legacy program and 1 in" in cause.detail
