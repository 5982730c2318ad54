"""Temporary changes to other people's modules."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable

import wrapt


class Patches(contextlib.ExitStack):
    """Undoes, on exit, everything that was changed through it."""

    def set(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Sends calls of `owner.name` to `around(original, *args, **kwargs)`."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        # AutoGraph must call the wrapper as it is, and not rewrite the agent.
        wrapper.autograph_info__ = None  # type: ignore[attr-defined]
        if name == "__init__":  # Keras reads constructors' signatures, and does not unwrap them
            wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
        self.set(owner, name, wrapper)

    def when_imported(self, module: str, patch: Callable[[Any], None]) -> None:
        """Calls `patch` with the module now, or once the program imports it."""
        waiting = [patch]  # wrapt cannot take a hook back, so exit empties this

        def hook(imported: Any) -> None:
            if waiting:
                waiting[0](imported)

        self.callback(waiting.clear)
        wrapt.register_post_import_hook(hook, module)
