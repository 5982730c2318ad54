"""The numbers of a result: counts, final coefficients, the largest difference, and what to draw."""

import numpy as np

from ..result import Difference, Gaps, Node, Result, Series, Updates
from .follower import SMALL_MODEL, Follower
from .legacy import Side
from .rounding import Finding

_POINTS = 1500


def fill_in(result: Result, free: Follower, limit: int | None) -> None:
    def known(side: Side) -> bool:
        return side.end is not None and (not side.end.stopped or side.count == limit)

    old, new = free.legacy, free.eager
    result.updates = Updates(
        legacy=old.count if known(old) else None, eager=new.count if known(new) else None
    )
    result.runs = old.runs if known(old) else None
    result.locations = {
        "legacy": old.starts[0].location if old.starts else None,
        "eager": new.starts[0].location if new.starts else None,
    }
    if old.starts and old.starts[0].graph:
        result.exhibits.graph = [Node(**node) for node in old.starts[0].graph]
    if not free.alignments:
        return
    alignment = free.alignment
    if alignment.legacy_width <= SMALL_MODEL:
        result.coefficients["names"] = alignment.names(SMALL_MODEL)
        if known(old) and old.starts[-1] is alignment.layout.start and old.last_row is not None:
            result.coefficients["legacy"] = old.last_row.tolist()
        if known(new) and free.is_aligned and new.last_row is not None:
            values = np.where(alignment.paired, alignment.eager(new.last_row), np.nan)
            result.coefficients["eager"] = values[: alignment.legacy_width].tolist()
    if len(free.samples) > 1:
        updates, legacy, eager = map(np.array, zip(*free.samples))
        first = free.alignments[1]
        eager = np.where(first.paired[: eager.shape[1]], eager, np.nan)
        result.exhibits.paths = Series(updates, legacy, eager)
        result.exhibits.path_names = first.names(SMALL_MODEL)


def fill_in_difference(result: Result, finding: Finding) -> None:
    """At the first departure, or else where the two came nearest to one."""
    accounts = finding.accounts
    if not len(accounts):
        return
    observed, allowed = accounts.observed, accounts.allowed
    if finding.gradual:
        observed, allowed = accounts.drift, accounts.drift_allowed
    if (finding.departure or 0) > len(accounts):  # one side's update is NaN or infinite
        observed = np.vstack([observed, np.full(observed.shape[1], np.inf)])
        allowed = np.vstack([allowed, allowed[-1]])
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(observed / allowed)
    rows = np.arange(len(ratio))
    worst = np.where(ratio.any(axis=1), ratio.argmax(axis=1), allowed.argmax(axis=1))
    observed, allowed, ratio = observed[rows, worst], allowed[rows, worst], ratio[rows, worst]
    departure = (finding.departure or 0) - 1
    at = departure if 0 <= departure < len(rows) else int(ratio.argmax())
    result.difference = Difference(observed=float(observed[at]), allowed=float(allowed[at]))

    edges = np.unique([0, *np.geomspace(1, len(rows), _POINTS).round().astype(int), at, at + 1])
    kept = [first + int(ratio[first:last].argmax()) for first, last in zip(edges, edges[1:])]
    result.exhibits.gaps = Gaps(np.array(kept) + 1, observed[kept], allowed[kept])


def loss_curves(examined: Follower) -> Series | None:
    old, new = examined.legacy.evidence, examined.eager.evidence
    points = [
        (update - 1, old[update].loss, new[update].loss)
        for update in sorted(old.keys() & new.keys())
        if old[update].loss is not None and new[update].loss is not None
    ]
    return Series(*map(np.array, zip(*points))) if len(points) > 1 else None
