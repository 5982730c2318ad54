"""Makes today's TensorFlow look like TensorFlow 1 to a script."""

from __future__ import annotations

import builtins
import importlib
import importlib.abc
import importlib.util
import re
import sys
from typing import Any

import tensorflow as tf

from . import private

_CHOOSES_ITS_MODE = re.compile(rb"^[^#\n]*\b(disable_v2_behavior|disable_eager_execution)\(", re.M)


def pose_as_tf1(source: bytes) -> None:
    """From here on, `import tensorflow` in the user's code gives compat.v1."""
    if not private.TF2:
        return
    sys.meta_path.insert(0, _OldKeras())
    if _CHOOSES_ITS_MODE.search(source):  # written for TensorFlow 2, so `tf` has to stay that
        return
    with private.quiet():
        tf.compat.v1.disable_v2_behavior()
    builtins.__import__ = _importing_v1(builtins.__import__)


def _importing_v1(original: Any) -> Any:
    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = original(name, globals, locals, fromlist, level)
        if module is not tf:
            return module
        # Libraries written for TensorFlow 2, tf-keras among them, need the real one.
        installed = "site-packages" in str((globals or {}).get("__file__"))
        return module if installed else tf.compat.v1

    return import_


class _OldKeras(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """`import keras` gives Keras 2, the last that works with a Session."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        is_keras = name.partition(".")[0] == "keras" and importlib.util.find_spec("tf_keras")
        return importlib.util.spec_from_loader(name, self) if is_keras else None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module("tf_" + module.__name__)
