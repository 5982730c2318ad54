"""A throwaway copy of the folders that a program runs in.

Small files are copied, so that nothing can write to the user's. Past a budget, files and whole
directories are linked instead, and watch/guard.py replaces a link before it is written through.
"""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..agent.links import link

_PREFIX = "tfparity-scratch-"
_COPIED_BYTES = 16_000_000
_COPIED_ENTRIES = 200
_LEVELS_UP = 3  # as far as "../../../data" reaches
_ENTRIES_ABOVE = 2000


@dataclass(frozen=True)
class Scratch:
    root: Path
    folder: Path  # stands for the working directory
    script_folder: Path
    real_script_folder: Path

    def unmask(self, text: str) -> str:
        """Puts the user's own paths back into a message."""
        return text.replace(str(self.script_folder), str(self.real_script_folder))


@contextlib.contextmanager
def scratch(script_folder: Path | None = None) -> Iterator[Scratch]:
    """Relative paths find what is in the working directory, or failing that beside the script."""
    here = Path.cwd()
    beside = script_folder or here
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        root = Path(name).resolve()
        folder = _mirror([here] if beside == here else [here, beside], root / "cwd")
        copy = folder if beside == here else _mirror([beside], root / "script")
        yield Scratch(root, folder, copy, beside)


def _mirror(folders: list[Path], target: Path) -> Path:
    """Lays out the folders, one over the other, below stand-ins for their parents."""
    parents = [[*folder.parents, *[Path(folder.anchor)] * _LEVELS_UP] for folder in folders]
    places = [target]
    for source in reversed([folders[0], *parents[0][: _LEVELS_UP - 1]]):
        places.append(places[-1] / (source.name or "root"))
    places[-1].mkdir(parents=True)
    for level, place in enumerate(reversed(places[:-1])):
        for each in parents:
            for entry in itertools.islice(_entries(each[level]), _ENTRIES_ABOVE):
                if not os.path.lexists(place / entry.name):
                    link(entry.path, str(place / entry.name))
    for folder in folders:
        _fill(folder, places[-1])
    return places[-1]


def _fill(source: Path, target: Path) -> None:
    entries_left, bytes_left = _COPIED_ENTRIES, _COPIED_BYTES
    taken = set(os.listdir(target))
    waiting = deque((e, str(target)) for e in _entries(source) if e.name not in taken)
    while waiting:
        entry, parent = waiting.popleft()
        copy = os.path.join(parent, entry.name)
        # Code is always copied, or the real folder would be found by resolving `__file__`.
        is_code = entry.name.endswith((".py", ".ipynb")) and parent == str(target)
        if (entries_left > 0 or is_code) and os.access(entry, os.R_OK):
            if entry.is_file() and (is_code or entry.stat().st_size <= bytes_left):
                entries_left, bytes_left = entries_left - 1, bytes_left - entry.stat().st_size
                shutil.copy2(entry, copy)
                continue
            if entry.is_dir() and not entry.name.startswith("."):
                inside = list(itertools.islice(_entries(Path(entry)), max(entries_left, 0) + 1))
                if len(inside) + len(waiting) <= entries_left:
                    entries_left -= 1
                    os.mkdir(copy)
                    waiting += [(each, copy) for each in inside]
                    continue
        link(entry.path, copy)


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(PermissionError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if not entry.name.startswith(_PREFIX))
