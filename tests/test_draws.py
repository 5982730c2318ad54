"""Both sides get the same random numbers, whichever library draws them."""

import random

import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from pairs import X, Y, legacy, mse, rewrite, train_in_session, train_on_tape, v1
from scripts import TF1_PYTHON, needs_tf1, write_pair

from compare import check_programs

WRAPS = pytest.mark.parametrize("wrap", [lambda step: step, tf.function], ids=["eager", "traced"])


def noisy(change):
    return lambda prediction, y, w: mse(change(prediction), y, w)


def dropout(rate):
    return noisy(lambda p: tf.nn.dropout(p, rate))


def by_hand(p):
    return p * tf.cast(tf.random.uniform(tf.shape(p)) < 0.75, p.dtype) / 0.75


def twice(p):
    return tf.nn.dropout(p, 0.25) + 0.5 * tf.nn.dropout(p * p, 0.5)


def twice_in_another_order(p):
    return 0.5 * tf.nn.dropout(p * p, 0.5) + tf.nn.dropout(p, 0.25)


def gaussian(spread):
    return noisy(lambda p: p + tf.random.normal(tf.shape(p), stddev=spread))


def sampled(p):
    chosen = tf.random.categorical(tf.concat([p, -p], 1), 1)
    return p * tf.cast(chosen + tf.random.uniform([32, 1], 1, 4, tf.int64), p.dtype)


@WRAPS
@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (dropout(0.25), dropout(0.25), "equivalent"),
        (dropout(0.25), noisy(by_hand), "equivalent"),
        (dropout(0.25), dropout(0.75), "different"),
        (dropout(0.25), mse, "different"),
        (mse, dropout(0.25), "different"),
        (noisy(twice), noisy(twice_in_another_order), "equivalent"),
        (gaussian(0.1), gaussian(0.1), "equivalent"),
        (gaussian(0.1), gaussian(0.11), "different"),
        (noisy(sampled), noisy(sampled), "equivalent"),
    ],
)
def test_tensorflows_draws(old, new, verdict, wrap):
    assert check_programs(legacy(8, loss=old), rewrite(8, loss=new, wrap=wrap)).verdict == verdict


def test_keras_layers_and_seeds_that_cannot_carry():
    def old():
        v1.set_random_seed(1)
        legacy(8, loss=dropout(0.25))()

    def new():
        tf.random.set_seed(2)
        layer = keras.layers.Dropout(0.25, seed=3)
        rewrite(8, loss=noisy(lambda p: layer(p, training=True)), wrap=tf.function)()

    assert check_programs(old, new).verdict == "equivalent"


def test_a_draw_that_a_program_repeats_stays_repeated():
    same_mask = noisy(lambda p: keras.random.dropout(p, 0.25, seed=1))
    result = check_programs(legacy(8, loss=dropout(0.25)), rewrite(8, loss=same_mask))
    assert (result.verdict, result.first_difference) == ("different", 2)


@pytest.mark.parametrize("seed", [None, 4])
def test_numpy_noise_meets_tensorflows(seed):
    def batch(update):
        if seed and not update:
            np.random.seed(seed)
        return X, Y - np.random.normal(0, 0.1, Y.shape).astype(np.float32)

    result = check_programs(legacy(8, batch=batch), rewrite(8, loss=gaussian(0.1)))
    assert result.verdict == "equivalent"


def test_masks_drawn_in_a_loop_meet_one_mask_for_all_steps():
    def in_a_loop(p):
        steps = tf.stack([p, 2 * p, 3 * p])
        return tf.reduce_sum(tf.map_fn(lambda step: tf.nn.dropout(step, 0.5), steps), 0)

    def at_once(p):
        return tf.reduce_sum(tf.nn.dropout(tf.stack([p, 2 * p, 3 * p], 1), 0.5), 1)

    def old():
        v1.disable_control_flow_v2()
        legacy(
            6, loss=noisy(in_a_loop), optimizer=lambda: v1.train.GradientDescentOptimizer(0.001)
        )()

    new = rewrite(6, lambda: keras.optimizers.SGD(0.001), noisy(at_once))
    assert check_programs(old, new).verdict == "equivalent"


