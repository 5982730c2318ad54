"""Finding which variable is which."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import train_in_session, train_on_tape, v1

from compare import InputError, check_programs

rng = np.random.RandomState(0)
X = rng.normal(size=(40, 7)).astype(np.float32)
Y = (X @ rng.normal(size=(7, 1)) + 1).astype(np.float32)
ORDER = [4, 0, 6, 2, 5, 1, 3]


def mse(prediction):
    return tf.reduce_mean(tf.square(prediction - Y))


def seven_scalars():
    weights = [v1.Variable(tf.random.normal([]), name=f"w{i}") for i in range(7)]
    bias = v1.Variable(tf.random.normal([]), name="b")
    train_in_session(mse(sum(w * X[:, i : i + 1] for i, w in enumerate(weights)) + bias))


def packed(rate=0.05, targets=Y):
    """The bias first, and the columns in another order."""
    theta = tf.Variable(tf.random.normal([8, 1]), name="theta")
    design = np.hstack([np.ones((40, 1), np.float32), X[:, ORDER]])
    train_on_tape(lambda: tf.reduce_mean(tf.square(design @ theta - targets)), [theta], rate=rate)


def test_scalars_against_one_vector_in_any_order():
    result = check_programs(seven_scalars, packed)
    assert result.verdict == "equivalent"
    assert result.pairing == [{"legacy": "b+w4+w0+w6+w2+w5+w1+w3", "eager": "theta"}]
    assert result.coefficients["eager"] == pytest.approx(result.coefficients["legacy"], abs=1e-5)


def test_a_mistake_is_named_through_a_hard_pairing():
    result = check_programs(seven_scalars, lambda: packed(rate=0.06))
    assert (result.verdict, result.first_difference) == ("different", 1)
    assert [cause.kind for cause in result.causes] == ["learning-rate"]


def test_map_settles_the_pairing_and_is_obeyed():
    right = {"b+w4+w0+w6+w2+w5+w1+w3": "theta"}
    wrong = {"w4+b+w0+w6+w2+w5+w1+w3": "theta"}
    assert check_programs(seven_scalars, packed, mapping=right).verdict == "equivalent"
    assert check_programs(seven_scalars, packed, mapping=wrong).verdict == "different"


@pytest.mark.parametrize(
    ("mapping", "words"),
    [({"w9": "theta"}, "no variable w9. It has: w0"), ({"w0": "theta"}, "pairs 1 values with 8")],
)
def test_a_bad_map_is_named(mapping, words):
    with pytest.raises(InputError, match=words):
        check_programs(seven_scalars, packed, mapping=mapping)


def test_a_guess_is_not_called_different():
    """From equal values these factors all have one gradient, so no probe can tell them apart."""
    powers = [1, 2, 3, 4]

    def model(factors, mean):
        return mse(mean * X[:, :1]) + sum(p * (f - mean) ** 2 for p, f in zip(powers, factors))

    def old():
        made = [v1.Variable(tf.random.normal([]), name=name) for name in "abcd"]
        train_in_session(model(made, tf.add_n(made) / 4))

    def new():
        made = [tf.Variable(tf.random.normal([]), name=name) for name in "pqrs"]
        train_on_tape(lambda: model(made[::-1], tf.add_n(made) / 4), made)

    result = check_programs(old, new)
    assert (result.verdict, result.first_difference) == ("undecided", None)
    assert "--map" in result.summary
    assert check_programs(old, new, mapping=dict(zip("abcd", "srqp"))).verdict == "equivalent"


def deep(weights, biases):
    hidden = X
    for weight, bias in zip(weights, biases):
        hidden = tf.tanh(hidden @ weight + bias)
    return mse(tf.reduce_sum(hidden, 1, keepdims=True))


@pytest.mark.parametrize("rate", [0.05, 0.055])
def test_square_layers_swapped_and_transposed(rate):
    def old():
        weights = [v1.Variable(tf.random.normal([7, 7], stddev=0.3)) for _ in range(4)]
        train_in_session(deep(weights, [v1.Variable(tf.zeros([7])) for _ in range(4)]))

    def new():
        biases = [tf.Variable(tf.zeros([7])) for _ in range(4)]
        weights = [tf.Variable(tf.random.normal([7, 7], stddev=0.3)) for _ in range(4)]

        def loss():
            turned = [tf.transpose(weights[i]) for i in (2, 0, 3, 1)]
            return deep(turned, biases[::-1])

        train_on_tape(loss, weights + biases, rate=rate)

    result = check_programs(old, new)
    assert result.verdict == ("equivalent" if rate == 0.05 else "different")
    assert [cause.kind for cause in result.causes] == ["learning-rate"] * (rate != 0.05)


def test_trainable_state_is_not_taken_for_a_weight():
    def old():
        w, b = v1.Variable(tf.random.normal([7, 1])), v1.Variable(tf.random.normal([]))
        train_in_session(mse(X @ w + b), optimizer=v1.train.MomentumOptimizer(0.02, 0.5))

    def new():
        rate = tf.Variable(0.02)
        velocities = [tf.Variable(tf.zeros([7, 1])), tf.Variable(0.0)]
        weights = [tf.Variable(tf.random.normal([7, 1])), tf.Variable(tf.random.normal([]))]
        for _ in range(20):
            with tf.GradientTape() as tape:
                loss = mse(X @ weights[0] + weights[1])
            for weight, velocity, gradient in zip(
                weights, velocities, tape.gradient(loss, weights)
            ):
                velocity.assign(0.5 * velocity + gradient)
                weight.assign_sub(rate * velocity)

    assert check_programs(old, new).verdict == "equivalent"


def test_a_frozen_random_layer_gets_its_start_too():
    def old():
        features = v1.Variable(tf.random.normal([7, 5]), trainable=False)
        train_in_session(mse(tf.tanh(X @ features) @ v1.Variable(tf.zeros([5, 1]))))

    def new():
        normal = keras.initializers.RandomNormal(stddev=1)
        features = keras.layers.Dense(5, "tanh", False, normal, trainable=False)
        w = tf.Variable(tf.zeros([5, 1]))
        train_on_tape(lambda: mse(features(X) @ w), [w])

    assert check_programs(old, new).verdict == "equivalent"


def test_a_bias_of_one_value_is_paired_before_it_trains():
    def made():
        return [tf.Variable(tf.random.normal(shape)) for shape in ([7, 1], [1], [1, 1], [1])]

    def loss(w, b, u, c):
        return mse(tf.tanh(X @ w + b) @ u + c)

    def old():
        weights = made()
        descent = v1.train.GradientDescentOptimizer(0.05)
        steps = [descent.minimize(loss(*weights), var_list=weights[i : i + 2]) for i in (2, 0)]
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for step in 3 * steps:
                sess.run(step)

    def new():
        weights = made()
        for first in 3 * [2, 0]:
            train_on_tape(lambda: loss(*weights), weights[first : first + 2], 1)

    assert check_programs(old, new).verdict == "equivalent"


def test_a_sparse_input():
    def loss(w):
        return mse(tf.sparse.sparse_dense_matmul(tf.sparse.from_dense(X), w))

    def new():
        w = tf.Variable(tf.ones([7, 1]))
        train_on_tape(lambda: loss(w), [w])

    result = check_programs(lambda: train_in_session(loss(v1.Variable(tf.ones([7, 1])))), new)
    assert result.verdict == "equivalent"


def test_a_polynomial_that_is_trained_one_number_at_a_time():
    def loss(coefficients, x):
        terms = (w * x**power for power, w in enumerate(coefficients[1:], 1))
        return tf.reduce_sum((sum(terms, coefficients[0]) - 1) ** 2)

    def old():
        x, made = v1.placeholder(tf.float32), [v1.Variable(tf.random.normal([1])) for _ in range(6)]
        train_in_session(loss(made, x), {x: 0.7}, 5)

    def new():
        made = [tf.Variable(tf.random.normal([1])) for _ in range(6)]
        train_on_tape(lambda: loss(made, tf.constant(0.7)), made, 5)

    assert check_programs(old, new).verdict == "equivalent"
