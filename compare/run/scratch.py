"""The folder that takes one run's writes. agent/sandbox sends them there."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..agent.sandbox.mirror import SCRATCH_PREFIX, Mirror


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def unmask(text: str, scratch: Path) -> str:
    """Puts the user's own paths back into a message from a run that worked in a mirror."""
    root = Path(Path.cwd().anchor)
    return text.replace(str(Mirror(scratch).stand_in(root)), root.drive)
