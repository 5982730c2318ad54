"""Programs that make different numbers of updates."""

import itertools

from ..result import Cause
from ..trace.jobs import Pass


def runs_of(run: Pass) -> list[list[int]]:
    """For each side, the updates in each of its training runs."""
    sides = run.legacy, run.eager
    lengths = [side.end.runs or [side.count] for side in sides]
    is_whole = not (sides[0].end.stopped or sides[1].end.stopped)
    if is_whole and len(lengths[0]) != len(lengths[1]):
        return [[side.count] for side in sides]  # a run can begin in ways that look like going on
    return lengths


def unequal_lengths(run: Pass) -> tuple[str, Cause] | None:
    """What the longer side does once the other has stopped, and that as a cause."""
    sides, lengths = (run.legacy, run.eager), runs_of(run)
    runs = list(itertools.zip_longest(*lengths, fillvalue=0))
    for number, counts in enumerate(runs, 1):
        is_open = [side.end.stopped and number >= len(each) for side, each in zip(sides, lengths)]
        longer = int(counts[1] > counts[0])
        if counts[0] == counts[1] or is_open[1 - longer]:
            continue
        least = "at least " * is_open[longer]
        old, new = (f"{least * (index == longer)}{count:,}" for index, count in enumerate(counts))
        where = f"in training run {number}, " if len(runs) > 1 else ""
        cause = Cause(
            "step-count",
            f"{where}the legacy program has {old} updates and the rewrite {new}",
            "Make the loops the same length: look for range(n + 1), and for epochs against "
            "steps. --updates N checks only the first N.",
        )
        name = ["legacy program", "rewrite"][longer]
        return f"the {name} makes {least}{abs(counts[0] - counts[1]):,} more", cause
    return None
