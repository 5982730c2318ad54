"""`tfparity weights`: a checkpoint goes in, and a file that predicts alike comes out.

The checkpoints are written by TensorFlow 1.15 where there is one, and otherwise by compat.v1.
"""

import contextlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scripts import TF1_PYTHON, needs_tf1, tfparity

from compare.errors import InputError
from compare.migrate.weights.checkpoint import find_prefix
from compare.migrate.weights.transfer import Mismatch, move_weights
from compare.run.script import Script

DATA = """\
import numpy as np
rng = np.random.RandomState(0)
xs = rng.randn(48, 6, 4).astype("float32")
ys = rng.randint(0, 3, 48)
"""
LEGACY = """\
import sys
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior(); tf.set_random_seed(1)
x, y = tf.placeholder(tf.float32, [None, 6, 4]), tf.placeholder(tf.int64, [None])
training = tf.placeholder_with_default(False, [])
{}
logits = tf.layers.dense(h, 3)
loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train = tf.train.AdamOptimizer(0.02).minimize(loss, tf.train.get_or_create_global_step())
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in list(range(0, 48, 16)) * 10:
    sess.run(train, {{x: xs[i : i + 16], y: ys[i : i + 16], training: True}})
np.save(sys.argv[0] + ".npy", sess.run(logits, {{x: xs}}))
tf.train.Saver().save(sess, sys.argv[0][:-3] + "/model", global_step=30)
"""
MODEL = """\
import keras
from keras.layers import *
model = keras.Sequential([keras.Input((6, 4)), {}, Dense(3)])
"""
FIT = """\
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.fit(xs, ys, batch_size=16, shuffle=False, verbose=0)
"""
MODELS = {
    "dense": (
        "h = tf.layers.dense(tf.layers.flatten(x), 5, tf.tanh)\n"
        "h = tf.nn.dropout(tf.layers.dense(h, 5, tf.tanh), 1 - tf.to_float(training) / 5)",
        "Flatten(), Dense(5, 'tanh'), Dense(5, 'tanh'), Dropout(0.2)",
    ),
    "conv": (
        "h = tf.layers.conv2d(x[..., None], 2, 3)\n"
        "h = tf.layers.batch_normalization(h, momentum=0.8, training=training)\n"
        "h = tf.layers.flatten(tf.nn.relu(h))",
        "Reshape((6, 4, 1)), Conv2D(2, 3), BatchNormalization(momentum=0.8), ReLU(), Flatten()",
    ),
    "lstm": (
        "h = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(5), x, dtype=tf.float32)[0][:, -1]",
        "LSTM(5)",
    ),
    "gru": (
        "h = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), x, dtype=tf.float32)[1]",
        "GRU(5, reset_after=False)",
    ),
}
TRAIN_ALL = """\
import runpy, sys
import tensorflow.compat.v1 as tf
for sys.argv[0] in sys.argv[1:]:
    with tf.Graph().as_default():
        runpy.run_path(sys.argv[0])
"""
PLAIN = """\
import tensorflow as tf
sizes = [(24, 5), (5, 5), (5, 3)]
kernels = [tf.Variable(tf.random.normal(size)) for size in sizes]
biases = [tf.Variable(tf.zeros(size[1])) for size in sizes]
def predict(h):
    for kernel, bias in zip(kernels[:2], biases):
        h = tf.tanh(h @ kernel + bias)
    return h @ kernels[2] + biases[2]
predict(xs[20:27].reshape(-1, 24))
"""
TAPE = (
    PLAIN.rpartition("predict(")[0]
    + """\
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(predict(xs[:16].reshape(-1, 24)) ** 2)
for variable, gradient in zip(kernels + biases, tape.gradient(loss, kernels + biases)):
    variable.assign_sub(gradient / 10)
"""
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For each model NAME.py, its checkpoint in NAME/, and its predictions in NAME.py.npy."""
    place = tmp_path_factory.mktemp("weights")
    for name, (layers, _) in MODELS.items():
        (place / f"{name}.py").write_text(DATA + LEGACY.format(layers))
    env = {**os.environ, "TF_USE_LEGACY_KERAS": "1"}
    env.pop("TF2_BEHAVIOR", None)
    command = [TF1_PYTHON or sys.executable, "-c", TRAIN_ALL, *(f"{name}.py" for name in MODELS)]
    subprocess.run(command, cwd=place, env=env, check=True, capture_output=True)
    return place


@pytest.fixture(scope="module")
def move(folder):
    """Each side's process loads TensorFlow once, and reads its script anew for every run."""
    paths = folder / "old.py", folder / "new.py"
    paths[0].write_text((folder / "dense.py").read_text())
    paths[1].write_text(MODEL)
    with contextlib.ExitStack() as stack:
        old, new = (
            stack.enter_context(contextlib.closing(Script(p, p == paths[0]))) for p in paths
        )

        def move(name, rewrite, output, checkpoint=None, **options):
            paths[0].write_text((folder / f"{name}.py").read_text())
            paths[1].write_text(DATA + rewrite)
            return move_weights(old, new, checkpoint or folder / name, output, updates=1, **options)

        yield move


def keras_rewrite(name):
    return MODEL.format(MODELS[name][1]) + FIT


def test_keras_alone_predicts_from_the_file_what_tf1_did(folder, move):
    script = DATA + "import sys\n"
    for name, (_, layers) in MODELS.items():
        moved = move(name, keras_rewrite(name), folder / f"{name}.weights.h5")
        assert moved.notes == []
        assert set(moved.left_behind) == {
            *("*/Adam", "*/Adam_1", "beta1_power", "beta2_power", "global_step")
        }
        script += MODEL.format(layers)
        script += f"model.load_weights('{name}.weights.h5')\nnp.save('{name}.npy', model(xs))\n"
    script += "assert 'compare' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    for name in MODELS:
        expected = np.load(folder / f"{name}.py.npy")
        assert np.abs(expected).max() > 1
        np.testing.assert_allclose(np.load(folder / f"{name}.npy"), expected, rtol=0, atol=1e-5)


def test_plain_variables_that_never_train_go_to_an_npz_by_name(folder, move, tmp_path):
    move("dense", PLAIN, tmp_path / "w.npz")
    saved, h = np.load(tmp_path / "w.npz"), np.random.RandomState(0).randn(48, 24)
    for layer in range(3):
        h = (np.tanh(h) if layer else h) @ saved[f"kernels[{layer}]"] + saved[f"biases[{layer}]"]
    np.testing.assert_allclose(h, np.load(folder / "dense.py.npy"), rtol=0, atol=1e-5)


def test_a_rewrite_that_trains_differently_still_gets_its_weights(move, tmp_path):
    moved = move("dense", TAPE.replace("xs[:16]", "xs[[40, 3, 21]]"), tmp_path / "w.npz")
    assert moved.notes == ["Both were given the rewrite's first batch."]
    assert (len(moved.moved), moved.values) == (6, 24 * 5 + 5 + 5 * 5 + 5 + 5 * 3 + 3)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("tf.tanh", "tf.nn.relu", r"outputs on the first batch differ by \d"),
        ("xs[:16]", "0.5 * xs[:16]", "not given the same data"),
        (
            "(5, 5), (5, 3)",
            "(5, 7), (7, 3)",
            r"no partner for the original's dense_1/kernel \[5, 5",
        ),
    ],
)
def test_another_model_is_refused_and_the_earlier_file_kept(move, tmp_path, right, wrong, said):
    output = tmp_path / "w.npz"
    output.write_bytes(b"earlier")
    with pytest.raises(Mismatch, match=said):
        move("dense", TAPE.replace(right, wrong), output)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_one_of_several_models_is_written_by_name(move, tmp_path):
    rewrite = (
        "import keras\nfrom keras.layers import Dense\n"
        "body = keras.Sequential([Dense(5, 'tanh'), Dense(5, 'tanh')])\n"
        "head = keras.Sequential([Dense(3)])\n"
        "body.build((None, 24)), head.build((None, 5))\n"
        "head(body(xs.reshape(-1, 24)))\n"
    )
    with pytest.raises(InputError, match="Choose one of (body, head|head, body) with --model"):
        move("dense", rewrite, tmp_path / "w.weights.h5")
    moved = move("dense", rewrite, tmp_path / "w.weights.h5", model="head")
    assert sorted(moved.moved.values()) == ["dense_2/bias", "dense_2/kernel"]


