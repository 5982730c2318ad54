"""Runs a TF1 program for a few updates, or opens its recording, and gathers the facts."""

import contextlib
import io
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from ...agent.remedies import remedy
from ...diagnose.words import counted
from ...errors import InputError
from ...result import Node, Source
from ...run.script import Script
from ...trace.codec import read_message
from ...trace.events import End, Events, Evidence, Happening, Training
from ...trace.jobs import Job
from ...trace.recording import Recording, is_recording
from . import traces, traps
from .facts import TOPICS, Fact, Study

UPDATES = 10  # enough for each optimizer of a GAN to take its turn, and for a batch to change
STUDY = "explanation"  # the member of a recording that holds what the observer sent
_NOT_RECORDED = "the layers, {}penalties, clipping, the schedule, or slips other than a broadcast"


@dataclass(frozen=True)
class Explanation:
    name: str
    updates: int  # that were watched
    finished: bool  # the script ended within them
    facts: list[Fact]
    notes: list[str]
    exhibits: "Shown" = field(repr=False)


@dataclass(frozen=True)
class Shown:
    """What only the page has."""

    source: Source
    graph: list[Node]


def study_job(updates: int | None = None) -> Job:
    return Job(True, updates or UPDATES, evidence=[1], observer="migrate.explain.observer")


def explain_program(
    path: Path,
    *,
    args: Sequence[str] = (),
    python: str | None = None,
    updates: int | None = None,
    timeout: float | None = None,
    show_output: bool = False,
) -> Explanation:
    if is_recording(path):
        with contextlib.closing(Recording(path)) as recording:
            return explain_recording(recording)
    with contextlib.closing(Script(path, True, args, python, timeout, show_output)) as script:
        return explain_script(script, updates)


def explain_script(script: Script, updates: int | None = None) -> Explanation:
    with script.trace(study_job(updates)) as messages:
        return _explain(script.name, Source(script.name, _text(script.source)), list(messages))


def explain_recording(recording: Recording) -> Explanation:
    about = json.loads(recording.read("recording.json") or "{}")
    source = Source(about.get("script", recording.name), _text(recording.source))
    if saved := recording.read(STUDY):
        file, messages = io.BytesIO(saved), [None]
        while not isinstance(messages[-1], End):
            messages.append(read_message(file))
        return _explain(recording.name, source, messages)
    with recording.trace(Job(True, 1, evidence=[1])) as events:
        found = _explain(recording.name, source, list(events))
    lacks = _NOT_RECORDED.format("starts, state, draws, " * bool(recording.unchecked))
    note = f"This recording does not hold {lacks}. Explain the script, or record it again."
    return replace(found, updates=1, notes=[*found.notes, note])


def _explain(name: str, source: Source, messages: list[Any]) -> Explanation:
    end: End = messages[-1]
    trace: list[Happening] = [each for m in messages if isinstance(m, Events) for each in m.events]
    study, evidence, training = (
        _first([*messages, *trace], kind) for kind in (Study(), Evidence(1), Training())
    )
    updates = sum(end.runs)
    said = end.traceback or end.error
    if said and not updates:
        raise InputError(f"{name} failed:\n{said}\n{remedy(said, legacy=True) or ''}".strip())
    facts = [*traces.variables(trace, study.families, bool(updates)), *traces.randomness(trace)]
    facts += [*study.facts, *traces.assignments(trace), *traces.broadcasts(evidence)]
    if not study.facts:
        facts += traces.update(evidence, training)
    has_schedule = any(fact.topic == "schedule" for fact in facts)
    for optimizer in [fact for fact in facts if "class" in fact.details]:
        facts += traps.of_optimizer(optimizer, has_schedule)
    for file, code in (study.sources or {source.path: source.text}).items():
        facts += traps.in_source(file, code, study.signs)
    # No Keras schedule matches one that stands still.
    stalled = {fact.location for fact in facts if fact.details.get("kind") == "decay"}
    facts = [
        f for f in facts if not (f.location in stalled and "schedules" in str(f.details.get("tf2")))
    ]
    unique = {_gist(fact): _relative(fact) for fact in facts}
    notes = [f"It failed after {counted(updates)}: {end.error}"] * bool(end.error)
    notes += [end.obstacle] if end.obstacle else []
    notes += study.notes
    return Explanation(
        name,
        updates,
        not (end.stopped or end.error),
        sorted(unique.values(), key=lambda fact: TOPICS.index(fact.topic)),
        notes,
        Shown(source, [Node(**node) for node in training.graph or ()]),
    )


def _text(code: bytes) -> str:
    try:
        return decode_source(code)
    except (SyntaxError, UnicodeDecodeError):  # running it has then failed, and said why
        return ""


def _first(found: Iterable[Any], default: Any) -> Any:
    return next((each for each in found if type(each) is type(default)), default)


def _gist(fact: Fact) -> object:
    """Facts with the same gist are told once."""
    return fact.text, fact.details["tf2"] if fact.topic == "traps" else fact.location


def _relative(fact: Fact) -> Fact:
    return replace(
        fact, location=fact.location and fact.location.removeprefix(os.getcwd() + os.sep)
    )
