"""Fails when a release of TensorFlow or Keras moves something that the recorder needs."""

import pytest
import tensorflow as tf

from compare.agent import private

v1 = tf.compat.v1


@pytest.mark.parametrize("name", private.HOOKS)
def test_hooks_are_where_they_were(name):
    assert callable(getattr(*private.hook(name)))


def test_what_writes_variables_and_files():
    made = [tf.Variable(0.0)]
    tf.function(lambda: made.append(tf.Variable(0.0)) if len(made) == 1 else None)()
    for variable, kind in zip(made, private.variable_classes(), strict=True):
        assert isinstance(variable, kind) and hasattr(kind, private.SLICE_ASSIGN)
    assert all(callable(getattr(*writer)) for writer in private.file_writers())
    assert callable(private.op_callbacks().add_op_callback)


def test_what_tells_the_context():
    seen = {}

    @tf.function(jit_compile=True)
    def compiled():
        seen["xla"] = private.in_xla()
        return private.xla_update_slice(tf.zeros([3]), tf.ones([1]), tf.constant([1]))

    assert compiled().numpy().tolist() == [0, 1, 0]
    with tf.GradientTape() as tape, private.off_tape():
        tf.Variable(1.0).read_value()
    assert not tape.watched_variables()
    with tf.Graph().as_default():
        seen["graph"] = private.in_v1_graph()
    assert seen == {"xla": True, "graph": True}
    assert not (private.in_xla() or private.in_v1_graph() or private.is_saving())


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
