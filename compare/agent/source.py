"""Runs a .py file or a notebook as `__main__`."""

from __future__ import annotations

import json
import linecache
import os
import re
import sys
import types
from typing import Any

_PYTHON_CELL_MAGICS = ("%%time", "%%capture")
_IPYTHON_LINE = re.compile(r"(\s*)(?:%time\s+(.*)|(?:\w+\s*=\s*)?[%!].*|\?.*|[\w.]+\?+\s*)$")


def run_source(path: str, seen_as: str, args: list[str], cells: list[str] | None) -> None:
    """`seen_as` is where the program believes that it is, which may be a copy of its folder."""
    main = types.ModuleType("__main__")
    main.__file__ = seen_as
    sys.modules["__main__"] = main
    sys.argv = [seen_as, *args]
    sys.path.insert(0, os.path.dirname(seen_as))
    root = os.path.dirname(path)
    while os.path.exists(os.path.join(root, "__init__.py")):  # a module may import its own package
        root = os.path.dirname(root)
        sys.path.append(root)
    with open(path, "rb") as file:
        source = file.read()
    if cells is None:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
        return
    vars(main)["display"] = print
    for number, cell in enumerate(cells, 1):
        exec(_compile_cell(cell, f"{path} [cell {number}]"), vars(main))


def code_cells(notebook: bytes) -> list[str]:
    document = json.loads(notebook)
    cells = document["cells"] if "cells" in document else document["worksheets"][0]["cells"]
    code = (cell for cell in cells if cell["cell_type"] == "code")
    return ["".join(cell.get("source", cell.get("input", ""))) for cell in code]


def _compile_cell(cell: str, name: str) -> Any:
    if cell.lstrip().startswith("%%") and not cell.lstrip().startswith(_PYTHON_CELL_MAGICS):
        cell = ""
    lines = cell.split("\n")
    while True:
        # AutoGraph and tracebacks look for the source here.
        linecache.cache[name] = (0, None, [line + "\n" for line in lines], name)
        try:
            return compile("\n".join(lines), name, "exec", dont_inherit=True)
        except SyntaxError as error:
            # Only a line that Python refuses is IPython's: `% value` may continue an expression.
            index = min(error.lineno or 1, len(lines)) - 1
            magic = _IPYTHON_LINE.match(lines[index])
            if not magic:
                raise
            lines[index] = magic.group(1) + (magic.group(2) or "pass")
