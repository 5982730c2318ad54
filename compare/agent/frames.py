"""Finds the user's code on the call stack."""

from __future__ import annotations

import itertools
import os
import sys
from types import FrameType
from typing import Any, Iterator

_LIBRARIES = {
    "tensorflow",
    "tensorflow_core",
    "keras",
    "tf_keras",
    "absl",
    "contextlib",
    "threading",
}
_OURS = os.path.dirname(__file__)


def is_library(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in _LIBRARIES or frame.f_code.co_filename.startswith(_OURS)


def user_frames() -> Iterator[FrameType]:
    """Innermost first, up to where the recorder called the program."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "call_program":
        if not is_library(frame):
            yield frame
        frame = frame.f_back


def location() -> str | None:
    """The user's "file:line" that is running now."""
    for frame in user_frames():
        place = frame.f_code.co_filename, frame.f_lineno
        # AutoGraph runs a rewritten copy of a function, and notes where each line came from.
        origin = _source_map(frame).get(place) if "__autograph_generated" in place[0] else None
        if origin:
            place = origin.loc.filename, origin.loc.lineno
        if "__autograph_generated" not in place[0]:
            return f"{place[0]}:{place[1]}"
    return None


def _source_map(frame: FrameType | None) -> dict[Any, Any]:
    while frame:
        if frame.f_code.co_name == "converted_call" and "converted_f" in frame.f_locals:
            return getattr(frame.f_locals["converted_f"], "ag_source_map", {})
        frame = frame.f_back
    return {}


def python_names() -> dict[int, str]:
    """What the user's code calls its objects, by id. A plain, outer, early name wins."""
    scopes = [scope for f in reversed(list(user_frames())) for scope in (f.f_globals, f.f_locals)]
    named = [item for scope in scopes for item in list(scope.items())]
    inner = [part for name, value in named for part in itertools.islice(_parts(name, value), 100)]
    return {id(value): name for name, value in reversed(named + inner)}


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) in (list, tuple):
        yield from ((f"{name}[{index}]", part) for index, part in enumerate(value))
    elif type(value) is dict:
        yield from ((f"{name}[{key}]", part) for key, part in value.items())
    elif type(value).__module__ == "__main__":
        yield from ((f"{name}.{key}", part) for key, part in getattr(value, "__dict__", {}).items())
