"""Sees the imports that the user's code makes, and stands in for modules."""

from __future__ import annotations

import builtins
import functools
import importlib
import re
import sys
import types
from typing import Any, Callable, Sequence

from .patches import Patches

_WRITTEN_FOR_TF2 = re.compile(r"(tensorflow\w*|tensorboard|keras|tf_keras|_tfparity)\b")
_PACKAGES = ("tensorflow", "keras", "tf_keras")


def redirect_imports(
    patches: Patches, find: Callable[[str, Sequence[str], dict[str, Any]], Any]
) -> None:
    """Offers the user's imports of TensorFlow and Keras to `find(name, fromlist, globals)`.

    It returns what `__import__` should, or None for an ordinary import.
    """
    real_import, real_import_module = builtins.__import__, importlib.import_module

    def offer(name: str, fromlist: Sequence[str]) -> Any:
        if str(name).partition(".")[0] not in _PACKAGES:
            return None
        scope = sys._getframe(2).f_globals
        is_users = not _WRITTEN_FOR_TF2.match(str(scope.get("__name__")))
        return find(name, fromlist, scope) if is_users else None

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        found = None if level else offer(name, fromlist or ())
        return real_import(name, globals, locals, fromlist, level) if found is None else found

    def import_module(name: str, package: str | None = None) -> Any:
        found = offer(name, ["__name__"])
        return real_import_module(name, package) if found is None else found

    patches.set(builtins, "__import__", import_)
    patches.set(importlib, "import_module", import_module)


class Namespace(types.ModuleType):
    """A module with its `own` names, and then those of each of the `sources`."""

    def __init__(self, name: str, *sources: Any, **own: Any) -> None:
        super().__init__(name)
        vars(self).update(own, _sources=sources)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if each[0] != "_" and hasattr(self, each)]
        for source in self._sources:
            if hasattr(source, name):
                return getattr(source, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for source in self._sources for name in dir(source))})


class Lazy(types.ModuleType):
    """A module that `load` makes when it is first used."""

    def __init__(self, name: str, load: Callable[[], Any]) -> None:
        super().__init__(name)
        self._load = functools.lru_cache(None)(load)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)

    def __dir__(self) -> list[str]:
        return dir(self._load())
