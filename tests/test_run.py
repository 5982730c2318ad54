"""`tfparity run`, and the faster Session.run behind it."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf
from scripts import source, tfparity

from compare.agent.calls import Runner
from compare.agent.patches import Patches

v1 = tf.compat.v1


def test_a_script_keeps_its_arguments_output_files_and_status(tmp_path):
    after = """
        tf.layers.dense(tf.ones([1, 2]), 3)
        print(sys.argv[1:], __name__, input())
        open("result.txt", "w").write("saved")
        sys.exit(7)
    """
    (tmp_path / "old.py").write_text(source(True, after=after))
    done = tfparity("run", "old.py", "--help", "x", cwd=tmp_path, input="typed\n")
    assert (done.returncode, done.stdout) == (7, "['--help', 'x'] __main__ typed\n")
    assert (tmp_path / "result.txt").read_text() == "saved"


def test_a_crash_shows_the_scripts_own_traceback_and_the_remedy(tmp_path):
    (tmp_path / "old.py").write_text("import tensorflow as tf\ntf.contrib.layers\n")
    done = tfparity("run", "old.py", cwd=tmp_path)
    assert done.returncode == 1
    assert 'old.py", line 2' in done.stderr and "only in TensorFlow 1" in done.stderr
    assert "worker.py" not in done.stderr and "source.py" not in done.stderr


def test_an_empty_fetch_and_a_missing_gpu_are_no_errors():
    with Patches() as patches, tf.Graph().as_default():
        Runner(patches)
        with tf.device("/gpu:7"):
            doubled = v1.placeholder_with_default(2.0, []) * 2
        config = v1.ConfigProto()
        for sess in (v1.Session(), v1.Session(config=config)):
            assert [sess.run([]) for _ in range(40)] == [[]] * 40
            assert [sess.run({"none": ()}) for _ in range(40)] == [{"none": ()}] * 40
            assert sess.run(doubled) == 4
        assert not config.allow_soft_placement


def session_story(fast):
    """What a long loop returns, and what it raises once the prepared call is in use."""
    seen = []
    with Patches() as patches, tf.Graph().as_default():
        if fast:
            Runner(patches)
        x, count = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.int32, [])
        total = v1.Variable([0.0, 0.0], use_resource=False)
        add = v1.assign_add(total, tf.reduce_sum(tf.debugging.check_numerics(x, "x"), 0))
        noise = tf.random.normal([], seed=3)
        fetches = {"add": add, "more": [(noise, count + 1, add.op), add]}
        with v1.Session() as sess:
            sess.run(total.initializer)
            for step in range(100):
                seen.append(sess.run(fetches, {x: [[step, 0.1]] * (1 + step // 60), count: step}))
            for rows, number in [
                ([1, 2], 1),
                ([[np.nan, 1]], 1),
                ([["a", 1]], 1),
                ([[1, 2]], 2**40),
            ]:
                with pytest.raises(Exception) as raised:
                    sess.run(fetches, {x: rows, count: number})
                seen.append((raised.type, str(raised.value).partition("Original stack")[0][-60:]))
        with contextlib.suppress(RuntimeError):
            seen.append(sess.run(fetches, {x: [[1, 2]], count: 1}))
    return repr(seen)


def test_the_fast_path_changes_no_result_and_no_error():
    assert session_story(fast=True) == session_story(fast=False)
