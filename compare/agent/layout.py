"""Puts both sides' changing variables in one row, in the legacy order."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from ..judge.tolerances import EPSILON
from ..matching.transforms import Link, Offset, Whole, steps
from ..trace.arrays import plain, sample, sampled
from ..trace.events import Variable
from ..trace.jobs import Segment
from .tracked import Tracked

_SCALE_VALUES = 2000  # of a variable, among which its largest gradient is looked for


class _Member:
    """A variable of the rewrite, and the columns that its values stand for."""

    def __init__(
        self, variable: Tracked, columns: slice | np.ndarray, offset: np.ndarray | None = None
    ) -> None:
        self.variable, self.columns, self.offset = variable, columns, offset
        self._order: np.ndarray | None = None

    def positions(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the wanted columns it holds, and where among its own values."""
        held = self.columns
        if isinstance(held, slice):
            inside = (held.start <= wanted) & (wanted < held.stop)
            return inside, wanted[inside] - held.start
        if self._order is None:
            self._order = np.argsort(held)
        found = self._order[
            np.searchsorted(held, wanted, sorter=self._order).clip(max=len(held) - 1)
        ]
        inside = held[found] == wanted
        return inside, found[inside]


class Layout:
    def __init__(
        self,
        variables: list[Variable],
        links: list[tuple[Link, Tracked]],
        lone: list[Tracked],
        values: Mapping[str, np.ndarray],
    ) -> None:
        """`lone` are the rewrite's that have no partner. `values` are the legacy ones for now."""
        self.ids = [variable.id for variable in variables]
        self.keys = self.ids + [f"eager {variable.id}" for variable in lone]
        self.links = paired = {key: link for link, _ in links for key in link.partners}
        sizes = [each.size for each in variables] + [each.size for each in lone]
        firsts = np.cumsum([0, *sizes]).tolist()
        self.segments = [
            Segment(
                v.name,
                first,
                v.size,
                v.trained or any(t.trained for link, t in links if v.id in link.partners),
                None if v.id in paired else "legacy",
            )
            for v, first in zip(variables, firsts)
        ]
        self.segments += [
            Segment(v.names[0], first, v.size, only="eager")
            for v, first in zip(lone, firsts[len(variables) :])
        ]
        self.size = firsts[-1]
        dtypes = {v.dtype for v in variables} | {v.dtype for v in [*lone, *(t for _, t in links)]}
        self.epsilon = max(EPSILON[dtype] for dtype in dtypes)
        self.dtype = np.float64 if "float64" in dtypes else np.float32
        self.offset = max(
            (abs(s.amount) for k, _ in links for s in steps(k.source) if isinstance(s, Offset)),
            default=0.0,
        )
        self._spans = dict(zip(self.keys, (segment.span for segment in self.segments)))
        self._members = [self._member(link, tracked) for link, tracked in links]
        self._members += [_Member(v, self._spans[f"eager {v.id}"], None) for v in lone]
        # What a side lacks stands still there.
        self._absent = {f"eager {v.id}": plain(v.baseline).ravel() for v in lone}
        self._missing = {v.id: np.array(values[v.id]) for v in variables if v.id not in paired}
        self._squares: list[tuple[_Member, np.ndarray, float, float]] | None = None
        self._model_scale = 0.0
        self._in_order = not self._missing and all(
            isinstance(m.columns, slice) for m in self._members
        )
        if self._in_order:
            self._members.sort(key=lambda member: member.columns.start)  # type: ignore[union-attr]

    def _member(self, link: Link, variable: Tracked) -> _Member:
        if isinstance(link.source, Whole):
            return _Member(variable, self._spans[link.source.id], None)
        spans = {key: self._spans[key] for key in link.partners}
        columns = link.source.apply({k: np.arange(s.start, s.stop) for k, s in spans.items()})
        offset = link.source.apply({k: np.zeros(s.stop - s.start) for k, s in spans.items()})
        return _Member(variable, columns.ravel(), offset.ravel() if offset.any() else None)

    def legacy(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        parts = [values[key] for key in self.ids] + list(self._absent.values())
        return np.concatenate(parts).astype(self.dtype, copy=False)

    def read(self, baseline: bool = False) -> np.ndarray:
        """The rewrite's values. With `baseline`, those from before training first changed them."""
        if self._in_order and not baseline:
            row = np.concatenate([m.variable.read().ravel() for m in self._members])  # type: ignore[union-attr]
            return row if row.dtype == self.dtype else row.astype(self.dtype)
        row = np.empty(self.size, self.dtype)
        for key, values in self._missing.items():
            row[self._spans[key]] = values
        for member in self._members:
            variable, columns, offset = member.variable, member.columns, member.offset
            value = (
                variable.baseline if baseline and variable.baseline is not None else variable.read()
            )
            value = plain(value).ravel()
            row[columns] = value if offset is None else value - offset
        return row

    def load(self, row: np.ndarray, segments: np.ndarray | None = None) -> None:
        """Gives the rewrite these values: all, or those within the marked segments."""
        marked = None if segments is None else self.spread(segments)
        for member in self._members:
            variable, columns, offset = member.variable, member.columns, member.offset
            if marked is None or marked[columns].all():
                variable.load(row[columns] if offset is None else row[columns] + offset)
        for key in self._missing if marked is None else ():
            self._missing[key] = np.array(row[self._spans[key]])

    def spread(self, by_segment: np.ndarray) -> np.ndarray:
        return np.repeat(by_segment, [segment.size for segment in self.segments])

    def split(self, row: np.ndarray) -> dict[str, np.ndarray]:
        return {key: row[span] for key, span in self._spans.items()}

    def scales(self, index: int, columns: np.ndarray) -> tuple[np.ndarray, float, float] | None:
        """See judge.residuals.Scales. A gradient of exactly zero is as sure as its neighbours'."""
        if self._squares is None:
            found = [(member, member.variable.squared_gradient()) for member in self._members]
            self._squares = [
                (
                    member,
                    flat,
                    float(np.sqrt(flat[:: len(flat) // _SCALE_VALUES | 1].max())),
                    each[1],
                )
                for member, each in found
                if each and each[0].size == member.variable.size
                for flat in [each[0].ravel()]
            ]
            self._model_scale = max([self._model_scale, *(each[2] for each in self._squares)])
        segment = self.segments[index]
        roots, largest = np.full(len(columns), np.inf), 0.0
        for member, squares, root, epsilon in self._squares:
            if isinstance(member.columns, slice) and member.columns != segment.span:
                continue
            inside, positions = member.positions(segment.first + columns)
            if len(positions):
                own = np.sqrt(squares[positions].astype(float))
                roots[inside], largest = np.where(own > 0, own, root) + epsilon, max(largest, root)
        return (roots, largest, self._model_scale) if largest else None

    def forget_scales(self) -> None:
        """An optimizer copies a slot that is still held when it next writes to it."""
        self._squares = None

    def evidence_columns(self) -> tuple[np.ndarray, list[Segment]]:
        """The columns that stand for each variable in a Comparison, and their segments there."""
        picked = [segment.first + sample(segment.size) for segment in self.segments]
        firsts = np.cumsum([0, *map(len, picked)]).tolist()
        segments = [
            Segment(s.name, first, len(each), s.trained, s.only)
            for s, first, each in zip(self.segments, firsts, picked)
        ]
        return np.concatenate(picked), segments

    def legacy_evidence(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """Legacy gradients at the evidence columns, NaN where there are none."""
        return np.concatenate(
            [
                sampled(arrays[key], s.size)
                if key in arrays
                else np.full(len(sample(s.size)), np.nan)
                for key, s in zip(self.keys, self.segments)
            ]
        ).astype(float)

    def eager_evidence(self, arrays: Mapping[str, np.ndarray], columns: np.ndarray) -> np.ndarray:
        row = np.full(len(columns), np.nan)
        for member in self._members:
            if member.variable.id in arrays:
                inside, positions = member.positions(columns)
                row[inside] = np.ravel(arrays[member.variable.id])[positions]
        return row