def test_the_checkpoint_of_another_model_is_refused(folder, move, tmp_path):
    with pytest.raises(InputError, match=r"another model: its dense/kernel is \[5, 3\].* it lacks"):
        move("dense", PLAIN, tmp_path / "w.npz", folder / "gru")


def test_a_damaged_checkpoint_is_refused(folder, move, tmp_path):
    copy = shutil.copytree(folder / "dense", tmp_path / "copy")
    (data,) = copy.glob("*.data-*")
    data.write_bytes(data.read_bytes()[::-1])
    with pytest.raises(InputError, match="cannot be read as a checkpoint: .*[Cc]hecksum"):
        move("dense", PLAIN, tmp_path / "w.npz", copy)


def test_a_checkpoint_is_found_from_its_folder_or_any_of_its_files(folder, tmp_path):
    copy = shutil.copytree(folder / "dense", tmp_path / "moved")
    (copy / "model-20.index").touch()
    prefix = copy / "model-30"
    for path in [copy, prefix, copy / "checkpoint", *copy.glob("model-30.*")]:
        assert find_prefix(path) == prefix
    with pytest.raises(InputError, match="That folder has model-20, model-30"):
        find_prefix(copy / "model")
    (copy / "checkpoint").unlink()
    with pytest.raises(InputError, match="several checkpoints"):
        find_prefix(copy)


@needs_tf1
def test_the_command_on_tf1_leaves_the_checkpoint_alone(folder):
    before = {file: file.read_bytes() for file in (folder / "dense").iterdir()}
    (folder / "plain.py").write_text(DATA + PLAIN)
    words = "dense.py", "plain.py", "dense", "-o", "w.npz", "--legacy-python", TF1_PYTHON
    done = tfparity("weights", *words, cwd=folder)
    assert done.returncode == 0 and done.stdout.startswith(
        "Wrote 6 variables (173 values) to w.npz"
    )
    assert {file: file.read_bytes() for file in (folder / "dense").iterdir()} == before
