"""Programs that make different numbers of updates."""

import itertools

from ..result import Cause
from .follower import Follower


def unequal_lengths(free: Follower) -> tuple[str, Cause] | None:
    """What the longer side does once the other has stopped, and that as a cause."""
    old, new = free.legacy, free.eager
    if old.end is None or new.end is None:
        return None
    runs = list(itertools.zip_longest(old.runs, new.runs, fillvalue=0))
    for number, (ours, theirs) in enumerate(runs, 1):
        if ours != theirs:
            name, side = ("legacy program", old) if ours > theirs else ("rewrite", new)
            cut_short = side.end and side.end.stopped and number == len(side.runs)
            least = "at least " if cut_short else ""
            where = f"in training run {number}, " if len(runs) > 1 else ""
            counts = [
                f"{least * (count == max(ours, theirs))}{count:,}" for count in (ours, theirs)
            ]
            cause = Cause(
                "step-count",
                f"{where}the legacy program has {counts[0]} updates and the rewrite {counts[1]}",
                "Make the loops the same length: look for range(n + 1), and for epochs against "
                "steps. --updates N checks only the first N.",
            )
            return f"the {name} makes {least}{abs(ours - theirs):,} more", cause
    return None
