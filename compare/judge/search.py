"""Tests the pairing when the programs part early, and looks for a better one.

Both sides are run from a probe: a start that is the same however the variables are paired. Equal
programs then have the same gradients in another order, which shows the pairing. And if their steps
are not the same numbers in any order, no pairing can make them equal.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .alignment import Alignment
from .clue import Clue, clues_of, fit
from .decided import Decided
from .follower import Follower
from .pairing import NONE, Pairs, sides, transposed
from .starts import Choices
from .trial import Trial

EARLY = 5  # a wrong pairing shows within this many updates of a start
_ALIKE = 1e-4
_MOST_ORDERS = 6


@dataclass
class Outcome:
    better: Pairs | None = None
    certain: bool = True  # that the difference is not the pairing's doing


def search(trial: Trial, examined: Follower, departure: int) -> Outcome:
    first = examined.run_start(departure)
    clue = clues_of(examined).get(departure)
    if clue is None or departure - first >= EARLY or _is_settled(clue, trial.choices):
        return Outcome()
    alignment = clue.alignment
    updates = list(range(first, departure + 2))
    try:
        choices = Choices(trial.choices.mapping, dict(trial.choices.pairs))
        probed = clues_of(trial.examine(updates, choices, _probe_for(alignment), lockstep=False))
    except Decided:  # the rewrite cannot be started from the probe
        probed = {}
    probe = probed.get(first)
    by_variable = _is_by_variable(alignment)
    orders = list(itertools.islice(_orders(alignment), _MOST_ORDERS + 1))
    shown = list(_shown_by(probe, by_variable)) if probe else []
    confirmed = bool(probe and probe.mismatch() < _ALIKE and not _has_twins(probe, by_variable))
    proved = any(map(_differs_in_any_order, probed.values()))
    exhaustive = len(orders) <= _MOST_ORDERS
    candidates = shown if confirmed or proved or not exhaustive else shown + orders

    best, best_score, tried = None, _score(examined, first), [alignment.columns]
    for columns in candidates:
        if not any(np.array_equal(columns, each) for each in tried):
            tried.append(columns)
            pairs = {**trial.choices.pairs, **_as_pairs(alignment, columns)}
            score = _score(trial.examine(updates, Choices({}, dict(pairs))), first)
            if score > best_score:
                best, best_score = pairs, score
            if score[0] > updates[-1]:
                break
    return Outcome(best, confirmed or proved or (exhaustive and _orders_are_all(alignment)))


def _is_settled(clue: Clue, choices: Choices) -> bool:
    gradients = clue.gradients()
    if gradients and clue.mismatch() < 1e-5 and np.count_nonzero(gradients[0]) > 1:
        return True
    named = sum(len(names.split("+")) for names in choices.mapping.values())
    return clue.alignment.width == 1 or named >= len(clue.alignment.followed)


def _score(examined: Follower, first: int) -> tuple[float, float]:
    """Agreeing for longer is better, and then a gradient that is nearer."""
    clue = clues_of(examined).get(first)
    agreed = examined.ledger.first_excess or examined.ledger.count + 1
    return agreed, -round(np.log10(clue.mismatch() + 1e-5) * 2) if clue else -np.inf


def _probe_for(alignment: Alignment) -> str:
    old, new = (
        sorted(sorted(sides(weight)) for weight in weights if len(sides(weight)) == 2)
        for weights in (alignment.layout.weights, alignment.followed)
    )
    return "pattern" if old and old == new else "flat"


def _is_by_variable(alignment: Alignment) -> bool:
    """Whether each variable of the rewrite stands for one whole legacy variable."""
    sizes = [weight.size for weight in alignment.layout.weights]
    return sorted(sizes) == sorted(weight.size for weight in alignment.followed)


def _orders(alignment: Alignment) -> Iterator[np.ndarray]:
    """The pairings that shapes allow, as the aligned column of each value of the rewrite."""
    spans = [np.arange(alignment.width)[span] for span in alignment.spans]
    sizes = [weight.size for weight in alignment.followed]
    if not _is_by_variable(alignment):
        for order in itertools.permutations(spans):
            yield np.concatenate(order)[: sum(sizes)]
        return

    def extend(chosen: list[np.ndarray], free: list[int]) -> Iterator[np.ndarray]:
        if len(chosen) == len(sizes):
            yield np.concatenate(chosen)
            return
        for group in free:
            for columns in _ways(alignment, group, len(chosen)):
                yield from extend([*chosen, columns], [each for each in free if each != group])

    yield from extend([], list(range(len(alignment.layout.weights))))


def _orders_are_all(alignment: Alignment) -> bool:
    """`_orders` leaves out the ways in which a matrix can be packed."""
    return _is_by_variable(alignment) or all(len(sides(w)) < 2 for w in alignment.groups)


def _ways(alignment: Alignment, group: int, followed: int) -> list[np.ndarray]:
    """How a legacy variable can lie in a variable of the rewrite."""
    old, new = alignment.groups[group], alignment.followed[followed]
    if old.size != new.size:
        return []
    columns = np.arange(alignment.width)[alignment.spans[group]]
    flips = len(sides(old)) == 2 and sides(old)[::-1] == sides(new)
    straight = [] if flips and sides(old) != sides(new) else [columns]
    return straight + ([transposed(columns, old)] if flips else [])


def _signals(probe: Clue) -> tuple[np.ndarray, np.ndarray]:
    """The probe's gradients scaled alike: legacy in aligned order, the rewrite's in its own."""
    old, new = probe.old.gradient, probe.new.gradient
    if old is None or new is None:
        old, new = probe.old.step, probe.new.step
    old, new = (each / (np.abs(each).max() or 1) for each in (old, new))
    return old, new[probe.alignment.columns]


def _shown_by(probe: Clue, by_variable: bool) -> Iterator[np.ndarray]:
    """The pairings that put equal gradients together."""
    alignment = probe.alignment
    old, new = _signals(probe)
    if by_variable:
        parts = np.split(new, np.cumsum([weight.size for weight in alignment.followed])[:-1])
        options = [
            (np.abs(old[columns] - part).max() / (np.abs(part).max() + 1e-6), index, group, columns)
            for index, part in enumerate(parts)
            for group in range(len(alignment.layout.weights))
            for columns in _ways(alignment, group, index)
        ]
        chosen: dict[int, np.ndarray] = {}
        taken = set()
        for _, index, group, columns in sorted(options, key=lambda option: option[:3]):
            if index not in chosen and group not in taken:
                chosen[index] = columns
                taken.add(group)
        yield np.concatenate([chosen[index] for index in range(len(parts))])
    if len(old) == len(new):
        columns = np.empty(len(new), int)
        columns[_ranked(new)] = _ranked(old)
        if not by_variable or np.abs(old[columns] - new).max() < _ALIKE:
            yield columns


def _ranked(values: np.ndarray) -> np.ndarray:
    """argsort, keeping the order of values that are equal but for rounding."""
    order = np.argsort(values)
    cluster = np.cumsum(np.diff(values[order], prepend=values[order[0]]) > 1e-6)
    return order[np.lexsort((order, cluster))]


def _has_twins(probe: Clue, by_variable: bool) -> bool:
    """Whether two things that could be swapped look the same to the probe."""
    old = _signals(probe)[0]
    if not by_variable:
        return bool((np.diff(np.sort(old)) < _ALIKE).any())
    parts = [old[span] for span in probe.alignment.spans]
    twins = itertools.combinations(parts, 2)
    return any(len(a) == len(b) and np.abs(a - b).max() < _ALIKE for a, b in twins)


def _differs_in_any_order(probe: Clue) -> bool:
    steps = []
    for half in (probe.old, probe.new):
        signal = np.abs(half.step if half.gradient is None else half.gradient)
        # Where the gradient is only noise, so is an adaptive optimizer's step.
        steps.append(np.sort(half.step * (signal > 1e-3 * signal.max())))
    gap = np.abs(steps[0] - steps[1]).max()
    rounding = 100 * probe.alignment.epsilon * np.abs(probe.weights).max()
    if gap > 5e-3 * np.abs(steps).max() + rounding:
        return True
    old, new = _signals(probe)
    new = probe.alignment.eager(new)
    return probe.gradients() is not None and fit(np.sort(old), np.sort(new))[1] > 10 * _ALIKE


def _as_pairs(alignment: Alignment, columns: np.ndarray) -> Pairs:
    numbers = np.concatenate([*alignment.layout.numbers.values(), [NONE]])
    partners = numbers[np.minimum(columns, alignment.legacy_width)]
    bounds = np.cumsum([weight.size for weight in alignment.followed])[:-1]
    return dict(zip([weight.id for weight in alignment.followed], np.split(partners, bounds)))
