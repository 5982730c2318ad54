"""Keeps a program's plots from opening windows or waiting for anyone."""

from __future__ import annotations

import functools
from typing import Any

from .patches import Patches


def never_wait(patches: Patches) -> None:
    def silence(module: Any, *names: str) -> None:
        for name in names:
            patches.set(module, name, functools.wraps(getattr(module, name))(lambda *a, **k: None))

    patches.when_imported("matplotlib", lambda module: silence(module, "use"))
    patches.when_imported(
        "matplotlib.pyplot",
        lambda module: silence(module, "show", "pause", "waitforbuttonpress", "ginput"),
    )
