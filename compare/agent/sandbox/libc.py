"""Calls the Linux functions that Python does not wrap."""

from __future__ import annotations

import ctypes
import functools
import os


@functools.lru_cache(None)
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(name: str, *args: int | bytes | str | os.PathLike[str] | None) -> int:
    """Returns the function's result, or raises its errno as an OSError."""
    converted = [
        ctypes.c_long(arg or 0) if arg is None or isinstance(arg, int) else os.fsencode(arg)
        for arg in args
    ]
    result = getattr(_library(), name)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result
