"""Imports TensorFlow quickly and quietly, in a process of our own."""

from __future__ import annotations

import contextlib
import gc
import importlib
import logging
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Sequence

from .sandbox import overlay

_NAGS = re.compile("deprecated|tf.function retracing")
_KERAS = ("keras.src.optimizers", "tf_keras.src.optimizers")


def prepare(legacy: bool, imports: Sequence[str], script: str = "") -> None:
    """Loads, once for all of a script's runs, TensorFlow and what is slow among its `imports`."""
    overlay.is_available()  # it forks, which is quick while the process is small
    source = Path(script or sys.argv[3]).read_bytes()
    if legacy or re.search(rb"""TF_USE_LEGACY_KERAS\W+(1|[Tt]rue)""", source):
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
    load_tensorflow(keras=bool(re.search(rb"keras|tf\.layers|tf\.optimizers", source)))
    if legacy:
        from .tf1 import pose_as_tf1

        pose_as_tf1(source)
    if any(name.startswith("matplotlib") for name in imports):
        with contextlib.suppress(ImportError):
            importlib.import_module("matplotlib.pyplot")


def load_tensorflow(keras: bool) -> None:
    """Without `keras`, Keras is left until something asks for it: it is a third of the time."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    put_off = [] if keras else [name for name in _KERAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(put_off))  # type: ignore[arg-type]
    # Some of the start-up lines come from C++ before any log level applies.
    stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    gc.disable()  # the import makes a million objects and frees none
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            importlib.import_module("tensorflow")
    finally:
        gc.freeze()
        gc.enable()
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(null)
        for name in put_off:
            del sys.modules[name]
    logging.getLogger("tensorflow").addFilter(lambda record: not _NAGS.search(record.getMessage()))
