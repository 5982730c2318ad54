"""Runs instrumented source in a script's place. This runs on Python 3.7 too."""

from __future__ import annotations

import json
import linecache
import re
import sys
from collections.abc import Callable
from typing import Any

FILE = "<watched script>"


class _FirstLine(BaseException):
    """The runner has set up `__main__`, and was about to run the script as it is."""


class Substitute:
    """The script's first argument names a JSON file, the `order`, which holds the source."""

    def __init__(self, program: Callable[[], Any]) -> None:
        def stop(frame: Any, event: str, arg: Any) -> None:
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
                raise _FirstLine

        sys.settrace(stop)
        try:
            program()
        except _FirstLine:
            pass
        finally:
            sys.settrace(None)
        self.namespace = vars(sys.modules["__main__"])
        with open(sys.argv.pop(1), encoding="utf-8") as file:
            self.order = json.load(file)

    def run(self) -> str | None:
        """Returns the error that ended it, if any."""
        source = self.order["source"]
        linecache.cache[FILE] = (0, None, source.splitlines(True), FILE)
        try:
            exec(compile(source, FILE, "exec", dont_inherit=True), self.namespace)
        except SystemExit as exit:
            return None if exit.code in (0, None) else f"it exited with {exit.code!r}"
        except Exception as raised:
            lines = f"{type(raised).__name__}: {raised}".strip().splitlines()
            said = [line for line in lines if re.match(r"\S|\s+\w+Error", line)]
            said = [line for line in said if not line.startswith("Original stack")]
            buried = lines[0].endswith(("in user code:", "Graph execution error:"))
            return str(said[-1] if buried else lines[0]).strip(" .:")
        return None
