"""Tells whether a data file has changed."""

from __future__ import annotations

import hashlib
from typing import IO

_BLOCK_BYTES = 1 << 20


def digest(file: IO[bytes]) -> str:
    hashed = hashlib.sha256()
    for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
        hashed.update(block)
    return hashed.hexdigest()
