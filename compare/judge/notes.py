"""What the user should know beside the verdict."""

from collections.abc import Iterator

import numpy as np

from ..agent.messages import Weight
from .alignment import Alignment
from .follower import Follower
from .settings import differences, read_settings, shown

_LISTED = 6


def notes_on(free: Follower) -> Iterator[str]:
    replaced = [
        (weight, own, given)
        for weight, own, given in free.starter.overridden
        if not np.allclose(own, given, rtol=1e-6, atol=0) and not np.isnan(given).any()
    ]
    if replaced:
        names = _listed([weight.name for weight, _, _ in replaced])
        yield f"The rewrite's own start for {names} was overridden with the legacy values."
    yield from filter(None, [_initializers(*each) for each in replaced[:_LISTED]])
    for alignment in list(free.alignments.values())[:1]:
        yield from _pairing(alignment)
        old, new = (
            {w.dtype for w in side} for side in (alignment.layout.weights, alignment.followed)
        )
        if old != new:
            yield (
                f"The legacy variables are {', '.join(sorted(old))} and the rewrite's "
                f"{', '.join(sorted(new))}. Rounding is that of the coarser."
            )
    if "numpy" in free.legacy.randomness | free.eager.randomness:
        yield "Unseeded NumPy and `random` draws were given the same seed on both sides."
    if free.legacy.end and free.legacy.end.state:
        yield f"Not compared, as no gradient trains them: {_listed(free.legacy.end.state)}."


def settings_below_rounding(free: Follower) -> Iterator[str]:
    for old_start, new_start in list(zip(free.legacy.starts, free.eager.starts))[:1]:
        old, new = read_settings(old_start.settings), read_settings(new_start.settings)
        if old and new and old.family == new.family:
            for name, (ours, theirs) in differences(old, new).items():
                yield (
                    f"{old}'s {name} is {shown(ours)} in the legacy program and {shown(theirs)} "
                    "in the rewrite. That stays below rounding here, and may not on other data."
                )


def _pairing(alignment: Alignment) -> Iterator[str]:
    """Says how variables were paired, unless each has a plain namesake or an only partner."""
    old = alignment.layout.weights
    owners = np.repeat(np.arange(len(old)), [weight.size for weight in old])
    pairs, plain = [], True
    for weight in alignment.followed:
        columns = alignment.columns_of[weight.id]
        columns = columns[columns < alignment.legacy_width]
        partners = [old[index] for index in dict.fromkeys(owners[columns].tolist())]
        if not partners:
            continue
        reordered = len(partners) == 1 and (np.diff(columns) < 0).any()
        names = "+".join(partner.name for partner in partners)
        pairs.append(f"{names}={weight.name}" + " (in another order)" * bool(reordered))
        rivals = sum(each.size == weight.size for each in old)
        plain &= not reordered and (names == weight.name or rivals == 1 == len(partners))
    if not plain:
        yield f"Variables were paired as {_listed(pairs)}."


def _initializers(weight: Weight, own: np.ndarray, given: np.ndarray) -> str | None:
    old, new = _describe(given), _describe(own)
    if "random" in old and "random" in new:
        sizes = [np.sqrt(np.mean(np.square(values, dtype=float))) for values in (given, own)]
        # Two draws from one distribution are this far apart about once in a thousand times.
        chance = {1: 600, 2: 30, 3: 12}.get(len(own), np.exp(3.5 / np.sqrt(max(len(own) - 1.5, 1))))
        if max(sizes) < max(chance, 1.2) * min(sizes):
            return None
    return (
        f"The initializers differ: {weight.name} starts {new} in the rewrite, and {old} in the "
        "legacy program."
    )


def _describe(values: np.ndarray) -> str:
    if not values.any():
        return "at zeros"
    typed = np.allclose(
        values[:8], [float(f"{value:.4g}") for value in values[:8]], rtol=1e-7, atol=0
    )
    if typed or (len(values) > 1 and not np.ptp(values)):
        return "at " + ", ".join(f"{value:.4g}" for value in list(dict.fromkeys(values[:8]))[:3])
    return f"at random values of size {np.sqrt(np.mean(np.square(values, dtype=float))):.2g}"


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
