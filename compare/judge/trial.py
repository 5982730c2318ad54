"""Runs the two programs against each other, as often and in as many ways as the verdict needs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ..agent.messages import End, Job, Updates
from .follower import Enough, Follower
from .legacy import Again, Legacy
from .starts import Choices

_KEPT_BYTES = 64_000_000


class Traced(Protocol):
    def trace(self, job: Job) -> contextlib.AbstractContextManager[Iterator[Any]]: ...


class Played(Protocol):
    def play(self, job: Job, listen: Callable[[Any], Any]) -> None: ...


class Trial:
    def __init__(
        self,
        old: Traced,
        new: Played,
        limit: int | None,
        mapping: dict[str, str],
        progress: Callable[[str], None],
    ) -> None:
        self.limit = limit
        self.choices = Choices(mapping)
        self._old, self._new, self._progress = old, new, progress
        self._jobs = {True: Job(legacy=True, limit=limit), False: Job(legacy=False)}
        self._kept: dict[str, list[Any]] = {}

    @property
    def used_xla_throughout(self) -> bool:
        return self._jobs[False].xla

    def free(self, impatient: bool) -> Follower:
        """Both programs as they are, from one start."""
        return self._pass(
            "running both", {}, {"limit": self.limit}, impatient=impatient, count=True
        )

    def lockstep(self, limit: int | None, jitter: int = 0) -> Follower:
        """The rewrite makes each update from the legacy values."""
        job = {"limit": self._within(limit), "lockstep": True, "jitter": jitter, "xla": False}
        return self._pass("telling rounding from a difference", {}, job)

    def examine(
        self,
        updates: Sequence[int],
        choices: Choices | None = None,
        probe: str | None = None,
        lockstep: bool = True,
    ) -> Follower:
        """Gathers evidence at these updates."""
        both = {"limit": self._within(max(updates)), "evidence": list(updates)}
        job = {**both, "lockstep": lockstep, "xla": False}
        return self._pass("gathering evidence", {**both, "probe": probe}, job, choices=choices)

    def _within(self, limit: int | None) -> int | None:
        return min(filter(None, [limit, self.limit]), default=None)

    def _pass(
        self,
        doing: str,
        legacy_changes: dict[str, Any],
        eager_changes: dict[str, Any],
        choices: Choices | None = None,
        count: bool = False,
        **options: Any,
    ) -> Follower:
        def progress(updates: int) -> None:
            self._progress(f"{doing}: update {updates:,}")

        while True:
            self._progress(doing)
            job = replace(self._jobs[False], **eager_changes)
            try:
                with self._legacy(replace(self._jobs[True], **legacy_changes)) as messages:
                    legacy = Legacy(messages)
                    follower = Follower(
                        legacy, job, choices or self.choices, progress=progress, **options
                    )
                    with contextlib.suppress(Enough):
                        self._new.play(job, follower.listen)
                    if count or job.evidence:
                        follower.count_legacy()
                return follower
            except Again as again:
                self._jobs[again.legacy] = replace(self._jobs[again.legacy], **again.changes)
                if again.changes:  # the starts may be other values now
                    (choices or self.choices).starts.clear()

    @contextlib.contextmanager
    def _legacy(self, job: Job) -> Iterator[Iterator[Any]]:
        """The legacy trace, from memory if it was small and has been read whole."""
        kept = self._kept.get(repr(job))
        if kept:
            yield iter(kept)
            return

        def keeping(messages: Iterator[Any]) -> Iterator[Any]:
            seen, size = [], 0
            for message in messages:
                size += message.after.nbytes if isinstance(message, Updates) else 0
                seen.append(message)
                if size > _KEPT_BYTES:
                    seen.clear()
                if isinstance(message, End) and seen:
                    self._kept[repr(job)] = seen
                yield message

        with self._old.trace(job) as messages:
            yield keeping(messages)
