"""What `get_ipython()` gives a notebook. IPython itself may not be installed where it runs."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import runpy
import shlex
import sys
from types import FrameType
from typing import Any

from .patches import Patches

_TIMING_OPTIONS = re.compile(r"^(-[nrp]\s*\d+\s+|-[qotc]\s+)*")


class Shell:
    """Carries out the magics that change what Python code does. Reports the others as skipped."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace
        self.config: dict[str, Any] = {}

    def run_line_magic(self, name: str, line: str) -> Any:
        if name in ("time", "timeit", "prun"):
            return _evaluate(_TIMING_OPTIONS.sub("", line), sys._getframe(1))
        line = self._expand(line)
        if name == "pwd":
            return os.getcwd()
        if name == "cd":
            try:
                os.chdir(os.path.expanduser(re.sub(r"^-q\s+", "", line).strip("'\"") or "~"))
            except OSError as error:  # IPython too only prints it
                print(error)
        elif name in ("env", "set_env") and re.search("[= ]", line):
            key, value = re.split("[= ]", line, maxsplit=1)
            os.environ[key] = value.lstrip("= ")
        elif name == "pylab":
            exec("import numpy, matplotlib, numpy as np; from pylab import *", self.user_ns)
        elif name == "run":
            self._run(shlex.split(line))
        else:
            _skip(f"%{name} {line}")
        return None

    def magic(self, text: str) -> Any:
        name, _, line = text.lstrip("%").partition(" ")
        return self.run_line_magic(name, line)

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name not in ("writefile", "file"):
            return _skip(f"%%{name} {line}")
        *options, path = shlex.split(self._expand(line))
        mode = "a" if {"-a", "--append"} & set(options) else "w"
        with open(os.path.expanduser(path), mode, encoding="utf-8") as file:
            file.write(cell)
        importlib.invalidate_caches()

    def system(self, command: str) -> None:
        _skip(f"!{command}")

    system_raw = system

    def getoutput(self, command: str) -> list[str]:
        self.system(command)
        return []

    def _run(self, words: list[str]) -> None:
        shared = dict(self.user_ns) if words[0] == "-i" else None
        with Patches() as patches:
            patches.set(sys, "argv", words[1:] if shared else words)
            path = sys.argv[0] if os.path.isfile(sys.argv[0]) else sys.argv[0] + ".py"
            names = runpy.run_path(path, shared, "__main__")
        self.user_ns.update({key: names[key] for key in names if not key.startswith("__")})

    def _expand(self, line: str) -> str:
        """Fills in `$name` and `{expression}`."""

        def value(match: Any) -> str:
            with contextlib.suppress(Exception):
                return str(eval(match[1] or match[2], self.user_ns))
            return match[0]

        return re.sub(r"\$(\w+)|\{([^{}]+)\}", value, line).strip()


def _evaluate(code: str, caller: FrameType) -> Any:
    """Runs an expression or a statement once, as if it stood on the caller's line."""
    placed, file = "\n" * (caller.f_lineno - 1) + code, caller.f_code.co_filename
    try:
        compiled = compile(placed, file, "eval", dont_inherit=True)
    except SyntaxError:
        compiled = None
    compiled = compiled or compile(placed, file, "exec", dont_inherit=True)
    return eval(compiled, caller.f_globals, caller.f_locals)


def _skip(command: str) -> None:
    print(f"tfparity: skipped {command.strip()!r}", file=sys.stderr)
