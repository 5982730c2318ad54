"""Notes the data files that a program reads, so that a recording can tell when they change."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import io
import os
import sys
from typing import Any, Callable

from ..trace.digests import digest
from .patches import Patches

_NOT_DATA = (".py", ".pyc", ".ipynb")
_MOST_FILES = 200


def watch_inputs(patches: Patches, digests: dict[str, str]) -> None:
    """Fills `digests`, by path from the working directory."""
    here, native = os.getcwd(), builtins.open
    system = (sys.prefix, sys.base_prefix, "/proc", "/sys", "/etc", "/usr", "/dev")
    seen: set[str] = set()

    def opened(original: Callable[..., Any], file: Any, mode: str = "r", *a: Any, **k: Any) -> Any:
        path = os.path.abspath(os.fsdecode(file)) if isinstance(file, (str, os.PathLike)) else ""
        is_data = path and not path.startswith(system) and not path.endswith(_NOT_DATA)
        is_hidden = any(
            part.startswith(".")
            for part in os.path.relpath(path or here, here).split(os.sep)
            if part != ".."
        )
        if is_data and not is_hidden and path not in seen:
            seen.add(path)  # so a file that the program writes first is not counted
            if not set(mode) & set("wax+") and len(digests) < _MOST_FILES and os.path.isfile(path):
                with contextlib.suppress(OSError), native(path, "rb") as data:
                    digests[os.path.relpath(path, here)] = digest(data)
        return original(file, mode, *a, **k)

    # NumPy reads text through an `open` of its own.
    for owner in (builtins, io, importlib.import_module("numpy.lib._datasource")):
        patches.wrap(owner, "open", opened)
