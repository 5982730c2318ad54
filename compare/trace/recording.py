"""A legacy program's run, saved to a file.

The file is a ZIP archive, whose checksums reveal damage. `recording.json` gives the format version
and the script's name, `source` its code, and the other members are traces. docs/reference.md
describes them.
"""

import contextlib
import json
import sys
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from ..errors import InputError
from . import format1
from .codec import read_message
from .digests import digest
from .events import End, Event, Updates
from .jobs import Job, Sharing

VERSION = 2
FORMAT = "tfparity recording"
EVIDENCE = list(range(1, 8))  # enough to explain a difference in the first five updates
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


def is_recording(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"
    return False


def member_for(job: Job) -> str:
    """The trace that answers this job best."""
    if job.probe or job.redraw:
        return "flat" if job.probe else "above" if job.redraw > 0 else "below"
    is_early = job.limit is not None and job.limit <= len(EVIDENCE)
    return "evidence" if job.evidence and is_early else "run"


class Recording:
    shares_memory = False

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            about = json.loads(self._archive.read("recording.json"))
            self._version = about["version"]
            if self._version > VERSION:
                raise InputError(
                    f"{path} is a recording in format {self._version}, and this tfparity reads "
                    f"up to format {VERSION}. Upgrade tfparity."
                )
            if self._archive.testzip():
                raise zipfile.BadZipFile
            self.source = self._archive.read("source")
            self.limit: int | None = about["limit"]  # if the script went on past what was saved
            self._files: dict[str, str] = about.get("files", {})
        self.unchecked = format1.UNCHECKED if self._version == 1 else []
        self.sharing = Sharing(one_stream=self._version == 1)

    def close(self) -> None:
        self._archive.close()

    def changed_files(self) -> Iterator[str]:
        """The data files that the original read, which are still here and hold something else."""
        for name, recorded in self._files.items():
            if Path(name).is_file():
                with contextlib.suppress(OSError), open(name, "rb") as file:
                    yield from [name] * (digest(file) != recorded)

    def read(self, name: str) -> bytes | None:
        with self._reading():
            return self._archive.read(name) if name in self._archive.namelist() else None

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Event]]:
        name = member_for(job)
        with self._reading():
            member = self._archive.open(name if name in self._archive.namelist() else "run")
        with member:
            yield self._events(member, sys.maxsize if job.limit is None else job.limit)

    def _events(self, member: IO[bytes], left: int) -> Iterator[Event]:
        events = (
            format1.upgraded(member)
            if self._version == 1
            else iter(lambda: read_message(member), None)
        )
        event = None
        while not isinstance(event, End):
            with self._reading():
                event = next(events)
            if isinstance(event, Updates):
                if len(event.after) > left:
                    yield from [replace(event, after=event.after[:left])] * bool(left)
                    event = End(stopped=True)
                else:
                    left -= len(event.after)
            yield event

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (*_DAMAGE, OSError):
            raise InputError(
                f"{self.name} is damaged, or is not a recording. Make it again with "
                "`tfparity record`."
            ) from None
