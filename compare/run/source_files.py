"""Reads a script or notebook, and refuses before anything is started a file that is neither."""

from pathlib import Path

from ..errors import InputError
from .notebooks import code_cells
from .preloading import slow_imports

WORKER = Path(__file__).parents[1] / "agent" / "worker.py"
_LARGEST_BYTES = 100_000_000


def worker_command(python: str, mode: str, side: str, script: Path) -> list[str]:
    imports = slow_imports(read_source(script), script.parent)
    return [python, str(WORKER), mode, side, str(script), *imports]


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
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a Jupyter notebook that can be read: {error}"
            ) from None
    if b"\0" in source:
        raise InputError(
            f"{path} is neither Python source nor a recording. If it is UTF-16, save it as UTF-8."
        )
    return source