def test_what_cannot_be_shared_is_named_and_hides_no_other_rate():
    gamma = noisy(lambda p: p * tf.random.gamma(tf.shape(p), 2.0))
    result = check_programs(legacy(5, loss=gamma), rewrite(5, loss=gamma))
    assert (result.verdict, "random_gamma" in result.summary) == ("undecided", True)
    faster = rewrite(5, lambda: keras.optimizers.SGD(0.06), gamma)
    assert check_programs(legacy(5, loss=gamma), faster).causes[0].kind == "learning-rate"


def epochs(order):
    """Batches of eight, in the order that `order(last)` gives for each epoch."""
    state = {}

    def batch(update):
        if not update % 4:
            state["order"] = order(state["order"] if update else np.arange(32))
        rows = state["order"][update % 4 * 8 :][:8]
        return X[rows], Y[rows]

    return batch


def afresh(last):
    return np.random.permutation(32)


def in_place(last):
    np.random.shuffle(last)
    return last


def with_a_seed(last):
    if (last == np.arange(32)).all():
        np.random.seed(7)
    return np.random.permutation(32)


def dataset(buffer=32, **options):
    return tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(buffer, **options).batch(8)


def from_dataset(peeks=False, **options):
    def program():
        w, b = tf.Variable(tf.random.normal([2, 1])), tf.Variable(tf.random.normal([1]))
        data = dataset(**options).prefetch(2)
        assert len(data) == 4
        if peeks:
            next(iter(data))
        for _ in range(3):
            for x, y in data:
                train_on_tape(lambda x=x, y=y: mse(x @ w + b, y, w), [w, b], 1)

    return program


def from_iterator(**options):
    def program():
        x, y = v1.data.make_one_shot_iterator(dataset(**options).repeat()).get_next()
        w, b = v1.Variable(tf.random.normal([2, 1])), v1.Variable(tf.random.normal([1]))
        train_in_session(mse(x @ w + b, y, w), updates=12)

    return program


@pytest.mark.parametrize(
    ("old", "new", "first"),
    [
        (legacy(12, batch=epochs(afresh)), from_dataset(), None),
        (legacy(12, batch=epochs(afresh)), from_dataset(peeks=True), None),
        (legacy(12, batch=epochs(in_place)), from_dataset(), None),
        (legacy(12, batch=epochs(with_a_seed)), from_dataset(), None),
        (legacy(12, batch=epochs(in_place)), rewrite(12, batch=epochs(afresh)), None),
        (from_iterator(), rewrite(12, batch=epochs(in_place)), None),
        (from_iterator(), rewrite(12, batch=epochs(with_a_seed)), None),
        (from_iterator(buffer=10), from_dataset(buffer=10), None),
        (from_iterator(buffer=32), from_dataset(buffer=1000), None),
        (from_iterator(buffer=10), from_dataset(buffer=11), 1),
        (from_iterator(), from_dataset(reshuffle_each_iteration=False), 5),
    ],
)
def test_shuffles(old, new, first):
    result = check_programs(old, new)
    assert (result.verdict, result.first_difference) == (
        "different" if first else "equivalent",
        first,
    )


def picked(draw):
    def batch(update):
        rows = draw()
        return X[rows], Y[rows]

    return batch


def without_replacement():
    return np.random.choice(32, 8, replace=False)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.permutation(32)[:8],
        lambda: np.random.default_rng().choice(32, 8, replace=False),
        lambda: random.sample(range(32), 8),
        lambda: tf.random.shuffle(tf.range(32))[:8].numpy(),
    ],
)
def test_one_sample_in_any_spelling(draw):
    old = legacy(6, batch=picked(without_replacement))
    assert check_programs(old, rewrite(6, batch=picked(draw))).verdict == "equivalent"


