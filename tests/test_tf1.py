"""A legacy script gets TensorFlow 1.15's behaviour, and a rewrite the Keras that it asks for."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from scripts import TF1_PYTHON, as_json, needs_tf1, tfparity, write_pair

from compare.run.preloading import slow_imports

HERE = Path(__file__).parent
REMOVED = {
    "config.experimental_list_devices",
    "keras.utils.HDF5Matrix",
    "keras.utils.convert_all_kernels_in_model",
    "keras.utils.multi_gpu_model",
    "keras.wrappers",
    "pywrap_tensorflow",
}
OTHER_DEFAULTS = {
    # None means what the old default did.
    "function": {"experimental_relax_shapes"},
    "keras.Input": {"sparse", "ragged"},
    "keras.layers.Input": {"sparse", "ragged"},
    "keras.metrics.AUC": {"thresholds"},
    # These really changed.
    "distribute.cluster_resolver.SlurmClusterResolver": {"gpus_per_node", "gpus_per_task"},
    "keras.preprocessing.image.apply_affine_transform": {"row_axis", "col_axis", "channel_axis"},
}


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def there_and_here(script, package):
    env = {**os.environ, "TF2_BEHAVIOR": "0"}  # importing TensorFlow 2 here has set it
    real = subprocess.run([TF1_PYTHON, HERE / script, package], capture_output=True, env=env)
    return printed(real), printed(tfparity("run", HERE / script, package))


def run(folder, code):
    (folder / "old.py").write_text(textwrap.dedent(code))
    done = tfparity("run", folder / "old.py")
    assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr


@needs_tf1
def test_every_public_name_imports_and_has_its_old_defaults():
    real, ours = (
        {name.removeprefix("tensorflow."): defaults for name, defaults in found.items()}
        for found in there_and_here("api_survey.py", "tensorflow")
    )
    assert len(real) > 2000
    missing = {name for name in real if name not in ours and not name.startswith("keras.wrappers.")}
    assert missing <= REMOVED
    for name in real.keys() & ours.keys():
        changed = {key for key, was in real[name].items() if ours[name].get(key, was) != was}
        assert changed <= OTHER_DEFAULTS.get(name, set()), name


@needs_tf1
def test_tf_keras_trains_as_it_did():
    real, ours = there_and_here("keras_training.py", "tensorflow.keras")
    for name, weights in real.items():
        assert ours[name] == pytest.approx(weights, abs=1e-6), name


def test_standalone_keras_trains_as_it_did_or_says_that_it_may_not():
    """The file holds what keras_training.py printed with Keras 2.3.1 on TensorFlow 1.15.5."""
    real = json.loads((HERE / "data/standalone_keras.json").read_bytes())
    done = tfparity("run", HERE / "keras_training.py", "keras")
    ours = printed(done)
    differ = [name for name in real if ours[name] != pytest.approx(real[name], abs=1e-6)]
    assert differ == ["Adam", "Adamax", "Nadam", "decay", "LSTM", "GRU", "BatchNormalization"]
    caveats = [line for line in done.stderr.splitlines() if "--legacy-python" in line]
    named = [line.partition("Keras's ")[2].split()[0].rstrip(",") for line in caveats]
    assert named == [name.replace("decay", "SGD") for name in differ]


def test_every_spelling_of_an_import_agrees(tmp_path):
    run(
        tmp_path,
        """
        # tf.compat.v1.disable_eager_execution()
        "tf.compat.v1.disable_eager_execution()"
        import importlib
        import tensorflow, tensorflow.keras.backend as K, tensorflow.compat.v1 as v1
        import tensorflow.python.keras.layers.recurrent as inner
        from tensorflow import *
        from tensorflow.compat.v1.keras.layers import GRU as a
        from tensorflow.keras.layers import GRU as b
        from tensorflow.nn.rnn_cell import LSTMCell
        from tensorflow.python import keras as inner_keras, pywrap_tensorflow
        from tensorflow.python.framework import ops
        from tensorflow.core.framework import graph_pb2
        import tensorflow.python.ops.array_ops as array_ops
        from tensorflow.python.layers.normalization import batch_normalization
        from tensorflow.python.keras.optimizer_v2.adam import Adam
        from keras.layers.core import Dense
        from keras.utils import np_utils
        from keras.backend.tensorflow_backend import set_session
        from keras.engine.topology import Layer
        v1.disable_v2_behavior()
        assert a is b is inner.GRU is inner_keras.layers.GRU is keras.layers.GRU
        assert not a(2).reset_after and issubclass(Dense, Layer) and np_utils.to_categorical
        assert Session is tensorflow.Session is importlib.import_module("tensorflow").Session
        assert __import__("tensorflow").Variable is v1.Variable and K.set_session is set_session
        assert Adam is keras.optimizers.Adam and batch_normalization is layers.batch_normalization
        assert ops.Graph is Graph and tensorflow.__version__ == "1.15.5"
        assert tensorflow.compat.v2.Variable is not v1.Variable
        del print  # which was tf.print
        print("ran")
        """,
    )


def test_a_script_that_turns_off_eager_execution_means_tensorflow_2(tmp_path):
    run(
        tmp_path,
        """
        import tensorflow as tf
        from tensorflow.keras.layers import GRU
        tf.compat.v1.disable_eager_execution()
        from tensorflow.keras import layers
        assert GRU is layers.GRU is tf.keras.layers.GRU and GRU(2).reset_after
        assert tf.Variable is tf.compat.v2.Variable and type(tf.ones([2]).shape[0]) is int
        assert not tf.executing_eagerly() and tf.compat.v1.resource_variables_enabled()
        model = tf.keras.Sequential([layers.Dense(1, input_shape=[1])])
        model.compile(tf.keras.optimizers.Adam(), "mse")
        model.train_on_batch([1.0], [1.0])
        tf.train.GradientDescentOptimizer  # so it was written for 1.15 after all
        assert tf.Variable is tf.compat.v1.Variable
        print("ran")
        """,
    )


@pytest.mark.parametrize(
    ("first_line", "environment", "package"),
    [
        ('# os.environ["TF_USE_LEGACY_KERAS"] = "1"', {"KERAS_BACKEND": "jax"}, "keras"),
        ('os.environ["TF_USE_" + "LEGACY_KERAS"] = "1"', {}, "tf_keras"),
        ('os.environ["TF_USE_LEGACY_KERAS"] = "0"', {"TF_USE_LEGACY_KERAS": "1"}, "keras"),
    ],
)
def test_a_rewrite_gets_the_keras_that_it_would_by_itself(
    first_line, environment, package, tmp_path
):
    check = f"""
        from tensorflow.keras.layers import Dense
        assert Dense is tf.keras.layers.Dense and Dense.__module__.startswith("{package}.")
    """
    old, new = write_pair(tmp_path, new={"before": check})
    new.write_text(f"import os\n{first_line}\n{new.read_text()}")
    status, result = as_json("scripts", old, new, env={**os.environ, **environment})
    assert status == 0, result


def test_slow_imports_are_found_in_the_users_modules_too(tmp_path):
    (tmp_path / "helper.py").write_text("import helper, this\nfrom sklearn import svm\ntf.layers")
    (tmp_path / "pandas.py").touch()
    found = slow_imports(b"import helper, pandas  # import scipy", tmp_path)
    assert found == ["keras", "sklearn", "sklearn.svm"]
