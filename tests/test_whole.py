"""All that "equivalent" covers beside the updates: starts, state, assignments and evaluations."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import X, Y, legacy, mse, rewrite, train_in_session, train_on_tape, v1

from compare import InputError, check_programs


def normal(mean=0.0, spread=1.0):
    return lambda shape: tf.random.normal(shape, mean, spread)


def numpy_normal(spread):
    return lambda shape: np.float32(spread * np.random.randn(*shape))


def filled(value):
    return lambda shape: tf.fill(shape, value)


def seeded(shape):
    return np.float32(np.random.RandomState(5).normal(0, 0.8, shape))


@pytest.mark.parametrize(
    ("old", "new", "alike"),
    [
        (normal(), normal(spread=1.9), True),
        (normal(), normal(spread=2.1), False),
        (normal(), normal(mean=1.0), False),
        (normal(), lambda shape: tf.random.uniform(shape, -1.5, 1.5), True),
        (normal(), tf.zeros, False),
        (filled(0.3), normal(0.3, 0.01), False),
        (filled(0.3), filled(0.3001), False),
        (filled(0.3), lambda shape: np.full(shape, 0.3, np.float32), True),
        (normal(), numpy_normal(0.7), True),
        (normal(), numpy_normal(0.3), False),
        (numpy_normal(0.1), normal(spread=0.15), True),
        (numpy_normal(0.1), numpy_normal(1.0), False),
        (seeded, normal(), True),
        (normal(), lambda shape: np.full(shape, 0.5377, np.float32), False),
    ],
)
def test_small_starts_are_judged_by_how_they_are_drawn(old, new, alike):
    result = check_programs(legacy(5, start=old), rewrite(5, start=new))
    if alike:
        assert result.verdict == "equivalent"
    else:
        assert (result.verdict, result.first_difference) == ("different", 0)
        assert [cause.kind for cause in result.causes] == ["start"]
        assert "From the same start, all 5 updates agree" in result.summary
        assert result.coefficients["eager"] is None


def test_updates_that_differ_come_before_the_start():
    new = rewrite(start=tf.zeros, optimizer=lambda: keras.optimizers.SGD(0.06))
    result = check_programs(legacy(), new)
    assert result.first_difference == 1
    assert [cause.kind for cause in result.causes] == ["learning-rate", "start"]


def test_one_draw_used_twice_is_another_start():
    def old():
        first, second = (v1.Variable(tf.random.normal([2, 2])) for _ in range(2))
        train = v1.train.GradientDescentOptimizer(0.01).minimize(mse(X @ first @ second, Y, None))
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            sess.run(train)

    def new():
        initializer = keras.initializers.RandomNormal(stddev=1)
        made = [tf.Variable(initializer((2, 2))) for _ in range(2)]
        train_on_tape(lambda: mse(X @ made[0] @ made[1], Y, None), made, 1, 0.01)

    (cause,) = check_programs(old, new).causes
    assert (cause.kind, "very same draw" in cause.detail) == ("start", True)


def old_model(decay=None, each=None, finally_=None):
    """A line with an optional weight average. The hooks get the session and its pieces."""

    def program():
        x = v1.placeholder(tf.float32, [None, 2])
        w, b = v1.Variable(tf.random.normal([2, 1])), v1.Variable([0.0])
        train = v1.train.GradientDescentOptimizer(0.05).minimize(mse(x @ w + b, Y, w))
        read = {"w": w, "b": b}
        if decay:
            average = v1.train.ExponentialMovingAverage(decay)
            with tf.control_dependencies([train]):
                train = average.apply([w, b])
            read = {name: average.average(variable) for name, variable in read.items()}
        output = x @ read["w"] + read["b"]
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for update in range(1, 13):
                sess.run(train, {x: X})
                if each:
                    each(update, sess, w)
            if finally_:
                finally_(sess, x, output)

    return program


def new_model(decay=None, each=None, finally_=None):
    def program():
        w, b = tf.Variable(tf.random.normal([2, 1])), tf.Variable([0.0])
        read = [tf.Variable(v, trainable=False) for v in (w, b)] if decay else [w, b]
        for update in range(1, 13):
            train_on_tape(lambda: mse(X @ w + b, Y, w), [w, b], 1)
            for average, variable in zip(read, (w, b)) if decay else ():
                average.assign_sub((1 - decay) * (average - variable))
            if each:
                each(update, w)
        if finally_:
            finally_(lambda x: x @ read[0] + read[1])

    return program


def test_a_weight_average_is_state():
    same = check_programs(old_model(0.9), new_model(0.9))
    assert (same.verdict, len(same.checked["state"])) == ("equivalent", 2)
    other = check_programs(old_model(0.9), new_model(0.91))
    assert (other.first_difference, other.causes[0].kind) == (1, "state")


def predicts(sess, x, output):
    sess.run(output, {x: X[:20]})


def test_state_on_one_side_counts_only_if_it_is_evaluated():
    unused = check_programs(old_model(0.9), new_model())
    assert unused.verdict == "equivalent"
    assert "only the legacy program keeps" in unused.checked["left_out"][0]
    used = check_programs(old_model(0.9, finally_=predicts), new_model())
    assert (used.verdict, used.causes[0].kind) == ("different", "state")


def test_a_figure_kept_with_the_model_is_state():
    def old():
        w, limit = v1.Variable([[1.0], [1.0]]), v1.Variable(0.0, trainable=False, name="limit")
        loss = mse(X @ w, Y, w)
        train = v1.train.GradientDescentOptimizer(0.05).minimize(loss)
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            sess.run(train)
            limit.load(2 * sess.run(loss), sess)

    def new(factor):
        w, limit = tf.Variable([[1.0], [1.0]]), tf.Variable(0.0, trainable=False, name="limit")
        train_on_tape(lambda: mse(X @ w, Y, w), [w], 1)
        limit.assign(factor * float(mse(X @ w, Y, w)))

    assert check_programs(old, lambda: new(2)).verdict == "equivalent"
    assert check_programs(old, lambda: new(3)).causes[0].kind == "state"


@pytest.mark.parametrize(("when", "factor", "first"), [(5, 0.5, None), (5, 0.501, 5), (12, 0.5, 5)])
def test_an_assignment_is_compared_and_is_no_update(when, factor, first):
    def halve(update, sess, w):
        if update == 5:
            w.load(0.5 * sess.run(w), sess)

    def scale(update, w):
        if update == when:
            w.assign(factor * w.numpy())

    result = check_programs(old_model(each=halve), new_model(each=scale))
    assert (result.first_difference, result.runs) == (first, [12])
    assert [cause.kind for cause in result.causes] == ["assignment"] * bool(first)


def in_batches(model):
    for first in range(0, 20, 3):
        tf.function(model)(X[:20][first : first + 3])


@pytest.mark.parametrize(
    ("evaluates", "compared", "kinds"),
    [
        (lambda model: np.mean(model(X[:20])), 1, []),
        (lambda model: model(X[:20][::-1]), 1, []),
        (in_batches, 1, []),
        (lambda model: (model(X), model(X[:20]), model(X[:3])), 1, []),
        (lambda model: model(2 * X[:19]), 0, []),
        (lambda model: model(1.001 * X[:20]), 1, ["evaluation"]),
        (lambda model: in_batches(lambda x: model(x + 0.01)), 1, ["evaluation"]),
        (lambda model: model(X[1:21]), 1, ["evaluation"]),
    ],
)
def test_evaluations_on_as_many_rows_are_compared(evaluates, compared, kinds):
    result = check_programs(old_model(finally_=predicts), new_model(finally_=evaluates))
    assert [cause.kind for cause in result.causes] == kinds
    assert result.checked["evaluations"] == compared


@pytest.mark.parametrize(("axis", "verdict"), [(1, "equivalent"), (0, "different")])
def test_what_both_sides_make_of_the_outputs_is_compared(axis, verdict):
    def probabilities(sess, x, output):
        sess.run(tf.nn.softmax(tf.tile(output, [1, 2]), 1), {x: X})

    new = new_model(finally_=lambda model: tf.nn.softmax(tf.tile(model(X), [1, 2]), axis))
    assert check_programs(old_model(finally_=probabilities), new).verdict == verdict


def in_float64():
    w, b = v1.Variable(np.zeros((2, 1))), v1.Variable(np.zeros(1))
    loss = mse(X.astype(float) @ w + b, Y.astype(float), w)
    train = v1.train.GradientDescentOptimizer(0.05).minimize(loss)
    with v1.Session() as sess:
        sess.run(v1.global_variables_initializer())
        for _ in range(30):
            sess.run(train)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("start", legacy(), rewrite(start=tf.zeros)),
        ("state", old_model(0.9), new_model(0.8)),
        ("evaluation", old_model(finally_=predicts), new_model(finally_=lambda m: m(X[1:21]))),
        ("dtype", in_float64, rewrite(start=tf.zeros)),
        ("column-order", legacy(), rewrite(batch=lambda update: (X[:, ::-1].copy(), Y))),
    ],
)
def test_a_known_difference_can_be_allowed(kind, old, new):
    assert [cause.kind for cause in check_programs(old, new).causes] == [kind]
    result = check_programs(old, new, allow=kind)
    assert (result.verdict, result.checked["allowed"]) == ("equivalent", [kind])
    assert f"A difference of {kind} was allowed" in result.summary


def test_allowing_one_kind_hides_no_other():
    new = rewrite(start=tf.zeros, optimizer=lambda: keras.optimizers.SGD(0.0501))
    assert check_programs(legacy(), new, allow="start,state").causes[0].kind == "learning-rate"
    with pytest.raises(InputError, match="'loss' cannot be allowed"):
        check_programs(legacy(), new, allow=["loss"])


def test_a_model_that_is_initialized_again_meets_one_that_is_assigned_its_start():
    def old():
        w, b = v1.Variable(tf.random.normal([2, 1])), v1.Variable([0.0])
        for _ in range(2):
            train_in_session(mse(X @ w + b, Y, w), updates=5)

    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable([0.0])
        for _ in range(2):
            w.assign(tf.random.normal([2, 1]))
            b.assign([0.0])
            train_on_tape(lambda: mse(X @ w + b, Y, w), [w, b], 5)

    assert check_programs(old, new).verdict == "equivalent"


def test_weights_set_again_for_another_run_need_not_be_drawn():
    def old():
        w = v1.Variable(tf.zeros([2, 1]))
        train = v1.train.GradientDescentOptimizer(0.05).minimize(mse(X @ w, Y, w))
        with v1.Session() as sess:
            for _ in range(3):
                sess.run(w.initializer)
                for _ in range(4):
                    sess.run(train)

    def new(value):
        w = tf.Variable(tf.zeros([2, 1]))
        for run in range(3):
            w.assign(tf.fill([2, 1], value * run))
            train_on_tape(lambda: mse(X @ w, Y, w), [w], 4)

    assert check_programs(old, lambda: new(0.0)).verdict == "equivalent"
    result = check_programs(old, lambda: new(0.1))
    assert (result.first_difference, result.causes[0].kind) == (5, "start")


@pytest.mark.parametrize(("half", "verdict"), [(0.5, "equivalent"), (1.0, "different")])
def test_noise_that_an_evaluation_adds_to_the_outputs_is_compared(half, verdict):
    def samples(output, half):
        return output + tf.exp(half * output) * tf.random.normal([32, 1])

    old = old_model(finally_=lambda sess, x, output: sess.run(samples(output, 0.5), {x: X}))
    new = new_model(finally_=lambda model: samples(model(X), half))
    assert check_programs(old, new).verdict == verdict


@pytest.mark.parametrize(("row", "verdict"), [(0, "equivalent"), (1, "different")])
def test_a_forecast_made_in_one_call_meets_one_made_step_by_step(row, verdict):
    def step_by_step(sess, x, output):
        window = X[:1]
        for _ in range(5):
            window = np.hstack([window[:, 1:], sess.run(output, {x: window})])

    def at_once(model):
        @tf.function
        def forecast(window):
            outputs = []
            for _ in range(5):
                outputs.append(model(window))
                window = tf.concat([window[:, 1:], outputs[-1]], 1)
            return tf.concat(outputs, 0)

        forecast(X[row : row + 1])

    result = check_programs(old_model(finally_=step_by_step), new_model(finally_=at_once))
    assert (result.verdict, result.checked["evaluations"]) == (verdict, 1)


@pytest.mark.parametrize(("decay", "kinds"), [(0.9, []), (0.8, ["state"])])
def test_the_average_of_a_transposed_weight_is_transposed_too(decay, kinds):
    targets = np.hstack([Y, -Y, 2 * Y])

    def old():
        w = v1.Variable(tf.random.normal([2, 3]))
        step = v1.train.GradientDescentOptimizer(0.05).minimize(mse(X @ w, targets, w))
        with tf.control_dependencies([step]):
            train = v1.train.ExponentialMovingAverage(0.9).apply([w])
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for _ in range(5):
                sess.run(train)

    def new():
        w = tf.Variable(tf.random.normal([3, 2]))
        average = tf.Variable(w, trainable=False)
        for _ in range(5):
            train_on_tape(lambda: mse(X @ tf.transpose(w), targets, w), [w], 1)
            average.assign_sub((1 - decay) * (average - w))

    result = check_programs(old, new)
    assert [cause.kind for cause in result.causes] == kinds
    assert len(result.checked["state"]) == 1


def test_a_rate_that_both_sides_keep_in_a_variable():
    def old():
        w, rate = v1.Variable(tf.ones([2, 1])), v1.Variable(0.1, trainable=False, name="rate")
        train = v1.train.GradientDescentOptimizer(rate).minimize(mse(X @ w, Y, w))
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for update in range(6):
                rate.load(0.1 / (1 + update), sess)
                sess.run(train)

    def new():
        w, rate = tf.Variable(tf.ones([2, 1])), tf.Variable(0.1, trainable=False, name="rate")
        for update in range(6):
            rate.assign(0.1 / (1 + update))
            train_on_tape(lambda: mse(X @ w, Y, w), [w], 1, rate.numpy())

    assert check_programs(old, new).verdict == "equivalent"


@pytest.mark.parametrize(("scale", "verdict"), [(1, "equivalent"), (2, "different")])
def test_an_evaluation_with_a_further_output(scale, verdict):
    def with_another_head(model):
        other = tf.Variable(tf.ones([2, 3]), trainable=False)
        tf.function(lambda x: (model(x), x @ other))(scale * X[:20])

    result = check_programs(old_model(finally_=predicts), new_model(finally_=with_another_head))
    assert (result.verdict, result.checked["evaluations"]) == (verdict, 1)
