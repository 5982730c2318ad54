"""Notes, on each operation of a graph, the library call of the user's that made it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
from types import FrameType
from typing import Any, Callable

from ...agent import frames, private
from ...agent.patches import Patches

_WRAPPERS = re.compile(r"_|<|.*(wrap|handler|dispatch|new_func|func_with_args)")
_UNTOLD = {"self", "name", "scope", "use_locking", "dtype", "reuse", "seed", "trainable"}
_UNTOLD.add("use_own_namescope_for_non_slot_vars")
_HERE = os.path.dirname(__file__)


class Call:
    """A library function, or the method of a layer, loss or optimizer that is its `owner`."""

    def __init__(self, frame: FrameType, location: str | None, is_object: bool) -> None:
        self.location, self.is_object = location, is_object
        self.owner = frame.f_locals.get("self")
        function = frame.f_code.co_name
        self.name = type(self.owner).__name__ if is_object else re.sub(r"_v\d$", "", function)
        self.arguments = arguments_of(frame)
        if self.arguments.get("keep_prob") is not None:  # dropout has worked out its rate by now
            self.arguments.pop("rate", None)
        if is_object and "args" in frame.f_locals:  # a layer's __call__ may take only those
            self.arguments.setdefault("inputs", next(iter(frame.f_locals["args"]), None))
            self.arguments["inputs"] = frame.f_locals.get("inputs", self.arguments["inputs"])
        self._function = frame.f_globals.get(function)
        if self.owner is not None:
            self._function = getattr(type(self.owner), frame.f_code.co_name, None)

    def given(self) -> dict[str, Any]:
        """The arguments that are not at their defaults. An object's settings count as arguments."""
        if not self.is_object:
            return _unusual(self.arguments, self._function)
        taken = {
            k: v for k, v in self.arguments.items() if k in ("inputs", "y_true", "y_pred", "x")
        }
        return {**taken, **settings(self.owner)}


def call_of(op: Any) -> Call | None:
    return getattr(op, "tfparity_call", None)


def location_of(op: Any) -> str | None:
    return op.tfparity_caller.location if hasattr(op, "tfparity_caller") else None


def arguments_of(frame: FrameType) -> dict[str, Any]:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
    return {n: frame.f_locals[n] for n in names if n in frame.f_locals and n not in _UNTOLD}


def config(owner: Any) -> dict[str, Any]:
    with contextlib.suppress(Exception):  # not all have one, and some need an open session
        return {k: v for k, v in owner.get_config().items() if k not in _UNTOLD}
    return {}


def settings(owner: Any) -> dict[str, Any]:
    """Those of a layer or a loss that are plain values, and not at their defaults."""
    found = {k: v for k, v in config(owner).items() if k in _defaults(type(owner).__init__)}
    dull = (None, "linear", "channels_last", "sum_over_batch_size")
    plain = {k: v for k, v in found.items() if not isinstance(v, dict) and v not in dull}
    return _unusual(plain, type(owner).__init__)


def _unusual(arguments: dict[str, Any], function: Any) -> dict[str, Any]:
    defaults = _defaults(function)
    return {k: v for k, v in arguments.items() if not _is(v, defaults.get(k))}


def _is(value: Any, default: Any) -> bool:
    is_plain = isinstance(value, (bool, int, float, str, tuple)) and type(value) is type(default)
    return value is default or (is_plain and repr(value) == repr(default))


@functools.lru_cache(None)
def _defaults(function: Any) -> dict[str, Any]:
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters
        return {k: None if p.default is p.empty else p.default for k, p in parameters.items()}
    return {}


def library_frames() -> list[FrameType]:
    """Those that the user's current line has entered, outermost first."""
    found, frame = [], sys._getframe(1)
    while frame and frames.is_library(frame):
        if str(frame.f_globals.get("__name__")).startswith(("tensorflow", "keras", "tf_keras")):
            found.append(frame)
        frame = frame.f_back  # type: ignore[assignment]
    return found[::-1]


class Calls:
    def __init__(self, patches: Patches) -> None:
        self.made: list[tuple[Call, list[Any]]] = []  # each with its operations
        self._frame: FrameType | None = None
        patches.wrap(*private.hook("new_operation"), self._note)
        patches.wrap(frames, "is_library", _is_library)

    def _note(self, create: Callable[..., None], graph: Any, op: Any, *a: Any, **k: Any) -> None:
        create(graph, op, *a, **k)
        entered = library_frames()
        frame, is_object = _entry(entered)
        if frame is None:
            op.tfparity_in_model = any(map(_is_model, entered))
            return
        if frame is not self._frame:
            location = location_of(op) if is_object else frames.location()
            self.made.append((Call(frame, location, is_object), []))
            self._frame = frame
        op.tfparity_call, operations = self.made[-1]
        operations.append(op)


def _is_library(is_library: Callable[[FrameType], bool], frame: FrameType) -> bool:
    """This package's frames are no more the user's than the agent's are."""
    return is_library(frame) or frame.f_code.co_filename.startswith(_HERE)


def _is_model(frame: FrameType) -> bool:
    return hasattr(type(frame.f_locals.get("self")), "layers")


def _entry(entered: list[FrameType]) -> tuple[FrameType | None, bool]:
    """The outermost layer or loss that is being called, or else the outermost function.

    A Keras model is looked through, since its `fit` or `add` says nothing about an operation.
    """
    in_model = False
    for frame in entered:
        owner, name = frame.f_locals.get("self"), frame.f_code.co_name
        if _is_model(frame):
            in_model = True
        elif hasattr(type(owner), "get_config") and name in ("__call__", "call", "get_updates"):
            return frame, True
        elif not (in_model or _WRAPPERS.match(name)):
            return frame, False
    return None, False
