"""Lines up both sides' evidence about one update."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Mapping, Sequence

import numpy as np

from ..judge.residuals import Steps
from ..trace.events import Draw, Evidence
from ..trace.jobs import Comparison, SideOfUpdate
from .layout import Layout


def comparison(
    layout: Layout, steps: Steps, evidence: Sequence[Evidence], draws: Sequence[list[Draw]]
) -> Comparison:
    """`evidence` and `draws` are the legacy program's, then the rewrite's."""
    columns, segments = layout.evidence_columns()
    before, after, eager = (rows[0, columns].astype(float) for rows in steps)
    old = _side(evidence[0], after - before, draws[0], layout.legacy_evidence)
    new = _side(evidence[1], eager - before, draws[1], lambda a: layout.eager_evidence(a, columns))
    return Comparison(evidence[0].update, segments, layout.epsilon, before, old, new)


def _side(
    evidence: Evidence,
    step: np.ndarray,
    draws: list[Draw],
    in_order: Callable[[Mapping[str, np.ndarray]], np.ndarray],
) -> SideOfUpdate:
    gradient = known = applied = None
    if evidence.gradients:
        gradient = in_order(evidence.gradients)
        known = ~np.isnan(gradient)
        gradient = np.where(known, gradient, 0)
    if evidence.applied:
        applied = in_order(evidence.applied)
        applied = np.where(np.isnan(applied), 0, applied)
    rest = replace(evidence, gradients={}, applied={})
    draws = [replace(draw, values=None) for draw in draws]
    return SideOfUpdate(rest, step, gradient, known, applied, draws)
