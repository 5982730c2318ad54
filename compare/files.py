"""Writes a file whole or not at all."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .errors import InputError


def refuse_unwritable(path: Path, inputs: list[Path]) -> None:
    """Says now, and not after minutes of work, that an output cannot be written."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a directory.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no directory {path.parent}.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"Will not write {path}: it is one of the inputs.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """An earlier file at `path` stays whole until the new one is."""
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
