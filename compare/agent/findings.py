"""Collects what a pass finds, and decides when it has found enough."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

import numpy as np

from ..judge import tolerances as t
from ..judge.evaluations import Outcome
from ..trace.jobs import Comparison, Curve, Doubt, Job, Pass, Side
from .layout import Layout
from .updates import Judged

_GRACE_UPDATES = 500  # a short run may as well finish after it has diverged, for its counts
_GRACE_VALUES = 20_000_000  # a large model gets fewer
_MANY_DOUBTFUL = 200  # updates
_MOST_DOUBTS = 50_000
_POINTS_PER_E = 100  # of a curve, for each factor of e in the number of updates


class Findings:
    def __init__(self, job: Job) -> None:
        self.doubts: list[Doubt] = []
        self.comparisons: list[Comparison] = []
        self.measured: dict[str, np.ndarray] = {}
        self.probed: list[dict[str, np.ndarray]] = []
        self.notes: list[str] = []
        self.not_finite: list[str] = []
        # Where each side has assigned variables since its latest update, by id.
        self.assigned_at: tuple[Mapping[str, str | None], ...] = ({}, {})
        self.compared = 0
        self.grace = _GRACE_UPDATES
        self.names: list[str] = []
        self.shown_ids: list[str] = []
        self.shown_size = 0
        self._job = job
        self._drift: Doubt | None = None
        self._state: dict[str, None] = {}
        self._allowed: set[str] = set()
        self._evaluations = self._random_evaluations = 0
        self._stop_at: int | None = None
        self._doubtful: set[int] = set()
        self._weights = 0
        self._partners: dict[str, str] = {}
        self._shown = np.empty(0, int)
        self._absent = np.empty(0, bool)
        self._paths: list[tuple[int, np.ndarray]] = []
        self._path_names: list[str] = []
        self._path_ids: list[str] | None = None
        self._nearest: list[tuple[int, float, float]] = []
        self._bucket_end = 0

    def lay_out(self, layout: Layout, before: np.ndarray) -> None:
        trained = [(k, s) for k, s in zip(layout.ids, layout.segments) if s.trained]
        self._state.update((s.name, None) for s in layout.segments if not s.trained)
        self._weights = len(trained)
        self._partners = {key: link.id for key, link in layout.links.items()}
        self.grace = max(min(_GRACE_UPDATES, _GRACE_VALUES // layout.size), 1)
        self.shown_ids, self.shown_size = [k for k, _ in trained], sum(s.size for _, s in trained)
        shown = [(s, index) for _, s in trained for index in range(min(s.size, t.SMALL_MODEL))]
        shown = shown[: t.SMALL_MODEL]
        self.names = [s.name if s.size == 1 else f"{s.name}[{index}]" for s, index in shown]
        self._shown = np.array([s.first + index for s, index in shown], int)
        self._absent = np.array([s.only is not None for s, _ in shown], bool)
        if self._path_ids is None:
            self._path_ids, self._path_names = self.shown_ids, self.names
            self._paths.append((0, np.stack([before[self._shown], self.shown(layout.read(True))])))

    def shown(self, row: np.ndarray) -> np.ndarray:
        """The rewrite's first trained values."""
        return np.where(self._absent, np.nan, row[self._shown])

    def take(self, judged: Judged) -> None:
        if self.not_finite:
            return
        self.not_finite = judged.not_finite
        self.compared = max(self.compared, judged.first - 1 + len(judged.nearest))
        self._drift = self._drift or judged.drift
        doubts = judged.doubts
        if "state" in self._job.allow and not all(each.trained for each in doubts):
            self._allowed.add("state")
            doubts = [each for each in doubts if each.trained]
        self._add(list(map(self._located, doubts)) if len(judged.held) == 1 else doubts)
        if self.not_finite:
            self._stop_at = self.compared + self.grace
        self._plot(judged)

    def take_evaluations(self, outcome: Outcome) -> None:
        doubts = outcome.doubts
        self._evaluations += outcome.agreed + len(doubts)
        self._random_evaluations += outcome.random
        self.measured.update((each.key, each.residuals) for each in doubts if self._job.doubts)
        if doubts and "evaluation" in self._job.allow:
            self._allowed.add("evaluation")
        else:
            self.doubts += doubts

    def has_seen_enough(self, count: int) -> bool:
        return self._stop_at is not None and count >= self._stop_at

    def summary(self, legacy: Side, eager: Side, measured: dict[str, np.ndarray]) -> Pass:
        paths = nearest = None
        if self._paths:
            paths = Curve(
                np.array([u for u, _ in self._paths]), np.stack([v for _, v in self._paths])
            )
        if self._nearest:
            table = np.array(self._nearest)
            nearest = Curve(table[:, 0].astype(int), table[:, 1:])
        return Pass(
            compared=self.compared,
            doubts=sorted(self.doubts, key=lambda each: each.update),
            impatient=self._stop_at is not None and eager.end.stopped,
            drift=self._drift,
            not_finite=self.not_finite,
            evaluations=self._evaluations,
            random_evaluations=self._random_evaluations,
            state=list(self._state),
            allowed=sorted(self._allowed),
            notes=self.notes,
            comparisons=self.comparisons,
            paths=paths,
            path_names=self._path_names if self._paths else [],
            residuals=nearest,
            probed=self.probed,
            legacy=legacy,
            eager=eager,
            names=self.names,
            measured={**self.measured, **measured},
        )

    def _located(self, doubt: Doubt) -> Doubt:
        ids = doubt.subject, self._partners.get(doubt.subject, "")
        return replace(doubt, locations=[side.get(key) for side, key in zip(self.assigned_at, ids)])

    def _add(self, doubts: list[Doubt]) -> None:
        if self._job.lockstep is False and self.doubts:
            return  # such a run is only for where it ends
        self.doubts += doubts
        gross = [e for e in doubts if abs(e.residuals[0]) > t.GROSS * e.tolerances[0]]
        self._doubtful.update(each.update for each in gross)
        if self._stop_at is not None or not gross or self._job.evidence or self._job.doubts:
            return
        first = gross[0].update
        is_broad = sum(e.trained and e.update == first for e in gross) >= self._weights
        is_plain = is_broad or len(self._doubtful) >= _MANY_DOUBTFUL
        if (is_plain and not self._job.patient) or len(self.doubts) > _MOST_DOUBTS:
            self._stop_at = first + self.grace

    def _plot(self, judged: Judged) -> None:
        """Keeps the worst residual of each stretch of updates, and the values at its end."""
        done = 0
        while done < len(judged.nearest):
            first = judged.first + done
            if first > self._bucket_end:
                self._bucket_end = first + first // _POINTS_PER_E
                self._nearest.append((first, 0.0, np.inf))
            rows = judged.nearest[done : done + self._bucket_end - first + 1]
            row = int((rows[:, 0] / rows[:, 1]).argmax()) if len(rows) > 1 else 0
            _, residual, tolerance = self._nearest[-1]
            if tolerance == np.inf or rows[row, 0] / rows[row, 1] > residual / tolerance:
                self._nearest[-1] = (first + row, rows[row, 0], rows[row, 1])
            done += len(rows)
            if first + len(rows) > self._bucket_end and self.shown_ids == self._path_ids:
                after, eager = judged.steps.after[done - 1], judged.held[done - 1]
                self._paths.append(
                    (self._bucket_end, np.stack([after[self._shown], self.shown(eager)]))
                )