@pytest.mark.parametrize(
    "start",
    [
        lambda shape: np.float32(np.sqrt(2 / 3) * np.random.randn(*shape)),
        lambda shape: np.float32(scipy.stats.truncnorm.rvs(-2, 2, size=shape)),
    ],
)
def test_a_start_drawn_on_one_side_does_not_shift_the_batches(start):
    batch = picked(without_replacement)
    result = check_programs(legacy(6, batch=batch), rewrite(6, batch=batch, start=start))
    assert result.verdict == "equivalent"


def test_seeds_stay_in_force_and_replacement_is_a_difference():
    def seeded(seed):
        def batch(update):
            if not update:
                np.random.seed(seed)
            return picked(without_replacement)(update)

        return batch

    with_replacement = picked(lambda: np.random.choice(32, 8))
    for old, new in [(seeded(1), seeded(2)), (picked(without_replacement), with_replacement)]:
        assert check_programs(legacy(6, batch=old), rewrite(6, batch=new)).verdict == "different"
    assert (
        check_programs(legacy(6, batch=seeded(1)), rewrite(6, batch=seeded(1))).verdict
        == "equivalent"
    )


def test_a_seeded_generator_gives_what_it_gives_unwatched():
    def draws():
        found = []
        for rng in (np.random.RandomState(1), np.random.default_rng(1)):
            rows = [[1, 2], [3, 4], [5, 6]]
            rng.shuffle(rows)
            found += [rng.normal(1, 2, 3), rng.uniform(-1, 3, (2, 2)), rng.permutation(5), rows]
            found += [rng.choice(9, 3, replace=False), rng.standard_normal(2), rng.random(2)]
        return [np.asarray(each).tolist() for each in found]

    watched = []
    check_programs(legacy(1), lambda: (watched.append(draws()), rewrite(1)()))
    assert watched[0] == draws()


@pytest.mark.parametrize("unique", [False, True])
def test_candidates_follow_tensorflows_distribution(unique):
    def sample():
        made = [
            tf.random.log_uniform_candidate_sampler([[3]], 1, 4, unique, 12) for _ in range(400)
        ]
        counts = np.bincount(np.concatenate([each[0] for each in made]), minlength=12) / 400
        return counts, np.mean([each[1] for each in made])

    watched = []
    check_programs(legacy(1), lambda: (watched.append(sample()), rewrite(1)()))
    tf.random.set_seed(0)
    counts, expected = sample()
    tf.random.set_seed(None)
    assert watched[0][0] == pytest.approx(counts, abs=0.15)
    assert watched[0][1] == pytest.approx(expected, rel=0.05)


def from_queue():
    rows = v1.train.slice_input_producer([X, Y], num_epochs=3, shuffle=False)
    x, y = v1.train.shuffle_batch(rows, 8, capacity=20, min_after_dequeue=10, num_threads=2)
    w = v1.Variable(tf.zeros([2, 1]))
    train = v1.train.GradientDescentOptimizer(0.05).minimize(mse(x @ w, y, w))
    with v1.train.MonitoredSession() as sess:
        while not sess.should_stop():
            sess.run(train)


@pytest.mark.parametrize(("buffer", "alike"), [(9, False), (10, True), (20, True), (21, False)])
def test_a_shuffling_queue_meets_any_buffer_that_it_could_have(buffer, alike):
    def new():
        w = tf.Variable(tf.zeros([2, 1]))
        for x, y in tf.data.Dataset.from_tensor_slices((X, Y)).repeat(3).shuffle(buffer).batch(8):
            train_on_tape(lambda x=x, y=y: mse(x @ w, y, w), [w], 1)

    result = check_programs(from_queue, new)
    assert [cause.kind for cause in result.causes] == ["randomness"] * (not alike)
    assert result.updates == {"legacy": 12, "eager": 12}


