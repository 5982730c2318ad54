"""Keeps freed memory for reuse."""

from __future__ import annotations

import contextlib
import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for two settings of malloc
_LARGEST_REUSED = 32 << 20  # bytes, and as high as glibc goes


def reuse_large_blocks() -> None:
    """Each update makes arrays of the model's size, and fresh pages cost more than filling."""
    with contextlib.suppress(OSError, AttributeError, TypeError):  # other systems have no mallopt
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
        libc.mallopt(_TRIM_THRESHOLD, 4 * _LARGEST_REUSED)
