"""Studies TensorFlow 1 programs, rewrites them for TensorFlow 2, and checks the rewrites."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data import check_data
    from .errors import InputError
    from .programs import assert_equivalent, check_programs
    from .result import Cause, Result

__all__ = ["Cause", "InputError", "Result", "assert_equivalent", "check_data", "check_programs"]
_MODULES = dict(zip(__all__, ["result", "errors", "result", "programs", "data", "programs"]))


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `tfparity --help` does not wait for NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
