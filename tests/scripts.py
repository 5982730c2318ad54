"""Small scripts on disk, and the command run as a user runs it."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

TF1_PYTHON = os.environ.get("TFPARITY_TF1_PYTHON")
needs_tf1 = pytest.mark.skipif(not TF1_PYTHON, reason="TFPARITY_TF1_PYTHON is not set")
COMMAND = [sys.executable, "-P", "-m", "compare"]

_DATA = """\
import os, sys
import numpy as np
import tensorflow as tf
x = np.array([1.0, 2.0, 3.0, 4.0], np.float32)
y = np.array([2.1, 3.9, 6.2, 7.8], np.float32)
rate, updates = 0.01, 20
{before}
"""
_LEGACY = """\
w = tf.Variable(tf.random_normal([]), name="w")
b = tf.Variable(0.0, name="b")
train = tf.train.GradientDescentOptimizer(rate).minimize(tf.reduce_mean((w * x + b - y) ** 2))
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for update in range(updates):
{during}
    sess.run(train)
{after}
"""
_EAGER = """\
w, b = tf.Variable(tf.random.normal([])), tf.Variable(0.0)
for update in range(updates):
{during}
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((w * x + b - y) ** 2)
    dw, db = tape.gradient(loss, [w, b])
    w.assign_sub(rate * dw)
    b.assign_sub(rate * db)
{after}
"""


def source(legacy, before="", during="", after=""):
    parts = {"before": before, "during": during, "after": after}
    parts = {name: textwrap.dedent(text) for name, text in parts.items()}
    parts["during"] = textwrap.indent(parts["during"], "    ")
    return (_DATA + (_LEGACY if legacy else _EAGER)).format(**parts)


def write_pair(folder, old=None, new=None):
    paths = folder / "old.py", folder / "new.py"
    for path, parts in zip(paths, (old, new)):
        path.write_text(source(path.stem == "old", **(parts or {})), encoding="utf-8")
    return paths


def tfparity(*words, cwd=None, **options):
    command = [*COMMAND, *map(str, words)]
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 300, **options}
    return subprocess.run(command, cwd=cwd, **options)


def as_json(*words, **options):
    """The exit status and the one object on standard output."""
    done = tfparity(words[0], "--json", *words[1:], **options)
    return done.returncode, json.loads(done.stdout)
