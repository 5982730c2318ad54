"""Follows the rewrite beside the legacy trace, and sums the two up in a Pass."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Callable

import numpy as np

from ..errors import InputError
from ..judge import evaluations
from ..judge import tolerances as t
from ..judge.residuals import Steps
from ..matching.mapping import refuse_unknown_names
from ..trace.arrays import sampled
from ..trace.events import Draw, End, Evaluation, Evidence, Training, Unshared
from ..trace.jobs import UPDATE, Job, Pass, Progress, Side
from ..trace.reader import Reader, kind_of
from . import endings
from .comparisons import comparison
from .findings import Findings
from .layout import Layout
from .pairer import Pairer
from .tracked import Tracked
from .tracker import Stop
from .updates import Updates

if TYPE_CHECKING:
    from .tracker import Tracker

_PROGRESS_SECONDS = 0.2
_SURVEY_FROM = 5  # a pass that has to be repeated this late goes on, to pair all that is to come
_COUNTED_ON = 20  # times as far as the rewrite goes after a divergence, the original is counted


class Follower:
    """Takes the calls that a Writer takes. The legacy reader keeps step with the rewrite."""

    def __init__(self, job: Job, legacy: Reader, send: Callable[[Pass | Progress], None]) -> None:
        self._job, self._legacy, self._send = job, legacy, send
        self._pairer = Pairer(job, legacy)
        self._findings = Findings(job)
        self._updates: Updates | None = None
        self._side = Side()  # the rewrite's, so far
        self._count = 0
        self._comparing = True
        self._layout_key: object = None
        self._reported_at = time.monotonic()
        self._input_error: str | None = None
        self._first_draws: dict[object, Draw] = {}
        # Of the latest update, and what has followed it.
        self._rows: list[np.ndarray] = []  # the legacy states, once the rewrite has had one
        self._is_judged = True
        self._evidence = Evidence(0)
        self._evaluations: list[Evaluation] = []
        self._draws: list[Draw] = []
        self._draws_before: list[list[Draw]] = [[], []]

    def offered_draws(self) -> list[Draw]:
        return self._legacy.draws if self._legacy.count == self._count else []

    def started(self, variable: Tracked, in_forward_pass: bool) -> None:
        self._pairer.started(variable, in_forward_pass)

    def introduce(self, tracker: Tracker) -> None:
        self._pairer.tracked.update((variable.id, variable) for variable in tracker.news)
        tracker.news = {}

    def prepare(self, tracker: Tracker, late: bool) -> None:
        self.introduce(tracker)
        self._pair(tracker, late)

    def begin(self, tracker: Tracker, training: Training | None) -> None:
        legacy = self._legacy
        if training:
            self._side = replace(self._side, training=training)
        if legacy.has_news:
            self._pair(tracker, late=True)
        self._compare_evaluations()
        self._draws_before, self._draws = [legacy.draws, self._draws], []
        self._count, self._rows, self._is_judged = self._count + 1, [], False
        if legacy.has_next:
            self._pairer.note_update(tracker.used)
            legacy.advance()
        elif legacy.end and (legacy.end.error or legacy.end.stopped or self._job.evidence):
            raise Stop
        else:
            self._comparing = False  # the rewrite goes on, and is only counted
        if time.monotonic() - self._reported_at > _PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self._send(Progress(self._count))

    def state(self, tracker: Tracker) -> None:
        if not self._comparing:
            return
        legacy = self._legacy
        if self._updates is None or self._layout_key != self._key(tracker):
            self._updates = self._lay_out(tracker)
        layout = self._updates.layout
        self._rows = self._rows or [
            state.row
            if state.ids == layout.keys and state.row.dtype == layout.dtype
            else layout.legacy(legacy.values(number))
            for number, state in enumerate(legacy.states, 1)
        ]
        self._updates.state(self._count, self._rows)
        self._is_judged = False

    def close(self, tracker: Tracker) -> None:
        """Judges the last update, and all that followed it."""
        if self._comparing and not self._is_judged:
            self._judge(tracker)
        if self._legacy.count == self._count:
            self._pairer.before_forward()
        if self._findings.has_seen_enough(self._count) and not tracker.has_ended:
            raise Stop

    def event(self, event: Draw | Unshared) -> None:
        if isinstance(event, Unshared):
            self._side.unshared.append(event)
        else:
            self._first_draws.setdefault(kind_of(event), event)
            self._draws += [event] * bool(self._job.evidence)

    def evaluation(self, evaluation: Evaluation) -> None:
        self._side = replace(self._side, evaluations=self._side.evaluations + 1)
        self._evaluations += [evaluation] * self._comparing

    def evidence(self, evidence: Evidence) -> None:
        if evidence.update != self._evidence.update:
            self._evidence = evidence

    def end(self, tracker: Tracker, end: End) -> None:
        legacy, findings, updates, pairer = (
            self._legacy,
            self._findings,
            self._updates,
            self._pairer,
        )
        is_complete = not end.stopped and not end.error
        if is_complete and not legacy.has_next:
            self._compare_evaluations()
        gaps = updates.gaps(findings.compared) if updates else []
        is_whole = is_complete or tracker.count == self._job.limit
        mine = replace(
            self._side,
            count=tracker.count,
            end=end,
            variables=[v.describe() for v in pairer.tracked.values() if not v.auxiliary],
            final=self._final() if is_whole else None,
            draws=[replace(draw, values=None) for draw in self._first_draws.values()],
        )
        theirs = self._legacy_side(is_complete)
        try:
            refuse_unknown_names(self._job.mapping, theirs.variables, mine.variables)
        except InputError as error:
            self._input_error = str(error)
        found = findings.summary(theirs, mine, updates.measured if updates else {})
        self._send(
            replace(
                found,
                lockstep=bool(updates and updates.lockstep),
                moved=bool(updates and updates.has_moved),
                gaps=gaps,
                correspondence=pairer.correspondence,
                paired=list(pairer.links.values()),
                starts=pairer.starts,
                repeat=pairer.is_late,
                input_error=self._input_error,
            )
        )

    def _key(self, tracker: Tracker) -> object:
        """Changes whenever other variables have to be compared."""
        return self._legacy.states[-1].ids, tracker.revision, len(self._pairer.starts)

    def _pair(self, tracker: Tracker, late: bool) -> None:
        pairer, known = self._pairer, len(self._pairer.starts)
        self._legacy.has_news = False
        if not self._legacy.has_next:
            return
        try:
            pairer.pair_used(tracker.used, late)
        except InputError as error:
            self._input_error = str(error)
            raise Stop from None
        if any(s.old.fresh != s.new.fresh and not s.equal for s in pairer.starts[known:]):
            pairer.is_late = self._comparing = False  # one side starts anew, and the other goes on
        if pairer.is_late:
            self._comparing = False
            if self._count < _SURVEY_FROM or not self._job.links:
                raise Stop

    def _lay_out(self, tracker: Tracker) -> Updates:
        legacy, job = self._legacy, self._job
        layout = self._pairer.layout(list(tracker.changing))
        dtypes = [legacy.training.dtype, *[self._side.training.dtype] * ("dtype" in job.allow)]
        layout.epsilon = max([layout.epsilon, *(t.EPSILON[dtype] for dtype in dtypes if dtype)])
        before, updates = layout.legacy(legacy.values(0)), self._updates
        if updates is None:
            size = sum(variable.size for variable in legacy.variables.values() if variable.trained)
            lockstep = size > t.SMALL_MODEL if job.lockstep is None else job.lockstep
            updates = Updates(job, lockstep, self._findings.take, layout, before)
        else:
            updates.lay_out(layout, before)
        self._findings.lay_out(layout, before)
        self._layout_key, self._rows = self._key(tracker), []
        return updates

    def _judge(self, tracker: Tracker) -> None:
        if not self._rows:
            self.state(tracker)
        assert self._updates
        legacy, findings, layout = self._legacy, self._findings, self._updates.layout
        self._is_judged, known = True, len(findings.doubts)
        findings.assigned_at = legacy.states[-1].locations, tracker.assigned_at
        if tracker.has_ended:
            skip = endings.averaged(layout, legacy, tracker.variables)
            findings.notes += [endings.AVERAGED] * bool(skip is not None and skip.any())
        else:
            skip = endings.restarted(layout, legacy, self._pairer)
        steps = self._updates.close(self._count, skip)
        if self._count in self._job.evidence and steps:
            stages = {doubt.stage for doubt in findings.doubts[known:]}
            self._keep_evidence(layout, steps[-1 if stages and UPDATE not in stages else 0])
        self._comparing &= not findings.not_finite

    def _keep_evidence(self, layout: Layout, steps: Steps) -> None:
        none = Evidence(self._count)
        old = self._legacy.evidence.pop(self._count, none)
        new = self._evidence if self._evidence.update == self._count else none
        self._findings.comparisons.append(comparison(layout, steps, [old, new], self._draws_before))
        if self._job.probe:
            own = {key: sampled(each, each.size) for key, each in new.gradients.items()}
            self._findings.probed = [old.gradients, own]

    def _compare_evaluations(self) -> None:
        mine, self._evaluations = self._evaluations, []
        if mine and self._comparing and self._legacy.evaluations:
            dtypes = [
                variable.dtype for variable in self._pairer.tracked.values() if variable.evaluated
            ]
            epsilon = max((t.EPSILON[dtype] for dtype in dtypes), default=t.EPS32)
            outcome = evaluations.compare(self._legacy.evaluations, mine, epsilon)
            self._findings.take_evaluations(outcome)

    def _final(self) -> np.ndarray | None:
        """What a small rewrite ends with, if nothing was put back."""
        updates, pairer = self._updates, self._pairer
        if not updates or updates.lockstep or self._findings.shown_size > t.SMALL_MODEL:
            return None
        is_current = self._comparing or all(pairer.tracked[key].id == key for key in pairer.links)
        return self._findings.shown(updates.layout.read()) if is_current else None

    def _legacy_side(self, to_its_end: bool) -> Side:
        legacy, findings = self._legacy, self._findings
        is_cheap = findings.grace > _COUNTED_ON  # a large model is not worth counting
        most = np.inf if to_its_end else self._count + _COUNTED_ON * findings.grace * is_cheap
        while (
            legacy.has_next
            and legacy.count < most
            and not (self._pairer.is_late or self._input_error)
        ):
            legacy.advance()
        final, ids = None, findings.shown_ids
        if ids and findings.shown_size <= t.SMALL_MODEL and set(ids) <= set(legacy.states[-1].ids):
            final = np.concatenate([legacy.values()[key] for key in ids])
        return Side(
            legacy.count,
            legacy.end if legacy.end and not legacy.has_next else End(stopped=True),
            legacy.training,
            list(legacy.variables.values()),
            final,
            [replace(draw, values=None) for draw in legacy.first_draws.values()],
            legacy.unshared,
            legacy.evaluation_count,
        )
