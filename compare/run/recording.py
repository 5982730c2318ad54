"""A legacy program's run, saved to a file.

The file is a ZIP archive, whose checksums reveal damage. `recording.json` gives the format version
and the script's name, `source` its code, and the other members are traces: frames as in
watch/messages.py. docs/reference.md describes them.
"""

import contextlib
import json
import sys
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..agent.messages import End, Job, Redo, Updates, read_message, write_message
from ..agent.remedies import remedy
from ..errors import InputError
from ..files import replacing
from .script import Script

VERSION = 1
_FORMAT = "tfparity recording"
_EVIDENCE = list(range(1, 8))  # enough to explain a difference in the first five updates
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


def record(script: Script, path: Path, limit: int | None = None) -> int:
    """Saves the script's run. Returns the number of updates."""
    job = Job(legacy=True, limit=limit)
    while True:
        try:
            with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
                return _write(script, archive, job)
        except _Again as again:
            job = replace(job, **again.args[0])


class _Again(Exception):
    pass


def _write(script: Script, archive: zipfile.ZipFile, job: Job) -> int:
    archive.writestr("source", script.source)
    with archive.open("run", "w", force_zip64=True) as member:
        count, end = _copy(script, job, member)
    if end.error:
        advice = remedy(end.traceback or end.error, legacy=True) or ""
        said = end.traceback or end.error
        raise InputError(f"{script.name} failed after {count:,} updates:\n{said}\n{advice}".strip())
    if not count:
        raise InputError(f"{script.name} makes no updates, so there is nothing to record.")
    about = {"format": _FORMAT, "version": VERSION, "script": Path(script.name).name}
    archive.writestr(
        "recording.json", json.dumps({**about, "limit": count if end.stopped else None})
    )
    # What a diagnosis may later ask for, and cannot get once the script is gone.
    opening = replace(job, limit=len(_EVIDENCE), evidence=_EVIDENCE)
    for probe in (None, "flat", "pattern"):
        with archive.open(probe or "evidence", "w", force_zip64=True) as member:
            _copy(script, replace(opening, probe=probe), member)
    return count


def _copy(script: Script, job: Job, member: IO[bytes]) -> tuple[int, End]:
    count = 0
    with script.trace(job) as messages:
        for message in messages:
            if isinstance(message, Redo):
                raise _Again(message.changes)
            if isinstance(message, Updates):
                count += len(message.after)
            if getattr(message, "location", None):  # the file will be read on other machines
                message.location = Path(message.location).name
            write_message(member, message)
    return count, message


class Recording:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            about = json.loads(self._archive.read("recording.json"))
            if about["version"] > VERSION:
                raise InputError(
                    f"{path} is a recording in format {about['version']}, and this tfparity reads "
                    f"up to format {VERSION}. Upgrade tfparity."
                )
            if self._archive.testzip():
                raise zipfile.BadZipFile
            self.source = self._archive.read("source")
            self.limit: int | None = about["limit"]  # if the script went on past what was saved

    def close(self) -> None:
        self._archive.close()

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Any]]:
        early = job.limit is not None and job.limit <= len(_EVIDENCE)
        name = job.probe or ("evidence" if job.evidence and early else "run")
        with self._reading():
            member = self._archive.open(name)
        with member:
            yield self._messages(member, job.limit)

    def _messages(self, member: IO[bytes], limit: int | None) -> Iterator[Any]:
        message, left = None, sys.maxsize if limit is None else limit
        while not isinstance(message, End):
            with self._reading():
                message = read_message(member)
            if isinstance(message, Updates):
                if len(message.after) > left:
                    yield from [Updates(message.after[:left])] if left else []
                    message = End(stopped=True)
                else:
                    left -= len(message.after)
            yield message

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
