"""Has the kernel refuse writes outside one folder. See landlock(7)."""

from __future__ import annotations

import os
import struct
import sys
from pathlib import Path

from .libc import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITE_FILE, _REMOVE_AND_MAKE, _MOVE, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_RIGHTS_BY_VERSION = [_WRITE_FILE | _REMOVE_AND_MAKE, _MOVE, _TRUNCATE]


def version() -> int:
    """The version of Landlock that this system has, or 0."""
    try:
        return sys.platform == "linux" and call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def allow_writes_only_in(folder: Path) -> None:
    """Binds this thread and all that it starts. Does nothing on a system without Landlock."""
    writes = sum(_RIGHTS_BY_VERSION[: version()])
    if not writes:
        return
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("Q", writes), 8, 0)
    # multiprocessing keeps its locks in /dev/shm.
    for path, rights in [(str(folder), writes), ("/dev", _WRITE_FILE), ("/dev/shm", writes)]:
        if os.path.isdir(path):
            opened = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights, opened)
            call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(opened)
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
