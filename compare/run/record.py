"""`tfparity record`: saves a legacy program's run, with all that a later check may ask of it."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from ..agent.remedies import remedy
from ..errors import InputError
from ..files import replacing
from ..migrate.explain.explanation import STUDY, UPDATES, study_job
from ..trace.codec import write_message
from ..trace.events import UNSURE, Declaration, End, Updates, Variable, weight
from ..trace.jobs import Job
from ..trace.recording import EVIDENCE, FORMAT, VERSION, member_for
from .passes import Meter
from .script import Script

LARGEST_BYTES = 100_000_000  # of the run: about what a Git host takes in one file


class _Copied(NamedTuple):
    updates: int
    end: End
    variables: list[Variable]


def record(
    script: Script,
    path: Path,
    limit: int | None = None,
    largest: int = LARGEST_BYTES,
    progress: Callable[[str], None] = lambda status: None,
) -> int:
    """Saves the script's run. Returns the number of updates."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("source", script.source)
        job = Job(legacy=True, limit=limit)
        run = _copy(
            script, replace(job, digests=True), archive, largest, Meter("recording", progress)
        )
        if run.end.error:
            said = run.end.traceback or run.end.error
            advice = remedy(said, legacy=True) or ""
            raise InputError(
                f"{script.name} failed after {run.updates:,} updates:\n{said}\n{advice}".strip()
            )
        if not run.updates:
            raise InputError(f"{script.name} makes no updates, so there is nothing to record.")
        about = {"format": FORMAT, "version": VERSION, "script": Path(script.name).name}
        about.update(limit=run.updates if run.end.stopped else None, files=run.end.files)
        archive.writestr("recording.json", json.dumps(about))
        # What a diagnosis may later ask for, and cannot get once the script is gone.
        jobs = [replace(job, limit=min(run.updates, len(EVIDENCE)), evidence=EVIDENCE)]
        jobs += [replace(job, limit=1, evidence=[1], operations=False, probe=True)]
        if sizes := sorted({v.size for v in run.variables if v.origin.kind == UNSURE}):
            jobs += [replace(job, redraw=sign, redrawn=sizes) for sign in (1, -1)]
        for each in jobs:
            _copy(script, each, archive)
        _copy(script, study_job(min(run.updates, UPDATES)), archive, name=STUDY)
    return run.updates


def _copy(
    script: Script,
    job: Job,
    archive: zipfile.ZipFile,
    largest: float = float("inf"),
    meter: Callable[[int], None] = lambda updates: None,
    name: str | None = None,
) -> _Copied:
    count = size = 0
    variables = []
    with (
        archive.open(name or member_for(job), "w", force_zip64=True) as member,
        script.trace(job) as events,
    ):
        for event in events:
            rows = len(event.after) if isinstance(event, Updates) else 0
            if size + weight(event) > largest:
                fit = count + int(rows * (largest - size) // weight(event))
                raise InputError(_too_large(script.name, largest, fit))
            count, size = count + rows, size + weight(event)
            meter(count)
            declarations = [
                each for each in getattr(event, "events", ()) if isinstance(each, Declaration)
            ]
            variables += [variable for each in declarations for variable in each.variables]
            if not (job.redraw and rows):
                write_message(member, event, _portable)
    assert isinstance(event, End)
    return _Copied(count, event, variables)


def _portable(name: str, value: object) -> object:
    """The file will be read on other machines."""
    if name == "sources" and isinstance(value, dict):
        return {PurePath(file).name: text for file, text in value.items()}
    if name == "locations" and isinstance(value, dict):
        return {key: _portable("location", each) for key, each in value.items()}
    return PurePath(value).name if name == "location" and isinstance(value, str) else value


def _too_large(name: str, largest: float, updates: int) -> str:
    fits = (
        f"The first {updates:,} updates would fit: pass --updates {updates}"
        if updates
        else "Not even one update would fit: make the model smaller"
    )
    return (
        f"A recording of {name} would be over {largest / 1e6:,g} MB. {fits}, or raise --max-size."
    )