def test_a_loop_that_draws_beside_a_fed_switch_still_trains():
    def old():
        v1.disable_control_flow_v2()
        w, switch = v1.Variable(tf.ones([2, 1])), v1.placeholder(tf.bool, [])
        steps = tf.map_fn(lambda step: tf.nn.dropout(step, 0.5), tf.stack([X @ w, 2 * X @ w]))
        total = tf.reduce_sum(steps, 0)
        train_in_session(mse(tf.cond(switch, lambda: total, lambda: -total), Y, w), {switch: True})

    def new():
        w = tf.Variable(tf.ones([2, 1]))
        train_on_tape(lambda: mse(sum(tf.nn.dropout(n * X @ w, 0.5) for n in (1, 2)), Y, w), [w])

    assert check_programs(old, new).verdict == "equivalent"


def test_a_layer_that_is_built_after_a_draw_in_a_traced_step():
    def old():
        w = v1.get_variable("w", [2, 1])
        train_in_session(mse(tf.nn.dropout(X, 0.25) @ w, Y, w), updates=5)

    def new():
        drop, dense = keras.layers.Dropout(0.25), keras.layers.Dense(1, use_bias=False)

        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                loss = mse(dense(drop(x, training=True)), Y, None)
            dense.kernel.assign_sub(0.05 * tape.gradient(loss, dense.kernel))

        for _ in range(5):
            step(X)

    assert check_programs(old, new).verdict == "equivalent"


@needs_tf1
@pytest.mark.parametrize(("order", "verdict"), [("list", "equivalent"), ("sorted", "different")])
def test_a_set_of_strings_has_one_order_on_both_pythons(order, verdict, tmp_path):
    before = "y += [{}(set('tensorflow')).index(letter) for letter in 'flow']"
    pair = write_pair(tmp_path, {"before": before.format("list")}, {"before": before.format(order)})
    assert check_programs(*pair, legacy_python=TF1_PYTHON).verdict == verdict


def in_a_tf1_loop(step):
    def loss(prediction, y, w):
        v1.disable_control_flow_v2()
        return mse(tf.reduce_sum(tf.map_fn(step, tf.stack([prediction] * 3)), 0), y, w)

    return loss


def unrolled(step):
    return noisy(lambda p: sum(step(p) for _ in range(3)))


def two_layers(step):
    return tf.nn.dropout(tf.tanh(tf.nn.dropout(step, 0.5)), 0.25)


def after_unused_masks(p):
    for _ in range(3):
        tf.nn.dropout(p, 0.5)
    return sum(tf.nn.dropout(tf.tanh(p), 0.5) for _ in range(3))


LAYER_BY_LAYER = noisy(lambda p: tf.reduce_sum(two_layers(tf.stack([p] * 3, 1)), 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (in_a_tf1_loop(two_layers), unrolled(two_layers)),
        (in_a_tf1_loop(two_layers), LAYER_BY_LAYER),
        (unrolled(two_layers), LAYER_BY_LAYER),
        (in_a_tf1_loop(lambda p: tf.nn.dropout(tf.tanh(p), 0.5)), noisy(after_unused_masks)),
    ],
)
def test_masks_of_stacked_cells_in_either_order(old, new):
    assert check_programs(legacy(4, loss=old), rewrite(4, loss=new)).verdict == "equivalent"


@WRAPS
def test_a_keras_cell_that_draws_at_each_step(wrap):
    sequences = np.stack([X, -X, 2 * X], 1)

    def old():
        v1.disable_control_flow_v2()
        w = v1.Variable(tf.ones([2, 1]))
        outputs = tf.map_fn(lambda x: tf.nn.dropout(x @ w, 0.5), sequences.swapaxes(0, 1))
        train_in_session(mse(tf.reduce_sum(outputs, 0), Y, w), updates=4)

    def new():
        w = tf.Variable(tf.ones([2, 1]))

        class Cell(keras.layers.Layer):
            state_size = 1

            def call(self, x, states):
                return tf.nn.dropout(x @ w, 0.5), states

        layer = keras.layers.RNN(Cell(), return_sequences=True)
        layer.build(sequences.shape)

        @wrap
        def step():
            with tf.GradientTape() as tape:
                loss = mse(tf.reduce_sum(layer(sequences), 1), Y, w)
            w.assign_sub(0.05 * tape.gradient(loss, w))

        for _ in range(4):
            step()

    assert check_programs(old, new).verdict == "equivalent"
