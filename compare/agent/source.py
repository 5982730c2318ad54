"""Runs a .py file or a notebook as `__main__`."""

from __future__ import annotations

import builtins
import itertools
import linecache
import sys
import types
from pathlib import Path

from .magics import Shell


def run_source(
    path: str, seen_as: str, args: list[str], cells: list[str] | None, **names: object
) -> None:
    """Runs the file at `path`, or a notebook's `cells`, which are Python by now.

    `seen_as` is where the program believes that it is, which may be a copy of its folder.
    `names` stand in for builtins.
    """
    main = types.ModuleType("__main__")
    vars(main).update(names, __file__=seen_as)
    sys.modules["__main__"] = main
    sys.argv = [seen_as, *args]
    folders = Path(seen_as).parents
    sys.path.insert(0, str(folders[0]))
    packages = itertools.takewhile(lambda each: (each / "__init__.py").exists(), folders)
    sys.path += [str(each.parent) for each in packages]  # a module may import its own package
    if cells is None:
        with open(path, "rb") as file:
            source = file.read()
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
        return
    sys.path.insert(0, "")
    shell = Shell(vars(main))
    vars(builtins).update(get_ipython=lambda: shell, display=print)
    for number, cell in enumerate(cells, 1):
        name = f"{path} [cell {number}]"
        # AutoGraph and tracebacks look for the source here.
        linecache.cache[name] = (0, None, cell.splitlines(keepends=True), name)
        exec(compile(cell, name, "exec", dont_inherit=True), vars(main))
