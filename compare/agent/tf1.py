"""Makes today's TensorFlow look like TensorFlow 1 to a script."""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.abc
import importlib.util
import re
import sys
from typing import Any

import tensorflow as tf

from . import private

_CHOOSES_ITS_MODE = re.compile(
    rb"^[^#\n]*?(compat\.v1\.)?disable_(?:v2_behavior|eager_execution)\(", re.MULTILINE
)
_WRITTEN_FOR_TF2 = re.compile(r"(tensorflow\w*|tensorboard|keras|tf_keras|_tfparity)\b")


def pose_as_tf1(source: bytes) -> None:
    """From here on, `import tensorflow` in the user's code gives compat.v1."""
    if not private.TF2:
        return
    sys.meta_path.insert(0, _OldKeras())
    choice = _CHOOSES_ITS_MODE.search(source)
    if not choice:
        with private.quiet():
            tf.compat.v1.disable_v2_behavior()
    if not (choice and choice.group(1)):  # if it spells out tf.compat.v1, then `tf` means TF2
        builtins.__import__ = functools.partial(_import, builtins.__import__)


def _import(original: Any, name: str, globals: Any = None, *args: Any, **kwargs: Any) -> Any:
    module = original(name, globals, *args, **kwargs)
    if name == "tensorflow" and not _WRITTEN_FOR_TF2.match((globals or {}).get("__name__", "")):
        return tf.compat.v1
    return module


class _OldKeras(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """`import keras` gives Keras 2, the last that works with a Session."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        is_keras = name.partition(".")[0] == "keras" and importlib.util.find_spec("tf_keras")
        return importlib.util.spec_from_loader(name, self) if is_keras else None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module("tf_" + module.__name__)
