"""Imports TensorFlow quickly and quietly, in a process of our own."""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import logging
import os
import re
import sys
import warnings
from typing import Any, Iterator, Sequence

from .sandbox import overlay

_NAGS = re.compile("deprecated|tf.function retracing")
_KERAS = ("keras.src.optimizers", "tf_keras.src.optimizers")
KERAS_2_SETTING = "TF_USE_LEGACY_KERAS"


def prepare(legacy: bool, imports: Sequence[str]) -> None:
    """Loads TensorFlow for one side's scripts. `imports` are loaded only to save each run time."""
    overlay.is_available()  # it forks, which is quick while the process is small
    if legacy:
        os.environ[KERAS_2_SETTING] = "1"
    wants_keras_2 = _wants_keras_2()
    load_tensorflow(keras=False)
    if legacy:
        from .tf1 import pose_as_tf1

        pose_as_tf1()
    is_tf2 = not sys.modules["tensorflow"].__version__.startswith("1.")
    with _quietly():
        for name in imports:
            if name == "keras" and not is_tf2:
                continue
            with contextlib.suppress(Exception):  # the script will meet that error itself
                importlib.import_module("tf_keras" if name == "keras" and wants_keras_2 else name)
    if is_tf2 and not legacy:
        _choose_keras_on_import()


def load_tensorflow(keras: bool) -> None:
    """Without `keras`, Keras is left until something asks for it: it is a third of the time."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    put_off = [] if keras else [name for name in _KERAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(put_off))  # type: ignore[arg-type]
    try:
        with _quietly():
            importlib.import_module("tensorflow")
    finally:
        for name in put_off:
            del sys.modules[name]
    logging.getLogger("tensorflow").addFilter(lambda record: not _NAGS.search(record.getMessage()))


def _wants_keras_2() -> bool:
    return os.environ.get(KERAS_2_SETTING) in ("1", "true", "True")


def _choose_keras_on_import() -> None:
    """TensorFlow is loaded already, so does at the script's import what loading it would do."""
    from .importing import redirect_imports
    from .patches import Patches

    has_chosen = False

    def choose(*_: Any) -> None:
        nonlocal has_chosen
        os.environ["KERAS_BACKEND"] = "tensorflow"
        if not has_chosen:
            has_chosen = True
            package, folder = (
                ("tf_keras", "api/_v2") if _wants_keras_2() else ("keras", "_tf_keras")
            )
            spec = importlib.util.find_spec(package)
            if spec and spec.origin:
                place = os.path.join(os.path.dirname(spec.origin), folder)
                sys.modules["tensorflow"].__path__.insert(0, place)

    redirect_imports(Patches(), choose)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    # Some of the start-up lines come from C++ before any log level applies.
    stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    gc.disable()  # the import makes a million objects and frees none
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        gc.freeze()
        gc.enable()
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(null)
