"""Gives a process a copy-on-write view of every file system, with the real paths.

The view is built in a mount namespace of the process's own, out of overlay mounts whose changes go
to the scratch folder. What cannot be overlaid is there read-only. See mount_namespaces(7).
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from .libc import call
from .mirror import COPIED_BYTES, entries

_NEW_MOUNT_NAMESPACE, _NEW_USER_NAMESPACE = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_CAPABILITIES_VERSION = 0x20080522
_KERNEL_FOLDERS = {Path("/proc"), Path("/sys"), Path("/dev")}
_SHARED_MEMORY = Path("/dev/shm")  # the one place in those that holds ordinary files


@functools.lru_cache(None)
def is_available() -> bool:
    """Tries it in a child, since a process cannot leave a namespace that turns out useless."""
    if sys.platform != "linux":
        return False
    child = os.fork()
    if not child:
        try:
            options = _unshare()
            _work_in_memory(Path(tempfile.gettempdir()))
            _try_overlay(options)
            _bind_read_only(Path("/"), Path("real"))
            os.chroot("real")
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter(scratch: Path, busy_folders: list[Path]) -> None:
    """Moves this process, which must have one thread, into the view.

    `busy_folders` are where it is likely to write. They stay writable even below a folder that
    belongs to someone else, which an unprivileged overlay could not copy.
    """
    options = _unshare()
    mounts = _mounts()
    os.chdir(scratch)
    try:
        _try_overlay(options)
    except OSError:  # not every file system can hold an overlay's changes
        _work_in_memory(scratch)
    _bind_read_only(Path("/"), Path("real"))
    os.mkdir("view")
    busy = [Path(os.path.realpath(folder)) for folder in [*busy_folders, Path("/var/tmp")]]
    _View(mounts, options, [folder for folder in busy if os.path.isdir(folder)]).show(Path("/"))
    os.chroot("view")
    os.chdir("/")
    if os.geteuid():  # a new user namespace grants capabilities that the user does not have
        call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))


class _View:
    """Builds the view in ./view, given a read-only copy of all the mounts in ./real."""

    def __init__(self, mounts: dict[Path, bool], options: str, busy: list[Path]) -> None:
        self._mounts, self._options, self._busy = mounts, options, busy
        self._bytes_left = COPIED_BYTES

    def show(self, path: Path) -> None:
        """Puts `path` and everything below it in the view, where its mount point already is."""
        inner = {mount for mount in self._mounts if path in mount.parents}
        outermost = [mount for mount in inner if inner.isdisjoint(mount.parents)]
        if path in _KERNEL_FOLDERS:
            self._bind(path)
            outermost = [_SHARED_MEMORY] if path == _SHARED_MEMORY.parent else []
        elif not (self._mounts.get(path, True) and os.path.isdir(path)):
            self._bind(path)
        else:
            try:
                self._overlay(path)
            except OSError:
                # Without privileges, a folder that has a mount below it cannot be overlaid.
                if inner and os.access(path, os.R_OK):
                    return self._rebuild(path)
                self._bind(path)
        for mount in outermost:
            self.show(mount)

    def _overlay(self, path: Path) -> None:
        changes = Path(tempfile.mkdtemp(dir=".")).resolve().relative_to(Path.cwd())
        (changes / "upper").mkdir()
        shutil.copymode(path, changes / "upper")
        for folder in self._busy:
            if path in folder.parents:
                (changes / "upper" / folder.relative_to(path)).mkdir(parents=True, exist_ok=True)
        _mount_overlay(path, changes, Path(f"view{path}"), self._options)

    def _bind(self, path: Path) -> None:
        with contextlib.suppress(OSError):  # what the user cannot reach stays empty
            call("mount", f"real{path}", f"view{path}", None, _BIND | _RECURSIVE, None)

    def _rebuild(self, folder: Path) -> None:
        """Stands a new folder in for this one, and shows its entries one by one."""
        call("mount", tempfile.mkdtemp(dir="."), f"view{folder}", None, _BIND, None)
        for entry in entries(folder):
            place = Path(f"view{entry.path}")
            with contextlib.suppress(OSError):  # it has just gone, or cannot be read
                if entry.is_symlink():
                    place.symlink_to(os.readlink(entry.path))
                elif self._should_copy(entry):
                    self._bytes_left -= entry.stat().st_size
                    shutil.copy2(entry.path, place)
                else:
                    (place.mkdir if entry.is_dir() else place.touch)()
                    self.show(Path(entry.path))

    def _should_copy(self, entry: os.DirEntry[str]) -> bool:
        is_small = entry.is_file() and entry.stat().st_size <= self._bytes_left
        return is_small and os.access(entry.path, os.R_OK | os.W_OK)


def _unshare() -> str:
    """Takes a private mount namespace. Returns the overlay options that work in it."""
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", _NEW_MOUNT_NAMESPACE)
        is_privileged = Path("/proc/self/uid_map").read_bytes().split()[2] == b"4294967295"
    except PermissionError:
        call("unshare", _NEW_USER_NAMESPACE | _NEW_MOUNT_NAMESPACE)
        Path("/proc/self/setgroups").write_bytes(b"deny")
        Path("/proc/self/uid_map").write_bytes(b"%d %d 1" % (user, user))
        Path("/proc/self/gid_map").write_bytes(b"%d %d 1" % (group, group))
        is_privileged = False
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    # Without `volatile`, the end of each run would wait for the whole disk to be synced.
    return "volatile," + ("redirect_dir=on" if is_privileged else "userxattr")


def _mounts() -> dict[Path, bool]:
    """Each mount point, and whether it needs an overlay."""
    found = {}
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, escaped, kind, options = line.split(b" ")[:4]
        point = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        found[Path(os.fsdecode(point))] = options.startswith(b"rw") and kind != b"autofs"
    return found


def _work_in_memory(folder: Path) -> None:
    call("mount", "tmpfs", folder, "tmpfs", 0, None)
    os.chdir(folder)


def _try_overlay(options: str) -> None:
    for name in ("trial/lower", "trial/upper"):
        os.makedirs(name)
    _mount_overlay(Path("trial/lower"), Path("trial"), Path("trial/lower"), options)
    os.mkdir("trial/lower/written")


def _mount_overlay(lower: Path, changes: Path, target: Path, options: str) -> None:
    (changes / "work").mkdir()
    escaped = re.sub(r"[\\,:]", r"\\\g<0>", str(lower))
    layers = f"lowerdir={escaped},upperdir={changes}/upper,workdir={changes}/work"
    call("mount", "overlay", target, "overlay", 0, f"{layers},{options}")


def _bind_read_only(source: Path, target: Path) -> None:
    target.mkdir()
    call("mount", source, target, None, _BIND | _RECURSIVE, None)
    attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_CWD, target, _AT_RECURSIVE, attributes, len(attributes))
