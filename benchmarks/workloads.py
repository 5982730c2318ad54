"""The scripts and tables that the benchmark times."""

from pathlib import Path

import numpy as np
import pandas as pd

_DATA = """\
import numpy as np
rng = np.random.RandomState({seed})
X = rng.normal(size=(256, {inputs})).astype("float32")
Y = (X[:, :1] * 2 - X[:, 1:2] + 0.5 + 0.1 * rng.normal(size=(256, 1))).astype("float32")
SIZES = {sizes}
"""
_LEGACY = """\
{imports}
x, y = tf.placeholder(tf.float32, [None, SIZES[0]]), tf.placeholder(tf.float32, [None, 1])
out = x
for layer, shape in enumerate(zip(SIZES, SIZES[1:])):
    w = tf.Variable(tf.random_normal(shape, stddev=0.05, seed=1))
    b = tf.Variable(tf.zeros(shape[1]))
    out = tf.matmul(tf.nn.relu(out) if layer else out, w) + b
loss = tf.reduce_mean(tf.square(out - y))
train = tf.train.GradientDescentOptimizer(0.001).minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for update in range({updates}):
        rows = slice(update * 32 % 256, update * 32 % 256 + 32)
        sess.run(train, {{x: X[rows], y: Y[rows]}})
        if update % 1000 == 0:
            print(update, sess.run(loss, {{x: X, y: Y}}))
{ending}"""
_EAGER = """\
import keras
import tensorflow as tf
weights = []
for shape in zip(SIZES, SIZES[1:]):
    weights += [tf.Variable(tf.random.normal(shape, stddev=0.05)), tf.Variable(tf.zeros(shape[1]))]
optimizer = keras.optimizers.SGD(0.001)
{decorator}
def step(x, y):
    with tf.GradientTape() as tape:
        out = x
        for layer in range(0, len(weights), 2):
            out = tf.matmul(tf.nn.relu(out) if layer else out, weights[layer]) + weights[layer + 1]
        loss = tf.reduce_mean(tf.square(out - y))
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
for update in range({updates}):
    if update + 1 == {mistake_at}:
        optimizer.learning_rate = 0.002
    rows = slice(update * 32 % 256, update * 32 % 256 + 32)
    step(X[rows], Y[rows])
"""
_COMPAT = "import tensorflow.compat.v1 as tf\ntf.disable_v2_behavior()"


def write_scripts(
    folder: Path,
    seed: int,
    updates: int,
    sizes: tuple[int, ...] = (4, 1),
    function: bool = True,
    mistake_at: int = 0,
    saves: bool = False,
) -> None:
    """old.py for TF1, compat.py for running it by hand on TF2, and its rewrite new.py."""
    data = _DATA.format(seed=seed, inputs=sizes[0], sizes=sizes)
    for name, imports in [("old.py", "import tensorflow as tf"), ("compat.py", _COMPAT)]:
        ending = '    tf.train.Saver().save(sess, "saved/model")\n' * saves
        legacy = _LEGACY.format(imports=imports, updates=updates, ending=ending)
        (folder / name).write_text(data + legacy)
    eager = _EAGER.format(
        decorator="@tf.function" * function, updates=updates, mistake_at=mistake_at
    )
    (folder / "new.py").write_text(data + eager)


def write_table(path: Path, seed: int, rows: int, correlation: float) -> None:
    """Twenty features on scales far apart, and a target."""
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, 20))
    x = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    y = x @ rng.normal(size=20) + 3 + rng.normal(size=rows)
    table = pd.DataFrame(x * np.logspace(-2, 3, 20)).add_prefix("x").assign(y=y)
    table.to_csv(path, index=False, float_format="%.7g")
