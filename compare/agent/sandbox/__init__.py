"""Keeps a watched program from changing the user's files.

Where Linux allows it, `overlay` redirects every write to the scratch folder. Otherwise the program
works in a `mirror` of its folders, `guard` keeps it from writing through the mirror's links, and
`landlock` has the kernel refuse whatever else it tries.
"""

from __future__ import annotations

import errno
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable

from ..patches import Patches
from . import landlock, overlay
from .guard import Guard
from .mirror import MOST_LINKS, Mirror, entries, link

_LEVELS_UP = 3  # as far as "../../../data" reaches


def enter(order: dict[str, Any]) -> str:
    """Confines this process and its children for good. Returns the script's path as they see it.

    The order names the `script`, the working `folder`, and an empty `scratch` folder.
    """
    script, folder, scratch = (Path(order[key]) for key in ("script", "folder", "scratch"))
    home, patches = Path(os.path.realpath(os.path.expanduser("~"))), Patches()
    levels_up = min(_LEVELS_UP, len(folder.parents), len(script.parent.parents))
    if overlay.is_available():
        overlay.enter(scratch, [folder, script.parent, home, Path(tempfile.gettempdir())])
        for name in ("rename", "replace"):
            patches.wrap(os, name, _rename_across_mounts)
    else:
        mirror = Mirror(scratch)
        folder, script = mirror.copy(folder), mirror.copy(script.parent) / script.name
        os.environ["HOME"] = os.environ["USERPROFILE"] = str(mirror.add(home))
        os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=scratch)
        landlock.allow_writes_only_in(scratch)
        Guard(patches, scratch, refuse_others=True)
    _fall_back(patches, folder, script.parent, levels_up)
    os.chdir(folder)
    os.environ["PWD"] = str(folder)
    return str(script)


def enter_for_now(patches: Patches, scratch: Path) -> None:
    """Redirects relative writes until `patches` exits. The kernel's limits could not be undone."""
    here = Path.cwd()
    os.chdir(Mirror(scratch).copy(here))
    patches.callback(os.chdir, here)
    patches.set(sys, "dont_write_bytecode", True)
    Guard(patches, scratch, refuse_others=False)


def _fall_back(patches: Patches, folder: Path, beside: Path, levels_up: int) -> None:
    """Lets a relative path that finds nothing from `folder` find what it would from `beside`."""
    links = set()
    levels = zip([folder, *folder.parents], [beside, *beside.parents])
    for ours, theirs in itertools.islice(levels, levels_up + 1):
        if ours == theirs:
            break
        for entry in itertools.islice(entries(theirs), MOST_LINKS):
            is_wanted = entry.name != "__init__.py"  # which would turn a folder into a package
            if is_wanted and os.access(ours, os.W_OK) and not os.path.lexists(ours / entry.name):
                link(entry.path, ours / entry.name)
                links.add(str(ours / entry.name))

    def rmtree(original: Callable[..., None], path: Any, *args: Any, **kwargs: Any) -> None:
        whole = os.path.abspath(path)
        if whole in links and os.path.islink(whole):  # which rmtree would refuse
            path = os.readlink(whole)
            os.unlink(whole)
        original(path, *args, **kwargs)

    patches.wrap(shutil, "rmtree", rmtree)


def _rename_across_mounts(rename: Callable[..., None], src: Any, dst: Any, **dir_fds: Any) -> None:
    """One disk can be several overlays, and an unprivileged overlay cannot rename old folders."""
    try:
        rename(src, dst, **dir_fds)
    except OSError as error:
        if error.errno != errno.EXDEV or dir_fds:
            raise
        if os.path.isdir(src) and not os.path.islink(src):
            if os.path.isdir(dst):
                os.rmdir(dst)
            shutil.copytree(src, dst, symlinks=True)
            shutil.rmtree(src)
        else:
            if os.path.lexists(dst):
                os.unlink(dst)
            shutil.copy2(src, dst, follow_symlinks=False)
            os.unlink(src)
