"""Throwaway stand-ins for the user's folders, for where there are no overlay mounts.

Small files are copied. Past a budget, files and whole folders are linked instead, and guard.py
replaces a link before it is written through.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections import deque
from pathlib import Path
from typing import Iterator

SCRATCH_PREFIX = "tfparity-scratch-"
# Every run pays for these, so they are what takes a few tens of milliseconds.
COPIED_BYTES = 16_000_000
_COPIED_ENTRIES = 200
MOST_LINKS = 2000  # in a folder that the program is not known to use


class Mirror:
    """The stand-in for /a/b is SCRATCH/root/a/b."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._bytes_left = COPIED_BYTES

    def stand_in(self, path: Path) -> Path:
        drive = "".join(filter(str.isalnum, path.drive))
        return self._scratch.joinpath(drive or "root", *path.parts[1:])

    def add(self, folder: Path) -> Path:
        """Makes stand-ins for a folder and its parents, filled with links."""
        for each in [*reversed(folder.parents), folder]:
            if self._make_folder(each):
                for entry in itertools.islice(entries(each), MOST_LINKS):
                    link(entry.path, self.stand_in(Path(entry.path)))
        return self.stand_in(folder)

    def copy(self, folder: Path) -> Path:
        """Makes a stand-in that has all of a folder, with copies as far as the budget goes."""
        self.add(folder.parent)
        self._make_folder(folder)
        left, waiting = _COPIED_ENTRIES, deque(entries(folder))
        while waiting:
            entry = waiting.popleft()
            path = Path(entry.path)
            place = self.stand_in(path)
            if place.is_symlink():
                place.unlink()
            elif place.exists():
                continue
            # Code is always copied, or resolving `__file__` would lead to the real folder.
            is_code = path.suffix in (".py", ".ipynb") and path.parent == folder
            if (left > 0 or is_code) and os.access(path, os.R_OK):
                if entry.is_file() and (is_code or entry.stat().st_size <= self._bytes_left):
                    left -= 1
                    self._bytes_left -= entry.stat().st_size
                    shutil.copy2(path, place)
                    continue
                if entry.is_dir() and not entry.name.startswith("."):
                    inside = list(itertools.islice(entries(path), max(left, 0) + 1))
                    if len(inside) + len(waiting) <= left:
                        left -= 1
                        place.mkdir()
                        waiting += inside
                        continue
            link(entry.path, place)
        return self.stand_in(folder)

    def _make_folder(self, folder: Path) -> bool:
        """False if its stand-in is a folder already."""
        place = self.stand_in(folder)
        if place.is_symlink():
            place.unlink()
        elif place.exists():
            return False
        place.mkdir()
        return True


def entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """What can be listed in a folder, apart from scratch folders."""
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        yield from (entry for entry in found if not entry.name.startswith(SCRATCH_PREFIX))


def link(source: str, target: Path) -> None:
    try:
        os.symlink(source, target, os.path.isdir(source))
    except OSError:
        # Windows allows links only in developer mode. The folders above the user's are too large
        # to copy there, so only those in or below the working directory are.
        if os.name == "nt" and Path.cwd() in Path(source).parents:
            (shutil.copytree if os.path.isdir(source) else shutil.copy2)(source, target)
