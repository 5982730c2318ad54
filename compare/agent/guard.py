"""Keeps a program's writes inside its scratch folder.

What was too large to copy into that folder stands there as a link to the user's own file or
directory. Just before something is written through such a link, the link is replaced.
"""

from __future__ import annotations

import builtins
import functools
import glob
import io
import os
import shutil
from typing import Any, Callable

from . import private
from .links import link
from .patches import Patches

_OS_CHANGES = {
    **dict.fromkeys(["mkdir", "remove", "unlink", "rmdir"], 1),
    **dict.fromkeys(["rename", "replace", "link", "symlink"], 2),
}


class Guard:
    def __init__(self, patches: Patches, root: str) -> None:
        self._root = root + os.sep
        self._busy = False
        for owner in (builtins, io):
            patches.wrap(owner, "open", self._open)
        patches.wrap(os, "open", self._os_open)
        patches.wrap(shutil, "rmtree", self._rmtree)
        for name, count in _OS_CHANGES.items():
            patches.wrap(os, name, functools.partial(self._change, count))
        patches.wrap(*private.hook("file_open"), self._open_method)
        for owner, name in private.file_writers():
            patches.wrap(owner, name, self._save)
        patches.when_imported(
            "h5py", lambda h5py: patches.wrap(h5py.File, "__init__", self._open_method)
        )
        patches.when_imported("sqlite3", lambda sqlite: patches.wrap(sqlite, "connect", self._save))

    def claim(self, path: Any, contents: bool = False) -> None:
        """Makes the directories on the way to `path` ours, and with `contents` the file too."""
        if self._busy or not isinstance(path, (str, bytes, os.PathLike)):
            return
        whole = os.path.abspath(os.fsdecode(path))
        if not whole.startswith(self._root):
            return
        self._busy, place = True, self._root
        try:
            for part in whole[len(self._root) :].split(os.sep):
                place = os.path.join(place, part)
                source = os.path.realpath(place)
                if not os.path.islink(place) or source.startswith(self._root):
                    continue
                if os.path.isdir(source):
                    os.unlink(place)
                    os.mkdir(place)
                    for name in os.listdir(source):
                        link(os.path.join(source, name), os.path.join(place, name))
                elif contents:
                    os.unlink(place)
                    if os.path.exists(source):
                        shutil.copyfile(source, place)
        finally:
            self._busy = False

    def _open(self, original: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
        if set(str(mode)) & set("wax+"):
            self.claim(file, contents=True)
        return original(file, mode, *args, **kwargs)

    def _open_method(
        self, original: Any, owner: Any, name: Any, mode: Any = "r", *a: Any, **k: Any
    ) -> Any:
        return self._open(functools.partial(original, owner), name, mode, *a, **k)

    def _os_open(self, original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.claim(path, contents=True)
        return original(path, flags, *args, **kwargs)

    def _change(self, paths: int, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None:
            for path in [*args[:paths], *kwargs.values()]:
                self.claim(path)
        return original(*args, **kwargs)

    def _rmtree(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        self.claim(path)
        return original(path, *args, **kwargs)

    def _save(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        for path in [*args, *kwargs.values()]:
            self.claim(path, contents=True)
            if isinstance(
                path, (str, os.PathLike)
            ):  # a checkpoint's path is a prefix of its files'
                prefix = glob.escape(os.fspath(path))
                for file in glob.glob(prefix + "[.-]*"):
                    self.claim(file, contents=True)
        return original(*args, **kwargs)
