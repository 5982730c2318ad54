"""check_programs and assert_equivalent, as a test suite calls them."""

import dataclasses
import os
import random
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import X, Y, legacy, mse, rewrite, train_on_tape, v1

import compare
from compare.agent import private


def test_assert_equivalent_reads_well():
    assert compare.assert_equivalent(legacy(), rewrite()).updates["eager"] == 30
    with pytest.raises(
        AssertionError, match=r"different: .* 30 updates, then the legacy(?s:.*)Fix: "
    ):
        compare.assert_equivalent(legacy(31), rewrite())
    with pytest.raises(AssertionError, match="undecided"):
        compare.assert_equivalent(legacy(0), rewrite(0))


def test_the_caller_is_left_as_it_was(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.txt").write_text("the user's")

    def rude():
        v1.disable_v2_behavior()
        v1.reset_default_graph()
        v1.set_random_seed(5)
        v1.InteractiveSession()
        np.random.seed(9)
        random.seed(9)
        print("noise")
        Path("model.txt").write_text("overwritten")
        legacy()()
        os.chdir("..")

    def draws():
        return np.random.rand(), random.random(), float(tf.random.normal([]))

    def seed():
        np.random.seed(1)
        random.seed(1)
        tf.random.set_seed(1)

    def hooks():
        return [getattr(*private.hook(name)) for name in ("session_run", "function_call")]

    seed()
    expected, before = draws(), (hooks(), np.random.rand, open, sys.stdout, v1.get_default_graph())
    seed()
    compare.assert_equivalent(rude, rewrite())
    assert draws() == expected
    assert (hooks(), np.random.rand, open, sys.stdout, v1.get_default_graph()) == before
    assert (
        tf.executing_eagerly() and v1.resource_variables_enabled() and v1.control_flow_v2_enabled()
    )
    assert tf.TensorShape([1])[0] == 1 and bool(tf.constant(1) == tf.constant(1))
    assert v1.get_default_session() is None
    assert Path.cwd() == tmp_path and Path("model.txt").read_text() == "the user's"
    assert capsys.readouterr().out == ""
    tf.random.set_seed(None)


def test_a_function_traced_before_the_check_is_watched_and_left_clean():
    @tf.function
    def step(w, b):
        train_on_tape(lambda: mse(X @ w + b, Y, w), [w, b], 1)

    def new():
        w, b = tf.Variable(tf.zeros([2, 1])), tf.Variable(tf.zeros([1]))
        for _ in range(30):
            step(w, b)
        return w, b

    bare = new()[0].numpy()
    compare.assert_equivalent(legacy(start=tf.zeros), new)
    graph = step.get_concrete_function(*new()).graph
    assert "PyFunc" not in {op.type for op in graph.get_operations()}
    assert (new()[0].numpy() == bare).all()


def test_variables_made_before_the_check_are_refused_untouched():
    w = tf.Variable(tf.ones([2, 1]))
    result = compare.check_programs(legacy(), lambda: train_on_tape(lambda: mse(X @ w, Y, w), [w]))
    assert result.verdict == "error"
    assert "inside the function" in result.summary
    assert (w.numpy() == 1).all()


def test_a_crash_says_which_side_and_how_far():
    def fail(update, optimizer):
        if update == 7:
            raise KeyError("lost")

    result = compare.check_programs(legacy(), rewrite(before=fail))
    assert result.verdict == "error"
    assert "The rewrite failed after 7 updates agreed: KeyError" in result.summary
    assert "in fail" in result.traceback
    assert "agent" + os.sep not in result.traceback


@pytest.mark.parametrize(
    ("old", "words"),
    [("nowhere.py", "Cannot read nowhere.py"), (3, "not int"), (lambda x: x, "no arguments")],
)
def test_bad_input(old, words):
    with pytest.raises(compare.InputError, match=words):
        compare.check_programs(old, rewrite())


@pytest.mark.parametrize("rate", [0.05, 0.06])
def test_the_same_programs_give_the_same_result_at_any_speed(rate):
    def result(pause):
        def wait(update, optimizer):
            time.sleep(pause * (update < 30))

        new = rewrite(600, lambda: keras.optimizers.SGD(rate), wrap=tf.function, before=wait)
        return dataclasses.replace(compare.check_programs(legacy(600), new), exhibits=None)

    assert result(0) == result(0.01)
