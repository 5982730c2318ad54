"""Runs the rewrite beside the legacy program, once at a time."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..errors import InputError
from ..matching.transforms import Link
from ..trace.events import End, Event, SharedUpdates, weight
from ..trace.jobs import Job, Pass, Sharing
from ..trace.ring import Ring

_KEPT_BYTES = 64_000_000  # of a legacy trace, so that the next pass need not run it again
_MOST_REPEATS = 6  # of one pass, each of which has to pair more variables than the last


class Traced(Protocol):
    shares_memory: bool

    def trace(self, job: Job) -> contextlib.AbstractContextManager[Iterator[Event]]: ...


class Followed(Traced, Protocol):
    def follow(
        self, job: Job, legacy: Iterator[Event], progress: Callable[[int], None]
    ) -> Pass: ...


@dataclass(frozen=True)
class Setup:
    """How variables are paired and draws are shared. Each pass adds the links that it finds."""

    links: list[Link] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)
    options: list[int] = field(default_factory=list)  # at each choice made so far
    complete: bool = True
    sharing: Sharing = Sharing()
    legacy_sharing: Sharing = Sharing()


@dataclass(frozen=True)
class Options:
    limit: int | None = None
    mapping: dict[str, str] = field(default_factory=dict)
    allow: frozenset[str] = frozenset()
    with_losses: bool = False
    progress: Callable[[str], None] = lambda status: None


class Passes:
    def __init__(self, old: Traced, new: Followed, options: Options, setup: Setup) -> None:
        self._execution = contextlib.ExitStack()  # of the legacy program
        self.old, self.new, self.options, self.setup = old, new, options, setup
        self._memory = Ring.create() if old.shares_memory and new.shares_memory else None
        self._kept: dict[str, list[Event]] = {}
        self._open: tuple[str, Iterator[Event]] | None = None

    def close(self) -> None:
        self._close_legacy()
        if self._memory is not None:
            os.close(self._memory)

    def run(self, doing: str, limit: int | None = None, **changes: Any) -> Pass:
        """One pass under the current setup, repeated if a start came too late."""
        options, meter = self.options, Meter(doing, self.options.progress)
        shared = {k: v for k, v in changes.items() if k in ("evidence", "operations", "probe")}
        limit = min(filter(None, [limit, options.limit]), default=None)
        ring = None if self._memory is None else f"/proc/{os.getpid()}/fd/{self._memory}"
        for _ in range(_MOST_REPEATS):
            setup = self.setup
            legacy_limit = limit if shared else options.limit
            legacy = Job(True, legacy_limit, sharing=setup.legacy_sharing, ring=ring, **shared)
            job = Job(
                False, limit, sharing=setup.sharing, follows=True, links=setup.links, **changes
            )
            choices = setup.choices[len(setup.options) :]
            job = replace(
                job,
                ring=ring,
                choices=choices,
                mapping=options.mapping,
                allow=sorted(options.allow),
            )
            found = self.new.follow(job, self._legacy(legacy), meter)
            if found.input_error:
                raise InputError(found.input_error)
            made = found.correspondence
            if len(made.links) <= len(setup.links):
                break
            complete = setup.complete and made.complete
            self.setup = replace(
                setup, links=made.links, options=setup.options + made.options, complete=complete
            )
            if not found.repeat:
                break
        return found

    def examine(self, updates: Sequence[int], **changes: Any) -> Pass:
        """Gathers evidence at these updates, each made from the legacy values."""
        changes = {"lockstep": True, "evidence": list(updates), **changes}
        return self.run("gathering evidence", max(updates), **changes)

    def trace(self, job: Job) -> list[Event]:
        """All of one side's events, but for its rows of values."""
        setup = self.setup
        job = replace(job, sharing=setup.legacy_sharing if job.legacy else setup.sharing)
        self._close_legacy()
        with (self.old if job.legacy else self.new).trace(job) as events:
            return [each for event in events for each in getattr(event, "events", ())]

    def _legacy(self, job: Job) -> Iterator[Event]:
        """The legacy trace: what is remembered of it, and then the rest of that same execution."""
        key = repr(job)
        kept = self._kept.get(key, [])
        if kept and isinstance(kept[-1], End):
            yield from kept
            return
        if not (kept and self._open and self._open[0] == key):
            self._close_legacy()
            self._open = key, self._execution.enter_context(self.old.trace(job))
            kept = self._kept[key] = []
        yield from list(kept)
        size = sum(map(weight, kept))
        for event in self._open[1]:
            size += _KEPT_BYTES + 1 if isinstance(event, SharedUpdates) else weight(event)
            kept.append(event)
            if size > _KEPT_BYTES:
                kept.clear()
                self._kept.pop(key, None)
            yield event

    def _close_legacy(self) -> None:
        self._open = None
        self._execution.close()


class Meter:
    """Tells the user how far a pass has come, and how fast."""

    def __init__(self, doing: str, progress: Callable[[str], None]) -> None:
        self._doing, self._progress = doing, progress
        self._first: tuple[float, int] | None = None
        progress(doing)

    def __call__(self, updates: int) -> None:
        if self._first is None or updates <= self._first[1]:
            self._first = time.monotonic(), updates
            return self._progress(f"{self._doing}: update {updates:,}")
        rate = (updates - self._first[1]) / (time.monotonic() - self._first[0])
        self._progress(f"{self._doing}: update {updates:,}, {rate:,.{int(rate < 10)}f} a second")
