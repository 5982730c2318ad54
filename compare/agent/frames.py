"""Finds the user's code on the call stack."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

_LIBRARIES = {
    "tensorflow",
    "tensorflow_core",
    "keras",
    "tf_keras",
    "absl",
    "contextlib",
    "threading",
}
_PORTS = ("eager.optimizers", "eager.layers")
_OURS = os.path.dirname(__file__)
_WRAPPERS = re.compile(r"_|<|.*(wrap|handler|dispatch|new_func|with_args|converted_call|ld$)")
_LONGEST_SETTING = 5  # the strides of a 3-D convolution. A longer list is data.
_NAME_DEPTH = 5  # as in "model.blocks[0].dense.w"
_MOST_NAMES = 5000  # at one depth
_LAYERS: dict[int, tuple[Any, str | None]] = {}  # by id, with the line that made each


class Caller(NamedTuple):
    """The user's line behind an operation, and the library layer or function that it called."""

    location: str | None
    layer: str | None
    settings: dict[str, Any]


def is_library(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    is_listed = module.partition(".")[0] in _LIBRARIES or module in _PORTS
    return is_listed or frame.f_code.co_filename.startswith(_OURS)


def _frames() -> Iterator[FrameType]:
    """Innermost first, up to where the agent called the program."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "call_program":
        yield frame
        frame = frame.f_back


def user_frames() -> Iterator[FrameType]:
    return itertools.filterfalse(is_library, _frames())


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


def _library_frames() -> Iterator[FrameType]:
    """Those between here and the user's code, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_library(frame):
        if not frame.f_code.co_filename.startswith(_OURS):
            yield frame
        frame = frame.f_back


def in_optimizer_or_metric() -> bool:
    """Whether one of those is what is making a variable."""
    for frame in _library_frames():
        module = str(frame.f_globals.get("__name__"))
        if "optimizer" in module or "metric" in module or ".layers." in module:
            return ".layers." not in module
    return False


def in_dry_run() -> bool:
    """Whether Keras is calling a cell before its loop, only to learn the shape of its output."""
    for frame in _frames():
        name = frame.f_code.co_name
        if "dropout_mask" in name:  # the cell's own mask is kept for the loop
            return name == "_maybe_config_dropout_masks"
        if name == "rnn" and is_library(frame) and "input_time_zero" in frame.f_locals:
            return "output_time_zero" not in frame.f_locals
    return False


def keras_path() -> str | None:
    """The path of the Keras 3 variable being made: its TensorFlow name may lack the layer."""
    makers = (
        f.f_locals.get("self") for f in _library_frames() if f.f_code.co_name == "_initialize"
    )
    return getattr(next(makers, None), "path", None)


def note_layer(original: Callable[..., None], layer: Any, *args: Any, **kwargs: Any) -> None:
    """Goes around a layer's constructor. A model calls its layers far from where they were made."""
    _LAYERS[id(layer)] = layer, location()
    original(layer, *args, **kwargs)


def forget_layers() -> None:
    _LAYERS.clear()
    _SETTINGS.clear()


def made_at() -> str | None:
    return caller(settings=False).location


def caller(settings: bool = True) -> Caller:
    """The innermost layer that is at work, or else the library function that the user called."""
    layer = function = None
    found: dict[str, Any] = {}
    for frame in _library_frames():
        owner = _owner(frame)
        if owner is not None:
            layer = owner if layer is None else layer
            if not settings:
                break
            wrapped: dict[str, Any] = (
                _arguments(function) if function and hasattr(owner, "fn") else {}
            )
            found = {**wrapped, **_settings(owner), **_arguments(frame), **found}
        elif not _WRAPPERS.match(frame.f_code.co_name):
            function = frame
    if settings and function is not None:  # such as dynamic_rnn, around a cell
        found = {**_arguments(function), **found}
    if layer is not None:
        return Caller(_LAYERS.get(id(layer), (None, None))[1] or location(), _name(layer), found)
    return Caller(
        location(), function and re.sub(r"_v\d(_helper)?$", "", function.f_code.co_name), found
    )


def _owner(frame: FrameType) -> Any:
    """The layer or the loss whose method this is. A model is only a container."""
    method = frame.f_code.co_name
    owner = frame.f_locals.get("self") if method in ("call", "build", "__call__") else None
    if method == "__call__" and not hasattr(owner, "fn"):
        return None
    return owner if hasattr(owner, "get_config") and not hasattr(owner, "layers") else None


def _name(layer: Any) -> str:
    name = type(layer).__name__
    return getattr(layer.fn, "__name__", name) if name == "LossFunctionWrapper" else name


def _arguments(frame: FrameType) -> dict[str, Any]:
    code, values = frame.f_code, frame.f_locals
    given = {name: values.get(name) for name in code.co_varnames[: code.co_argcount]}
    masks = [given.pop(name) is not None for name in ("mask", "sequence_length") if name in given]
    return {**_simple(given), **({"masked": any(masks)} if masks else {})}


_SETTINGS: dict[int, tuple[Any, dict[str, Any]]] = {}


def _settings(layer: Any) -> dict[str, Any]:
    if id(layer) not in _SETTINGS:
        config = {}
        with contextlib.suppress(Exception):  # a layer of the user's need not have one
            config = layer.get_config()
        named = {
            name: value["config"] if isinstance(value["config"], str) else value["class_name"]
            for name, value in config.items()
            if isinstance(value, dict) and {"class_name", "config"} <= set(value)
        }
        _SETTINGS[id(layer)] = layer, _simple({**config, **named})
    return _SETTINGS[id(layer)][1]


def _simple(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that are a number or a word, or a few of them."""
    return {
        name: list(parts) if parts is value else value
        for name, value in settings.items()
        for parts in [value if isinstance(value, (list, tuple)) else [value]]
        if len(parts) <= _LONGEST_SETTING and all(type(p) in (bool, int, float, str) for p in parts)
    }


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
    names: dict[int, str] = {}
    for _ in range(_NAME_DEPTH):
        named = [(names.setdefault(id(v), name), v) for name, v in named if id(v) not in names]
        parts = (p for name, value in named for p in itertools.islice(_parts(name, value), 100))
        named = list(itertools.islice(parts, _MOST_NAMES))
    return names


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (list, tuple)):  # a tf.Module wraps its lists
        yield from ((f"{name}[{index}]", part) for index, part in enumerate(value))
    elif type(value) is dict:
        yield from ((f"{name}[{key}]", part) for key, part in value.items())
    elif type(value).__module__ == "__main__":
        yield from (
            (f"{name}.{key}", part)
            for key, part in getattr(value, "__dict__", {}).items()
            if key[0] != "_"
        )
