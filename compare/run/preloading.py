"""Guesses which slow libraries a script will import, so that its runs need not each load them.

A wrong guess costs time, and changes nothing else.
"""

import ast
import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..agent.loading import KERAS_2_SETTING

# These take long to import, and importing them reads no setting that a script is likely to make.
_SLOW = {"keras", "tf_keras", "sklearn", "scipy", "pandas", "matplotlib", "seaborn", "h5py"}
_NEED_KERAS = {"keras", "layers", "rnn_cell", "optimizers"}  # as in `tf.layers`


def slow_imports(source: bytes, folder: Path) -> list[str]:
    names = set(_names(source, folder, set()))
    if KERAS_2_SETTING in names and "keras" in names:
        names = names - {"keras"} | {"tf_keras"}
    return sorted(name for name in names if name.partition(".")[0] in _SLOW)


def _names(source: bytes, folder: Path, seen: set[Path]) -> Iterator[str]:
    """What the source and the user's modules in `folder` import."""
    for node in _nodes(source):
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Attribute) and node.attr in _NEED_KERAS:
            yield "keras"
        elif isinstance(node, ast.Constant) and node.value == KERAS_2_SETTING:
            yield KERAS_2_SETTING
        for module in modules:
            parts = module.split(".")
            if (folder / f"{parts[0]}.py").exists() or (folder / parts[0]).exists():
                file = folder.joinpath(*parts).with_suffix(".py")
                if file not in seen:
                    seen.add(file)
                    with contextlib.suppress(OSError):
                        yield from _names(file.read_bytes(), folder, seen)
            elif parts[0] in ("tensorflow", "keras") and _NEED_KERAS.intersection(parts):
                yield "keras"
            else:
                yield module


def _nodes(source: bytes) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):  # the run will report it
        return []
