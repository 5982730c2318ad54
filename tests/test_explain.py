"""`tfparity explain`: the facts about small scripts whose truth can be read off them."""

import contextlib
import json
from pathlib import Path

import pytest
from scripts import TF1_PYTHON, as_json, needs_tf1

from compare.errors import InputError
from compare.migrate.explain.explanation import explain_program, explain_script
from compare.migrate.explain.page import write_page
from compare.migrate.explain.text import describe
from compare.report.json import dumps
from compare.run.record import record
from compare.run.script import Script

NETWORK = """\
import numpy as np
import tensorflow as tf
xs, ys = np.linspace(0, 1, 96, dtype="float32").reshape(24, 4), np.ones((24, 1), "float32")
x, y = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None, 1])
scale = tf.Variable(2.0, trainable=False)
h = tf.layers.dense(x * scale, 5, tf.nn.relu, kernel_regularizer=lambda w: tf.nn.l2_loss(w) / 8)
n = tf.layers.batch_normalization(h, training=True)
w = tf.Variable(tf.truncated_normal([5, 1], stddev=0.1))
out = tf.matmul(tf.nn.dropout(n, 0.75), w)
loss = tf.reduce_mean(tf.square(out - y)) + tf.losses.get_regularization_loss()
step = tf.Variable(0, trainable=False)
rate = tf.train.exponential_decay(0.1, step, 100, 0.5)
optimizer = tf.train.MomentumOptimizer(rate, 0.9)
pairs = optimizer.compute_gradients(loss)
clipped = [(tf.clip_by_norm(g, 3.0), v) for g, v in pairs]
train = optimizer.apply_gradients(clipped, global_step=step)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in [0, 8, 16] * 50:
    sess.run([train, tf.get_collection("update_ops")], {x: xs[i : i + 8], y: ys[i : i + 8]})
"""
UNROLLED = """\
import tensorflow as tf
w = tf.Variable(tf.eye(2))
h = tf.constant([[1.0, 2.0]])
for _ in range(220):
    h = tf.matmul(h, w)
    h = tf.tanh(h)
train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(h))
sess = tf.Session()
sess.run(tf.global_variables_initializer())
sess.run(train)
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("explain") / "old.py"
    path.write_text(NETWORK)
    with contextlib.closing(Script(path, legacy=True)) as opened:
        yield opened


@pytest.fixture(scope="module")
def explain(script):
    """One process loads TensorFlow for all the scripts."""

    def explain(source):
        script.source = source.encode()
        Path(script.name).write_bytes(script.source)
        return explain_script(script, updates=3)

    return explain


@pytest.fixture(scope="module")
def network(explain):
    return explain(NETWORK)


def told(found, topic):
    facts = [fact for fact in found.facts if fact.topic == topic]
    return [(int(fact.location.rpartition(":")[2]), fact.text) for fact in facts]


def test_inputs_layers_and_variables_have_their_lines(network):
    assert told(network, "inputs") == [
        (4, "x float32[8, 4], fed in batches of 8"),
        (4, "y float32[8, 1], fed the same values in every update"),
    ]
    assert told(network, "model") == [
        (
            6,
            "h = dense(x * scale, units=5, activation=relu, kernel_regularizer=<lambda>) -> [?, 5]",
        ),
        (7, "n = batch_normalization(h, training=True) -> [?, 5]"),
        (9, "out = matmul(dropout(n, keep_prob=0.75), w) -> [?, 1]"),
    ]
    assert {
        (5, "scale [] frozen, starts at 2"),
        (6, "dense/kernel [4, 5] trained, uniform ±0.816"),  # Glorot's limit, the root of 6 / 9
        (7, "batch_normalization/moving_variance [5] state, starts at 1"),
        (8, "w [5, 1] trained, truncated normal, stddev 0.1"),
    } < set(told(network, "variables"))


def test_the_loss_the_optimizer_and_the_draws_are_told(network):
    assert told(network, "loss") == [
        (10, "loss = reduce_mean(square(out - y)) + penalty: a mean"),
        (6, "penalty on dense/kernel: L2Loss(dense/kernel) / 8"),
    ]
    assert told(network, "optimizer") == [
        (13, "MomentumOptimizer(learning_rate=rate, momentum=0.9, use_nesterov=False)"),
        (16, "updates all that is trained, and advances step"),
        (15, "gradients are clipped: clip_by_norm(clip_norm=3)"),
    ]
    decay = (
        "exponential_decay(learning_rate=0.1, global_step=step, decay_steps=100, decay_rate=0.5)"
    )
    assert told(network, "schedule") == [(12, f"rate = {decay}")]
    assert told(network, "random") == [(9, "dropout [8, 5], rate 0.25, in training")]
    assert told(network, "slips") == []


def test_only_the_traps_that_apply_are_told(network, explain):
    def spellings(found):
        return {f.details["name"]: f.details["tf2"] for f in found.facts if f.topic == "traps"}

    traps = spellings(network)
    assert traps["tf.nn.dropout"] == "tf.nn.dropout(n, rate=1 - 0.75)"
    assert traps["tf.train.MomentumOptimizer"].startswith("eager.optimizers.MomentumOptimizer(")
    assert "tf.placeholder" not in traps
    changes = NETWORK.replace("n, 0.75", "n, rate=0.25")
    others = spellings(explain(changes.replace(', dtype="float32"', "")))
    assert set(traps) ^ set(others) == {"tf.nn.dropout", "tf.placeholder"}
    assert "Momentum" not in " ".join(
        spellings(explain(NETWORK.replace("(rate, 0.9)", "(0.1, 0.9)")))
    )


@pytest.mark.parametrize(
    ("right", "wrong", "kind", "line"),
    [
        (", global_step=step", "", "decay", 12),
        (', tf.get_collection("update_ops")', "", "update ops", 7),
        (" + tf.losses.get_regularization_loss()", "", "penalty", 6),
        ("step = tf.V", "decay = 0.1 * tf.nn.l2_loss(w); step = tf.V", "penalty", 11),
        ("out - y", "out - y[:, 0]", "broadcast", 10),
        ("apply_gradients(clipped", "apply_gradients(pairs", "clipping", 15),
        (
            "tf.square(out - y)",
            "tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=tf.sigmoid(out))",
            "logits",
            10,
        ),
    ],
)
def test_a_slip_is_found_at_its_line(explain, right, wrong, kind, line):
    (slip,) = [f for f in explain(NETWORK.replace(right, wrong)).facts if f.topic == "slips"]
    assert slip.details["kind"] == kind and slip.location.endswith(f"old.py:{line}")


def test_no_keras_schedule_is_offered_for_a_rate_that_stands_still(network, explain):
    assert "schedules.ExponentialDecay(" in describe(network)
    assert "schedules" not in describe(explain(NETWORK.replace(", global_step=step", "")))


def test_a_step_by_hand_is_told_as_its_formula(explain):
    step = "w.assign_sub(0.1 * tf.matmul(h, h, transpose_a=True))"
    lines = UNROLLED.replace("220", "1").splitlines()
    found = explain("\n".join([*lines[:6], f"train = {step}", *lines[7:]]))
    assert told(found, "optimizer") == [(7, "by hand: w -= 0.1 * matmul(h, h, transpose_a=True)")]
    assert found.exhibits.graph[-1].inputs == ["mul", "w"]


def test_the_graph_has_a_box_for_each_layer_and_none_for_scalars(network):
    boxes = {node.name: node for node in network.exhibits.graph}
    assert boxes["dense"].inputs == ["mul", "dense/kernel, bias"]
    assert boxes["batch_normalization"].inputs[0] == "dense"
    assert "constant" not in {node.role for node in boxes.values()} and len(boxes) < 22


def test_a_long_graph_is_folded_and_told_briefly(explain):
    found = explain(UNROLLED)
    graph, seen = found.exhibits.graph, set()
    assert 20 < len(graph) < 50
    for node in graph:
        assert set(node.inputs) <= seen and (node.inputs or node.role in ("variable", "op"))
        seen.add(node.name)
    assert found.finished and len(describe(found).splitlines()) < 20


def test_a_recording_is_explained_as_its_script_was(script, network, tmp_path):
    Path(script.name).write_text(NETWORK)
    record(script, tmp_path / "old.tfparity", limit=3)
    recorded = explain_program(tmp_path / "old.tfparity")
    assert describe(recorded).partition("\n\n")[2] == describe(network).partition("\n\n")[2]
    assert str(Path(script.name).parent).encode() not in (tmp_path / "old.tfparity").read_bytes()


def test_a_format_1_recording_names_what_it_lacks():
    found = explain_program(Path(__file__).parent / "data" / "recording_v1.tfparity")
    assert {"variables", "loss", "optimizer"} <= {fact.topic for fact in found.facts}
    assert "does not hold the layers" in found.notes[0]


def test_a_crash_is_an_error_only_before_the_first_update(explain):
    with pytest.raises(InputError, match="(?s)line 1.*ZeroDivisionError"):
        explain("1 / 0\n" + NETWORK)
    assert "after 1 update: ZeroDivisionError" in explain(NETWORK + "    1 / 0\n").notes[0]


def test_the_scripts_text_stays_text(explain, tmp_path):
    found = explain(NETWORK + "# <script>\n")
    write_page(tmp_path / "page.html", found)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "&lt;lambda&gt;" in page
    assert '<svg class="graph"' in page and 'href="#line-13"' in page and 'id="line-13"' in page


@needs_tf1
def test_the_command_says_the_same_on_tf1(network, tmp_path):
    (tmp_path / "old.py").write_text(NETWORK)
    words = "old.py", "--legacy-python", TF1_PYTHON, "--updates", "3", "--report", "page.html"
    status, found = as_json("explain", *words, cwd=tmp_path)
    assert status == 0 and (tmp_path / "page.html").exists()
    expected = json.loads(dumps(network))["facts"]
    assert [fact["text"] for fact in found["facts"]] == [fact["text"] for fact in expected]
