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
from ..trace.jobs import EVALUATION, Comparison, Doubt, Job, Pass, Progress, Side, SideOfUpdate
from ..trace.reader import Reader, kind_of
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
_COUNTED_ON = 20  # times as many legacy updates as were compared are counted after a divergence


class Follower:
    def __init__(self, job: Job, legacy: Reader, send: Callable[[Pass | Progress], None]) -> None:
        self._job, self._legacy, self._send = job, legacy, send
        self._pairer = Pairer(job, legacy)
        self._findings = Findings(job)
        self._updates: Updates | None = None
        self._count = 0
        self._comparing = True
        self._layout_key: object = None
        self._linked: dict[str, object] = {}
        self._rows: list[np.ndarray] | None = None  # the legacy states of this update
        self._is_judged = True
        self._location: str | None = None
        self._training = Training()
        self._evidence: dict[int, Evidence] = {}
        self._evaluations: list[Evaluation] = []
        self._evaluation_count = 0
        self._draws: list[Draw] = []
        self._draws_before: tuple[list[Draw], list[Draw]] = ([], [])
        self._first_draws: dict[object, Draw] = {}
        self._unshared: list[Unshared] = []
        self._input_error: str | None = None
        self._reported_at = time.monotonic()

    def offered_draws(self) -> list[Draw]:
        return self._legacy.draws if self._legacy.count == self._count else []

    def started(self, variable: Tracked, in_forward_pass: bool) -> None:
        self._pairer.started(variable, in_forward_pass)

    def introduce(self, tracker: Tracker) -> None:
        self._pairer.tracked.update((variable.id, variable) for variable in tracker.news)
        tracker.news = {}

    def prepare(self, tracker: Tracker, late: bool) -> None:
        self.introduce(tracker)
        if self._legacy.count == self._count:
            self._pair(tracker, late)

    def close(self, tracker: Tracker) -> None:
        """Judges the last update, and all that followed it."""
        if self._comparing and self._count and not self._is_judged:
            self._judge(tracker)
        if self._legacy.count == self._count:
            self._pairer.before_forward()
        if self._findings.has_seen_enough(self._count) and not tracker.has_ended:
            raise Stop

    def begin(self, tracker: Tracker, training: Training | None) -> None:
        legacy = self._legacy
        self._training = training or self._training
        if legacy.has_news and legacy.count == self._count:
            self._pair(tracker, late=True)
        self._compare_evaluations()
        self._draws_before, self._draws = (legacy.draws, self._draws), []
        self._count += 1
        if legacy.has_next:
            self._pairer.note_update(tracker.used)
            legacy.advance()
        elif legacy.end and (legacy.end.error or legacy.end.stopped or self._job.evidence):
            raise Stop
        else:
            self._comparing = False  # the rewrite goes on, and is only counted
        self._rows, self._is_judged = None, False
        if time.monotonic() - self._reported_at > _PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self._send(Progress(self._count))

    def state(self, tracker: Tracker, location: str | None) -> None:
        if not self._comparing:
            return
        legacy = self._legacy
        key = legacy.states[-1].ids, tracker.revision, len(self._pairer.starts)
        if key != self._layout_key:
            self._lay_out(tracker)
            self._layout_key = (
                legacy.states[-1].ids,
                tracker.revision,
                len(self._pairer.starts),
            )
        assert self._updates and self._updates.layout
        layout = self._updates.layout
        if self._rows is None:
            self._rows = [
                state.row
                if state.ids == layout.keys and state.row.dtype == layout.dtype
                else layout.legacy(legacy.values(index + 1))
                for index, state in enumerate(legacy.states)
            ]
        self._updates.state(self._count, self._rows)
        self._location, self._is_judged = location, False
        self._has_state = True

    _has_state = False

    def event(self, event: Draw | Unshared) -> None:
        if isinstance(event, Unshared):
            self._unshared.append(event)
            return
        event = replace(event, values=None) if event.values is not None else event
        self._first_draws.setdefault(kind_of(event), event)
        if self._job.evidence:
            self._draws.append(event)

    def evaluation(self, evaluation: Evaluation) -> None:
        self._evaluation_count += 1
        self._evaluations += [evaluation] * self._comparing

    def evidence(self, evidence: Evidence) -> None:
        self._evidence[evidence.update] = evidence

    def end(self, tracker: Tracker, end: End) -> None:
        legacy, findings, updates = self._legacy, self._findings, self._updates
        is_complete = not end.stopped and not end.error
        if is_complete and not legacy.has_next:
            self._compare_evaluations()
        gaps = updates.gaps(findings.compared) if updates else []
        names, final = self._final(is_complete or tracker.count == self._job.limit)
        self._count_legacy(end)
        mine = [
            variable.describe()
            for variable in self._pairer.tracked.values()
            if not variable.auxiliary
        ]
        try:
            refuse_unknown_names(self._job.mapping, list(legacy.variables.values()), mine)
        except InputError as error:
            self._input_error = str(error)
        values = legacy.values()
        shown = (
            [values[key] for key in findings.shown_ids]
            if findings.shown_size <= t.SMALL_MODEL
            else []
        )
        old = Side(
            legacy.count,
            (not legacy.has_next and legacy.end) or End(stopped=True),
            legacy.training,
            list(legacy.variables.values()),
            np.concatenate(shown)
            if shown and set(findings.shown_ids) <= set(legacy.states[-1].ids)
            else None,
            [replace(draw, values=None) for draw in legacy.first_draws.values()],
            legacy.unshared,
            legacy.evaluation_count,
        )
        draws = list(self._first_draws.values())
        new = Side(
            tracker.count,
            end,
            self._training,
            mine,
            final,
            draws,
            self._unshared,
            self._evaluation_count,
        )
        correspondence = self._pairer.correspondence
        self._send(
            findings.summary(
                legacy=old,
                eager=new,
                lockstep=bool(updates and updates.lockstep),
                correspondence=correspondence,
                repeat=self._pairer.is_late,
                starts=self._pairer.starts,
                measured={**findings.measured, **(updates.measured if updates else {})},
                gaps=gaps,
                moved=bool(updates and updates.has_moved),
                names=names,
                input_error=self._input_error,
                paired=list(self._pairer.links.values()),
            )
        )

    def _pair(self, tracker: Tracker, late: bool) -> None:
        self._legacy.has_news = False
        if not self._legacy.has_next:
            return
        known = len(self._pairer.starts)
        try:
            self._pairer.pair_used(tracker.used, late)
        except InputError as error:
            self._input_error = str(error)
            raise Stop from None
        if any(
            start.old.fresh != start.new.fresh and not start.equal
            for start in self._pairer.starts[known:]
        ):
            self._pairer.is_late = self._comparing = (
                False  # one starts anew where the other goes on
            )
        if self._pairer.is_late:
            self._comparing = False
            if self._count < _SURVEY_FROM or not self._job.links:
                raise Stop

    def _lay_out(self, tracker: Tracker) -> None:
        legacy, pairer = self._legacy, self._pairer
        pairer.tracked.update((variable.id, variable) for variable in tracker.changing)
        pairer.pair_state()
        changing = set(legacy.states[-1].ids)
        links = [
            (link, variable)
            for key, link in pairer.links.items()
            for variable in [pairer.tracked[key]]
            if variable.id == key
            and (
                variable.used
                or variable.accumulates
                or any(
                    legacy.variables[k].accumulates or legacy.variables[k].used
                    for k in link.partners
                )
            )
        ]
        changing.update(key for link, v in links if v in tracker.changing for key in link.partners)
        changing.update(
            key
            for link, _ in links
            if not changing.isdisjoint(link.partners)
            for key in link.partners
        )
        links = [(link, v) for link, v in links if not changing.isdisjoint(link.partners)]
        paired = {key for link, _ in links for key in link.partners}
        variables = [
            v
            for v in legacy.variables.values()
            if v.id in paired or (v.id in changing and v.trained and v.id in legacy.used)
        ]
        lone = [v for v in tracker.changing if v.trained and v.id not in pairer.links]
        before = legacy.values(0)
        layout = Layout(sorted(variables, key=lambda v: int(v.id)), links, lone, before)
        dtypes = [legacy.training.dtype, *[self._training.dtype] * ("dtype" in self._job.allow)]
        layout.epsilon = max([layout.epsilon, *(t.EPSILON[dtype] for dtype in dtypes if dtype)])
        if self._updates is None:
            size = sum(v.size for v in legacy.variables.values() if v.trained)
            lockstep = size > t.SMALL_MODEL if self._job.lockstep is None else self._job.lockstep
            self._updates = Updates(self._job, lockstep, self._findings.take)
        linked = {key: link for link, _ in links for key in link.partners}
        relinked = {key for key, link in linked.items() if self._linked.get(key) != link}
        self._updates.lay_out(layout, layout.legacy(before), relinked)
        self._findings.lay_out(layout, self._updates.before)
        self._linked, self._rows = dict(linked), None

    def _judge(self, tracker: Tracker) -> None:
        if not self._has_state:
            self.state(tracker, None)
        assert self._updates and self._updates.layout
        self._is_judged, self._has_state = True, False
        before = self._updates.before
        self._findings.locations = [self._legacy.states[-1].location, self._location]
        known = len(self._findings.doubts)
        skip = self._averaged(tracker) if tracker.has_ended else self._restarted()
        steps = self._updates.close(self._count, skip)
        if self._count in self._job.evidence and steps:
            is_step_wrong = any(each.stage == "update" for each in self._findings.doubts[known:])
            self._findings.comparisons.append(
                self._comparison(
                    steps[0]
                    if is_step_wrong or len(steps) == 1 or len(self._findings.doubts) == known
                    else steps[-1],
                    before,
                )
            )
        if self._findings.not_finite:
            self._comparing = False

    def _restarted(self) -> np.ndarray | None:
        """Marks the weights that the rewrite has set for another training run, as the original has."""
        legacy, pairer = self._legacy, self._pairer
        if not (legacy.has_news and self._updates and self._updates.layout):
            return None
        goes_on = any(key in legacy.used for link in pairer.links.values() for key in link.partners)
        reset = {
            key
            for link in pairer.links.values()
            for variable in [pairer.tracked[link.id]]
            if not goes_on and (variable.is_reset or variable.id != link.id)
            for key in link.partners
        }
        return np.array([key in reset for key in self._updates.layout.keys])

    def _averaged(self, tracker: Tracker) -> np.ndarray | None:
        """Marks the weights that one side ends by replacing with averages that the other evaluates."""
        assert self._updates and self._updates.layout and self._rows
        layout, values = self._updates.layout, self._legacy.values()
        olds = [
            values[v.id] for v in self._legacy.variables.values() if v.accumulates and v.evaluated
        ]
        news = [
            np.ravel(v.read())
            for v in tracker.variables
            if v.evaluated and not v.trained and v.read() is not None
        ]
        if not olds and not news:
            return None
        ours, theirs = layout.split(self._rows[-1]), layout.split(layout.read())

        def is_among(value: np.ndarray, others: list[np.ndarray]) -> bool:
            near = t.AVERAGE * np.abs(value).max()
            return any(len(o) == len(value) and np.abs(o - value).max() <= near for o in others)

        marks = [
            segment.trained
            and not is_among(theirs[key], [ours[key]])
            and (is_among(theirs[key], olds) or is_among(ours[key], news))
            for key, segment in zip(layout.keys, layout.segments)
        ]
        if any(marks):
            self._findings.notes.append(
                "One side ends by loading its averaged weights into the model, and the other "
                "evaluates them where they are. The averages agree."
            )
        return np.array(marks)

    def _compare_evaluations(self) -> None:
        mine, self._evaluations = self._evaluations, []
        if not (mine and self._comparing and self._legacy.evaluations):
            return
        dtypes = [v.dtype for v in self._pairer.tracked.values() if v.evaluated]
        epsilon = max((t.EPSILON[dtype] for dtype in dtypes), default=t.EPS32)
        outcome = evaluations.compare(self._legacy.evaluations, mine, epsilon)
        doubts = [
            Doubt(
                self._count,
                EVALUATION,
                str(index),
                "evaluation",
                np.arange(len(each.residuals)),
                each.residuals,
                each.tolerances,
                locations=[each.old.location, each.new.location],
                evaluations=[each.old, each.new],
            )
            for index, each in enumerate(outcome.mismatches)
        ]
        self._findings.take_evaluations(outcome.agreed, outcome.random, doubts)

    def _comparison(self, steps: Steps, before: np.ndarray) -> Comparison:
        assert self._updates and self._updates.layout
        layout, update = self._updates.layout, self._count
        columns, segments = layout.evidence_columns()
        weights = before[columns].astype(float)
        sides = []
        for evidence, after, draws, in_order in [
            (
                self._legacy.evidence.pop(update, None),
                steps.after,
                self._draws_before[0],
                layout.legacy_evidence,
            ),
            (
                self._evidence.pop(update, None),
                steps.eager,
                self._draws_before[1],
                lambda a: layout.eager_evidence(a, columns),
            ),
        ]:
            evidence = evidence or Evidence(update)
            gradient, applied = (
                in_order(each) if each else None for each in (evidence.gradients, evidence.applied)
            )
            known = None if gradient is None else ~np.isnan(gradient)
            gradient, applied = (
                None if row is None else np.where(np.isnan(row), 0, row)
                for row in (gradient, applied)
            )
            if self._job.probe:
                arrays = evidence.gradients.items()
                self._findings.probed.append(
                    {key: sampled(a, a.size) if sides else a for key, a in arrays}
                )
            evidence = replace(evidence, gradients={}, applied={})
            draws = [replace(draw, values=None) for draw in draws]
            sides.append(
                SideOfUpdate(evidence, after[0, columns] - weights, gradient, known, applied, draws)
            )
        return Comparison(update, segments, layout.epsilon, weights, *sides)

    def _final(self, is_complete: bool) -> tuple[list[str], np.ndarray | None]:
        """The names of the first trained values, and what a small rewrite ends with."""
        findings, updates = self._findings, self._updates
        if not (updates and updates.layout):
            return [], None
        is_own = is_complete and not updates.lockstep and findings.shown_size <= t.SMALL_MODEL
        is_current = all(self._pairer.tracked[key].id == key for key in self._pairer.links)
        final = (
            findings.shown(updates.layout.read())
            if is_own and (self._comparing or is_current)
            else None
        )
        return findings.names, final

    def _count_legacy(self, end: End) -> None:
        legacy = self._legacy
        if self._pairer.is_late or self._input_error:
            return
        most = (
            self._count + _COUNTED_ON * self._findings.grace if end.stopped or end.error else np.inf
        )
        while legacy.has_next and legacy.count < most:
            legacy.advance()
