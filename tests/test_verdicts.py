"""What counts as equivalent, different and undecided."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import X, Y, in_eights, legacy, mse, rewrite, train_in_session, train_on_tape, v1

from compare import check_programs


def sgd(rate):
    return lambda: keras.optimizers.SGD(rate)


def descent(rate):
    return lambda: v1.train.GradientDescentOptimizer(rate)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function, tf.function(jit_compile=True)])
def test_a_rate_one_in_a_thousand_off_diverges_at_once(wrap):
    assert check_programs(legacy(), rewrite(wrap=wrap)).verdict == "equivalent"
    result = check_programs(legacy(), rewrite(optimizer=sgd(0.05005), wrap=wrap))
    assert (result.verdict, result.first_difference) == ("different", 1)
    assert result.difference["observed"] > result.difference["allowed"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (31, 30, "agree for 30 updates, then the legacy program makes 1 more"),
        (30, 35, "agree for 30 updates, then the rewrite makes 5 more"),
    ],
)
def test_lengths(old, new, words):
    result = check_programs(legacy(old), rewrite(new))
    assert (result.verdict, result.first_difference) == ("different", 31)
    assert words in result.summary
    assert result.updates == {"legacy": old, "eager": new}
    assert [cause.kind for cause in result.causes] == ["step-count"]


def test_updates_checks_only_the_first():
    result = check_programs(legacy(40), rewrite(30), updates=30)
    assert result.verdict == "equivalent"
    assert "first 30 updates" in result.summary
    assert check_programs(legacy(40), rewrite(30), updates=31).verdict == "different"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (legacy(0), rewrite(0), "no updates"),
        (legacy(), rewrite(0), "rewrite makes no updates"),
        (legacy(optimizer=descent(0.0)), rewrite(optimizer=sgd(0.0)), "never move"),
        (legacy(optimizer=descent(1e-9)), rewrite(optimizer=sgd(2e-9)), "never move"),
        (legacy(200, descent(50.0)), rewrite(200, sgd(50.0)), "NaN or infinity"),
    ],
)
def test_nothing_proved(old, new, words):
    result = check_programs(old, new)
    assert result.verdict == "undecided"
    assert words in result.summary


def test_nan_on_one_side_is_a_difference():
    def spoiled(update):
        return X * (np.nan if update == 9 else 1), Y

    result = check_programs(legacy(), rewrite(batch=spoiled))
    assert (result.verdict, result.first_difference) == ("different", 10)


def test_a_difference_too_small_for_one_update_adds_up():
    def start(shape):
        return tf.fill(shape, 3.0)

    def slower(update, optimizer):
        if update == 5:
            optimizer.learning_rate = 0.98e-5

    old = legacy(1500, descent(1e-5), start=start)
    assert (
        check_programs(old, rewrite(1500, sgd(1e-5), start=start, wrap=tf.function)).verdict
        == "equivalent"
    )
    result = check_programs(
        old, rewrite(1500, sgd(1e-5), start=start, wrap=tf.function, before=slower)
    )
    assert result.verdict == "different"
    assert result.causes[0].kind == "schedule"


def test_a_rewrite_that_does_not_repeat_itself_is_never_equivalent():
    clock = itertools.count(1)

    def batch(update):
        return X, Y + 0.01 * np.sin(next(clock) ** 2)

    assert check_programs(legacy(), rewrite(batch=batch)).verdict != "equivalent"


def test_adam_on_a_gradient_that_is_all_noise():
    x, y = X - X.mean(0), Y - Y.mean()

    def backwards(prediction, y, w):
        return tf.reduce_sum(tf.square(prediction - y)[::-1]) / 32

    def pair(rate):
        options = {"batch": lambda update: (x, y), "start": tf.zeros}
        new = rewrite(60, lambda: keras.optimizers.Adam(rate, epsilon=1e-8), backwards, **options)
        return legacy(60, lambda: v1.train.AdamOptimizer(0.01), **options), new

    result = check_programs(*pair(0.01))
    assert result.verdict == "equivalent"
    assert any("lockstep" in note for note in result.notes)
    assert check_programs(*pair(0.0101)).first_difference == 1


def test_notes_say_what_was_shared_and_what_stayed_below_rounding():
    old = legacy(optimizer=lambda: v1.train.AdamOptimizer(0.01))
    result = check_programs(old, rewrite(optimizer=lambda: keras.optimizers.Adam(0.01)))
    notes = " ".join(result.notes)
    assert result.verdict == "equivalent"
    assert "Both sides draw w, b alike" in notes
    assert "epsilon is 1e-08 in the legacy program and 1e-07 in the rewrite" in notes


def two_runs_in_sessions(lengths=(10, 20)):
    w = v1.Variable(tf.random.normal([2, 1]))
    for rate, updates in zip([0.05, 0.02], lengths):
        train_in_session(mse(X @ w, Y, w), None, updates, descent(rate)())


@pytest.mark.parametrize("reuses", [False, True])
@pytest.mark.parametrize(
    ("rates", "lengths", "departure"),
    [
        ((0.05, 0.02), (10, 20), None),
        ((0.05, 0.03), (10, 20), 11),
        ((0.05, 0.02), (8, 20), 9),
        ((0.05, 0.02), (12, 20), 11),
    ],
)
def test_several_runs_are_compared_one_by_one(reuses, rates, lengths, departure):
    def new():
        w = tf.Variable(tf.zeros([2, 1]))
        for rate, updates in zip(rates, lengths):
            if reuses:
                w.assign(tf.random.normal([2, 1]))
            else:
                w = tf.Variable(tf.random.normal([2, 1]))
            train_on_tape(lambda w=w: mse(X @ w, Y, w), [w], updates, rate)

    result = check_programs(two_runs_in_sessions, new)
    assert (result.verdict, result.first_difference) == (
        "different" if departure else "equivalent",
        departure,
    )
    assert result.runs == [10, 20]
    if lengths != (10, 20):
        assert "in training run 1" in result.causes[0].detail


@pytest.mark.parametrize("variable", [tf.Variable, keras.Variable])
@pytest.mark.parametrize("bound", [1.0, 1.1])
def test_a_clip_after_each_step_belongs_to_the_update(bound, variable):
    def old():
        w = v1.Variable(tf.zeros([2, 1]))
        train = descent(0.05)().minimize(mse(X @ w, Y, w))
        clip = v1.assign(w, tf.clip_by_value(w, -1, 1))
        with v1.Session() as sess:
            sess.run(w.initializer)
            for _ in range(30):
                sess.run(train)
                sess.run(clip)

    def new():
        w = variable(tf.zeros([2, 1]))
        for _ in range(30):
            train_on_tape(lambda: mse(tf.matmul(X, w), Y, w), [w], 1)
            w.assign(tf.clip_by_value(w, -bound, bound))

    result = check_programs(old, new)
    assert result.updates == {"legacy": 30, "eager": 30}
    assert result.verdict == ("equivalent" if bound == 1 else "different")


def test_gradients_worked_out_by_hand():
    def old():
        w = v1.Variable(tf.random.normal([2, 1]))
        step = v1.assign(w, w - 0.1 / 32 * tf.matmul(X.T, X @ w - Y))
        with v1.Session() as sess:
            sess.run(w.initializer)
            for _ in range(20):
                sess.run(step)

    def new(rate=0.1):
        w = tf.Variable(tf.random.normal([2, 1]))
        for _ in range(20):
            w.assign(w - rate / 32 * tf.matmul(X.T, X @ w - Y))

    assert check_programs(old, new).verdict == "equivalent"
    assert check_programs(old, lambda: new(0.11)).first_difference == 1


def test_a_raw_operation_on_a_variable_is_seen():
    def old():
        w = v1.Variable(tf.zeros([2, 1]))
        train_in_session(mse(X @ w, Y, w))

    def new():
        w = tf.Variable(tf.zeros([2, 1]))
        train_on_tape(lambda: mse(X @ w, Y, w), [w])
        tf.raw_ops.AssignSubVariableOp(resource=w.handle, value=tf.ones([2, 1]))

    result = check_programs(old, new)
    assert (result.verdict, result.causes[0].kind) == ("different", "assignment")


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(("late_rate", "departure"), [(0.05, None), (0.04, 13)])
def test_a_whole_loop_in_one_function_that_makes_its_own_variables(xla, late_rate, departure):
    def new():
        made = []

        @tf.function(jit_compile=xla)
        def train():
            if not made:
                made.extend([tf.Variable(tf.zeros([2, 1])), tf.Variable(tf.zeros([1]))])
            for update in tf.range(30):
                with tf.GradientTape() as tape:
                    loss = mse(X @ made[0] + made[1], Y, None)
                for variable, gradient in zip(made, tape.gradient(loss, made)):
                    variable.assign_sub(tf.where(update < 12, 0.05, late_rate) * gradient)

        train()

    result = check_programs(legacy(start=tf.zeros), new)
    assert result.first_difference == departure
    assert result.verdict == ("different" if departure else "equivalent")


def test_a_v1_optimizer_used_eagerly():
    new = rewrite(optimizer=lambda: v1.train.MomentumOptimizer(0.01, 0.9), batch=in_eights)
    old = legacy(optimizer=lambda: v1.train.MomentumOptimizer(0.01, 0.9), batch=in_eights)
    assert check_programs(old, new).verdict == "equivalent"


def test_updates_before_inside_and_after_a_loop_arrive_in_order():
    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable(tf.zeros([1]))
        optimizer = keras.optimizers.SGD(0.001)

        def update():
            with tf.GradientTape() as tape:
                loss = mse(X @ w + b, Y, w)
            optimizer.apply(tape.gradient(loss, [w, b]), [w, b])

        @tf.function
        def five_updates():
            update()
            for _ in tf.range(3):
                update()
            update()

        for _ in range(200):
            five_updates()

    result = check_programs(legacy(1000, descent(0.001), start=tf.zeros), new)
    assert result.verdict == "equivalent"
    assert not any("lockstep" in note for note in result.notes)


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function])
def test_an_optimizer_that_accumulates_makes_one_update_of_several_calls(wrap):
    def accumulating():
        return keras.optimizers.SGD(0.05, gradient_accumulation_steps=4)

    result = check_programs(legacy(10), rewrite(40, accumulating, batch=in_eights, wrap=wrap))
    assert (result.verdict, result.updates["eager"]) == ("equivalent", 10)


def test_plain_assignments_from_a_traced_gradient_are_separate_updates():
    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable([0.0])
        gradients = tf.function(lambda: tf.gradients(mse(X @ w + b, Y, w), [w, b]))
        for _ in range(30):
            for variable, gradient in zip([w, b], gradients()):
                variable.assign(variable - 0.05 * gradient)

    assert check_programs(legacy(start=tf.zeros), new).verdict == "equivalent"


def test_a_model_with_a_watched_step_can_be_exported():
    class Line(tf.Module):
        def __init__(self):
            self.weights = [tf.Variable(tf.zeros([2, 1])), tf.Variable([0.0])]

        @tf.function
        def step(self):
            w, b = self.weights
            train_on_tape(lambda: mse(X @ w + b, Y, w), [w, b], 1)

    def new():
        line = Line()
        for _ in range(30):
            line.step()
        tf.saved_model.save(line, "export")

    assert check_programs(legacy(start=tf.zeros), new).verdict == "equivalent"


def test_many_updates_in_one_compiled_function():
    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable([0.0])
        tf.function(train_on_tape, jit_compile=True)(lambda: mse(X @ w + b, Y, w), [w, b], 30)

    assert check_programs(legacy(start=tf.zeros), new).verdict == "equivalent"


def test_a_branch_inside_a_function_that_a_traced_step_calls():
    def new():
        w, calls = tf.Variable(tf.ones([2, 1])), tf.Variable(0.0, trainable=False)

        def counted(output):
            calls.assign_add(1.0)
            return tf.tanh(output)

        @tf.function
        def model(switch):
            return tf.cond(switch, lambda: counted(X @ w), lambda: X @ w)

        @tf.function
        def step(switch):
            with tf.GradientTape() as tape:
                loss = mse(model(switch), Y, w)
            w.assign_sub(0.05 * tape.gradient(loss, w))

        for _ in range(20):
            step(tf.constant(True))

    def old():
        w = v1.Variable(tf.ones([2, 1]))
        train_in_session(mse(tf.tanh(X @ w), Y, w))

    assert check_programs(old, new).verdict == "equivalent"
