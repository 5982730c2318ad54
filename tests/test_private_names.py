"""Fails when a release of TensorFlow or Keras moves something that the agent needs."""

import keras
import pytest
import tensorflow as tf

from compare.agent import private

v1 = tf.compat.v1


@pytest.mark.parametrize("name", sorted(set(private.HOOKS) - {"tf1_layer"}))
def test_hooks_are_where_they_were(name):
    assert callable(getattr(*private.hook(name)))


def test_what_tells_the_context():
    with tf.GradientTape() as tape:
        assert private.is_recording()
        read, load = private.accessors(
            getattr(*private.hook("eager_execute")), tf.Variable([1.0]).handle, tf.float32, [1]
        )
        load([3.0])
        assert read().tolist() == [3.0]
    assert not tape.watched_variables()
    with tf.Graph().as_default():
        assert private.in_v1_graph()
    assert not (private.in_v1_graph() or private.is_saving() or private.is_recording())


@pytest.mark.parametrize("name", ["Adam", "RMSprop", "Adagrad"])
def test_an_adaptive_optimizers_squared_gradients_are_found(name):
    variable, optimizer = tf.Variable([1.0, 1.0]), getattr(keras.optimizers, name)()
    optimizer.apply([tf.constant([100.0, 300.0])], [variable])
    small, large = private.squared_gradient(optimizer, variable).numpy()
    assert large / small == pytest.approx(9, rel=1e-3)


def test_a_prepared_call_returns_values_that_stay_put():
    with tf.Graph().as_default(), v1.Session() as sess:
        counter = v1.Variable([1.0], use_resource=False)
        sess.run(counter.initializer)
        make = getattr(*private.hook("keras_callable"))
        add = private.session_callable(make, sess, [], [v1.assign_add(counter, [1.0])], True)
        assert [add()[0].tolist() for _ in range(2)] == [[2.0], [3.0]]
        first = add()[0]
        add()
        assert first.tolist() == [4.0]
    assert private.is_closed(sess)
