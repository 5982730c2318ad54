"""Refuses, before anything is started, a file that cannot be a script."""

import ast
from pathlib import Path

from ..agent.source import code_cells
from ..errors import InputError

WORKER = Path(__file__).parents[1] / "agent" / "worker.py"
_LARGEST_BYTES = 100_000_000


def worker_command(python: str, mode: str, side: str, script: Path) -> list[str]:
    return [python, str(WORKER), mode, side, str(script), *imported_modules(script)]


def imported_modules(script: Path) -> list[str]:
    """What a script imports, for a worker to load once ahead of all the runs."""
    try:
        nodes = list(ast.walk(ast.parse(read_source(script))))
    except SyntaxError:
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return names + [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module
    ]


def notebook_cells(path: Path) -> list[str] | None:
    """The code cells of a notebook, or None for a script."""
    return code_cells(path.read_bytes()) if path.suffix.lower() == ".ipynb" else None


def read_source(path: Path) -> bytes:
    """The code in a script or notebook. Refuses what is neither."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise InputError(
                f"{path} is over {_LARGEST_BYTES // 10**6} MB: too large for a script."
            )
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() == ".ipynb":
        try:
            return "\n\n".join(code_cells(source)).encode()
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{path} is not a Jupyter notebook that can be read: {error}"
            ) from None
    if b"\0" in source:
        raise InputError(
            f"{path} is neither Python source nor a recording. If it is UTF-16, save it as UTF-8."
        )
    return source
