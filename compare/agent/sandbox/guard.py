"""Replaces a link in the mirror just before something is written through it."""

from __future__ import annotations

import builtins
import errno
import functools
import glob
import io
import os
import shutil
import threading
from pathlib import Path
from typing import Any, Callable

from ..patches import Patches
from . import private
from .mirror import entries, link

_CHANGE_ENTRIES = ["mkdir", "remove", "unlink", "rmdir", "rename", "replace"]
_CHANGE_CONTENTS = ["truncate", "chmod", "utime", "link"]
_OPEN_UNDER_ANOTHER_NAME = {"tarfile": "bltn_open", "bz2": "_builtin_open"}
_PATHS = (str, bytes, os.PathLike)


class Guard:
    """With `refuse_others`, a write that it sees leave the scratch folder raises an error."""

    def __init__(self, patches: Patches, scratch: Path, refuse_others: bool) -> None:
        self._scratch, self._refuse_others = scratch, refuse_others
        self._thread = threading.local()
        wrap, when_imported = patches.wrap, patches.when_imported
        for module, name in _OPEN_UNDER_ANOTHER_NAME.items():
            wrap(__import__(module), name, self._open)
        for owner in (builtins, io):
            wrap(owner, "open", self._open)
        wrap(os, "open", self._os_open)
        wrap(os, "chdir", self._chdir)
        wrap(os, "symlink", self._symlink)
        wrap(shutil, "rmtree", functools.partial(self._change, False))
        for name in _CHANGE_ENTRIES + _CHANGE_CONTENTS:
            wrap(os, name, functools.partial(self._change, name in _CHANGE_CONTENTS))
        when_imported("h5py", lambda h5py: wrap(h5py.File, "__init__", self._open_method))
        when_imported("sqlite3", lambda sqlite: wrap(sqlite, "connect", self._save))
        when_imported("tensorflow", lambda _: self._guard_tensorflow(patches))

    def _guard_tensorflow(self, patches: Patches) -> None:
        patches.wrap(private.file_class(), "__init__", self._open_method)
        for owner, name in private.writers():
            patches.wrap(owner, name, self._save)

    def _claim(self, path: Any, contents: bool, refuse: bool = True) -> None:
        """Makes the folders on the way to `path` ours, and with `contents` the file too."""
        if not isinstance(path, _PATHS) or getattr(self._thread, "is_claiming", False):
            return
        self._thread.is_claiming = True
        try:
            place = self._follow(Path.cwd() / os.fsdecode(path), contents)
        finally:
            self._thread.is_claiming = False
        is_allowed = self._is_ours(place) or place.parts[1:2] == ("dev",) or path == os.devnull
        if refuse and self._refuse_others and not is_allowed:
            raise PermissionError(errno.EACCES, "A check may not change this path", os.fspath(path))

    def _follow(self, path: Path, contents: bool) -> Path:
        """Walks `path` as the system will, replacing our links. Returns where it leads."""
        place = Path(path.anchor)
        for part in path.parts[1:]:
            place = place.parent if part == ".." else place / part
            if not os.path.islink(place) or not (contents or os.path.isdir(place)):
                continue
            target = place.parent / os.readlink(place)
            if self._is_ours(place) and not self._is_ours(target):
                _replace_link(place)
            elif place.parts[1] != "dev" and os.path.exists(place):
                place = self._follow(target, contents)
        return place

    def _is_ours(self, path: Path) -> bool:
        return self._scratch in path.parents

    def _open(self, original: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
        if set(str(mode)) & set("wax+") and not kwargs.get("opener"):
            self._claim(file, contents=True)
        return original(file, mode, *args, **kwargs)

    def _open_method(
        self, original: Any, owner: Any, name: Any, mode: Any = "r", *a: Any, **k: Any
    ) -> Any:
        return self._open(functools.partial(original, owner), name, mode, *a, **k)

    def _os_open(self, original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            self._claim(path, contents=True)
        return original(path, flags, *args, **kwargs)

    def _chdir(self, original: Any, path: Any) -> None:
        self._claim(path, contents=False, refuse=False)
        original(path)

    def _symlink(self, original: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        self._claim(dst, contents=False)
        original(src, dst, *args, **kwargs)

    def _change(self, contents: bool, original: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None:
            for path in [*args, *kwargs.values()]:
                self._claim(path, contents)
        return original(*args, **kwargs)

    def _save(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Refuses nothing, since not every string among the arguments is a path to write."""
        for path in [*args, *kwargs.values()]:
            if isinstance(path, _PATHS) and "\0" not in os.fsdecode(path):
                # A checkpoint's path is a prefix of its files' paths.
                for file in [path, *glob.glob(glob.escape(os.fsdecode(path)) + "[._-]*")]:
                    self._claim(file, contents=True, refuse=False)
        return original(*args, **kwargs)


def _replace_link(place: Path) -> None:
    """Puts a copy of a file in place of the link to it, or a folder of links for a folder."""
    source = Path(os.path.realpath(place))
    place.unlink()
    if source.is_dir():
        place.mkdir()
        for entry in entries(source):
            link(entry.path, place / entry.name)
    elif source.exists():
        shutil.copyfile(source, place)
