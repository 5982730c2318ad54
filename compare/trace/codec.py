"""Messages as bytes.

A frame is a 4-byte length, that much JSON, then the bytes of each array that the JSON names.
Pickle would not cross from NumPy 1 to NumPy 2, and is not safe in a file.
"""

from __future__ import annotations

import json
import struct
from dataclasses import is_dataclass
from typing import IO, Any, Callable, Mapping, TypeVar

import numpy as np

KINDS: dict[str, Callable[..., Any]] = {}
_LENGTH = struct.Struct("<I")
_Kind = TypeVar("_Kind", bound=type)


def message(kind: _Kind) -> _Kind:
    """Lets a dataclass be read back from a frame."""
    KINDS[kind.__name__] = kind
    return kind


def write_message(
    file: IO[bytes], sent: object, change: Callable[[str, Any], Any] | None = None
) -> None:
    """`change(name, value)` gives what to write for each field."""
    arrays = []

    def encode(value: Any) -> object:
        if is_dataclass(value):
            fields = vars(value)
            if change:
                fields = {name: change(name, each) for name, each in fields.items()}
            return {"$": type(value).__name__, **fields}
        if isinstance(value, np.ndarray):
            arrays.append(np.ravel(value))
            return {"$": "array", "dtype": value.dtype.str, "shape": value.shape}
        return value.item()

    header = json.dumps(sent, default=encode).encode()
    file.write(_LENGTH.pack(len(header)) + header)
    for array in arrays:
        file.write(array.view(np.uint8).data)
    file.flush()


def read_message(file: IO[bytes], kinds: Mapping[str, Callable[..., Any]] = KINDS) -> Any:
    """The next message. Its arrays are read-only. Raises EOFError at the end of the file."""

    def take(count: int) -> bytes:
        data = file.read(count)
        if len(data) != count:
            raise EOFError
        return data

    def decode(fields: dict[str, Any]) -> object:
        kind = fields.pop("$", None)
        if kind == "array":
            dtype, shape = np.dtype(fields["dtype"]), fields["shape"]
            data = take(int(np.prod(shape, dtype=int)) * dtype.itemsize)
            return np.frombuffer(data, dtype).reshape(shape)
        return fields if kind is None else kinds[kind](**fields)

    (length,) = _LENGTH.unpack(take(_LENGTH.size))
    return json.loads(take(length), object_hook=decode)
