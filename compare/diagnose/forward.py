"""Compares two forward passes by their values, and finds where they diverge for good.

The sides may take different routes to one value. So an operation *agrees* if its result, or a later
one that is made from it, has an equal on the other side. The forward passes diverge at an operation
that does not agree although all that it takes does.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..judge.tolerances import EPS32, EPSILON
from ..trace.arrays import Fingerprint
from ..trace.events import Operation
from ..trace.jobs import Comparison
from . import thresholds as t
from .window import close

_TOTALS = {"Mean", "Sum", "Add", "AddV2", "AddN"}


class Forward:
    """One side's operations, each after those that it takes, held against the other side's."""

    def __init__(self, operations: list[Operation], others: list[Operation], eps: float) -> None:
        self.operations = operations
        self._users: dict[int, list[int]] = defaultdict(list)
        for index, operation in enumerate(operations):
            for each in operation.inputs:
                self._users[each].append(index)
        self._rivals: dict[int, list[tuple[int, Fingerprint]]] = defaultdict(list)
        for index, other in enumerate(others):
            if other.result and _tells(other):
                self._rivals[other.result.size].append((index, other.result))
        for members, whole in _joined(others):
            self._rivals[whole.size] += [(index, whole) for index in members]
        self.equals = [self._find(each, lambda a, b: _equal(a, b, eps)) for each in operations]
        for members, whole in _joined(operations):
            equals = [i for i, rival in self._rivals[whole.size] if _equal(whole, rival, eps)]
            for index in members:
                self.equals[index] = self.equals[index] or equals
        met = [i for i, each in enumerate(operations) if self.equals[i] and _is_active(each)]
        self.model = self.upstream(
            i for i, each in enumerate(operations) if _is_active(each) and self.takes_weights(i)
        )
        # An untrained model's loss is set by the targets, so it cannot vouch for a layer.
        scored = self._scored()
        self.agreed = self.upstream(set(met) - scored)
        self.agreed |= self.upstream(scored.intersection(met), lambda i: not self.takes_weights(i))

    def _scored(self) -> set[int]:
        """The operations after the last layer that have met the targets, or are one number."""
        starts = [
            index
            for index, each in enumerate(self.operations)
            if _is_active(each) and index not in self.model
            if _size(each) == 1 or any(self.operations[i].role == "data" for i in each.inputs)
        ]
        return _reach(starts, self._users.__getitem__)

    def _find(
        self, operation: Operation, test: Callable[[Fingerprint, Fingerprint], bool]
    ) -> list[int]:
        result = operation.result
        if not (result and _tells(operation)):
            return []
        return [index for index, rival in self._rivals[result.size] if test(result, rival)]

    def upstream(
        self, starts: Iterable[int], enters: Callable[[int], bool] = lambda index: True
    ) -> set[int]:
        return _reach(starts, lambda index: filter(enters, self.operations[index].inputs))

    def downstream(self, start: int) -> list[int]:
        return sorted(_reach([start], self._users.__getitem__))

    def takes_weights(self, index: int) -> bool:
        return any(self.operations[i].role == "weights" for i in self.operations[index].inputs)

    def sources(self, index: int) -> list[int]:
        """What it takes, looking through results that are constant or were not fetched."""

        def inputs(each: int) -> list[int]:
            operation = self.operations[each]
            return operation.inputs if each == index or not _tells(operation) else []

        found = sorted(_reach([index], inputs) - {index})
        return [
            i for i in found if _tells(self.operations[i]) and self.operations[i].role != "weights"
        ]

    def prepared(self, index: int) -> list[int]:
        """The data and the noise that it takes, with all that they were made from."""
        found = self.upstream([index], lambda i: self.operations[i].role in ("data", "noise"))
        return [i for i in sorted(found - {index}) if _tells(self.operations[i])]

    def lone_data(self, index: int) -> list[int]:
        """The arrays that are fed in on the way to it, and have no equal on the other side."""
        found = [(i, self.operations[i]) for i in sorted(self.upstream([index]) - self.agreed)]
        fed = [(i, each) for i, each in found if each.role == "data" and not each.inputs]
        return [i for i, each in fed if _tells(each) and _size(each) > 1 and not self.equals[i]]

    def layers_before(self, index: int) -> set[int]:
        """The nearest operations upstream in which data meet weights."""

        def inputs(each: int) -> list[int]:
            return (
                [] if each != index and self.takes_weights(each) else self.operations[each].inputs
            )

        found = _reach([index], inputs) - {index}
        return {i for i in found if self.takes_weights(i) and _is_active(self.operations[i])}

    def penalties(self) -> list[Operation]:
        """The single numbers that are made of weights alone, and go into the loss."""
        taken = {i for each in self.operations if _is_active(each) for i in each.inputs}
        return [
            each
            for index, each in enumerate(self.operations)
            if index in taken and each.role == "data" and _tells(each) and _size(each) == 1
            if any(self.operations[i].variable for i in self.upstream([index]))
        ]

    def frontier(self) -> list[int]:
        """The operations that do not agree, and come after none that do not."""
        found: list[int] = []
        after: set[int] = set()
        for index, operation in enumerate(self.operations):
            is_off = index not in self.agreed and _is_active(operation)
            if not after.isdisjoint(operation.inputs):
                after.add(index)
            elif is_off and (operation.result is None or _tells(operation)):
                after.add(index)
                found.append(index)
        return found

    def call(self, index: int) -> list[Operation]:
        """All the operations of the layer or function that this one belongs to."""
        own = self.operations[index]

        def neighbours(each: int) -> list[int]:
            near = [(i, self.operations[i]) for i in self.operations[each].inputs]
            near += [(i, self.operations[i]) for i in self._users[each]]
            return [i for i, o in near if (o.location, o.layer) == (own.location, own.layer)]

        return [self.operations[each] for each in sorted(_reach([index], neighbours))]

    def multiple(self, index: int) -> tuple[int, int] | None:
        """The first result from here on that is a multiple of one of the other side's, and that."""
        for each in self.downstream(index):
            if rivals := self._find(self.operations[each], _in_proportion):
                return each, rivals[-1]
        return None


@dataclass(frozen=True)
class Divergence:
    """The operation on each side. One is None if that side has nothing in the other's place."""

    legacy: Forward
    eager: Forward
    old: int | None
    new: int | None

    @property
    def sides(self) -> list[tuple[Forward, int]]:
        both = [(self.legacy, self.old), (self.eager, self.new)]
        return [(forward, index) for forward, index in both if index is not None]

    @property
    def operations(self) -> list[Operation]:
        return [forward.operations[index] for forward, index in self.sides]

    @property
    def is_direct(self) -> bool:
        """Whether the two operations take an equal value."""
        if self.old is None or self.new is None:
            return False
        return _share_an_input(self.legacy, self.old, self.eager, self.new)

    @property
    def is_in_loss(self) -> bool:
        """Whether no layer follows."""
        return not any(index in forward.model for forward, index in self.sides)

    @property
    def is_past_a_layer(self) -> bool:
        """Whether the data have passed a layer with equal results, and so are the same rows."""
        return any(_is_active(self.legacy.operations[i]) for i in self.legacy.agreed)


def forward_passes(update: Comparison) -> tuple[Forward, Forward]:
    old, new = update.old.evidence, update.new.evidence
    eps = max(EPSILON.get(side.dtype or "", EPS32) for side in (old, new))
    return (
        Forward(old.operations, new.operations, max(eps, EPS32)),
        Forward(new.operations, old.operations, max(eps, EPS32)),
    )


def first_divergence(update: Comparison) -> Divergence | None:
    """None if the forward passes agree, or if one of them is not known."""
    sides = update.old.evidence, update.new.evidence
    if not all(any(map(_is_active, s.operations)) and s.loss is not None for s in sides):
        return None
    legacy, eager = forward_passes(update)
    ours, theirs = legacy.frontier(), eager.frontier()
    ours, theirs = ours[: t.MOST_CANDIDATES], theirs[: t.MOST_CANDIDATES]
    pairs: list[tuple[int, int]] = []
    for correspond in (_share_an_input, _follow_an_equal_layer, _are_layers):
        lone_old = [old for old in ours if all(old != pair[0] for pair in pairs)]
        lone_new = [new for new in theirs if all(new != pair[1] for pair in pairs)]
        pairs += [
            (old, new)
            for old in ours
            for new in theirs
            if (old in lone_old or new in lone_new) and correspond(legacy, old, eager, new)
        ]
    found = [Divergence(legacy, eager, *pair) for pair in pairs]
    found += [Divergence(legacy, eager, old, None) for old in lone_old]
    found += [Divergence(legacy, eager, None, new) for new in lone_new]
    matters = {old: _changes_a_gradient(update, legacy, old) for old in ours}
    found = [each for each in found if each.old is None or matters[each.old]]
    return min(found, key=_rank, default=None)


def _changes_a_gradient(update: Comparison, legacy: Forward, index: int) -> bool:
    """An update may have several losses, and the two sides need not have shown the same one."""
    old, new = update.gradients() or (None, None)
    layers = [i for i in legacy.downstream(index) if legacy.takes_weights(i)]
    near = legacy.upstream([index]) | legacy.upstream(
        layers, lambda i: legacy.operations[i].role == "weights"
    )
    names = {legacy.operations[each].variable for each in near}
    spans = [each.span for each in update.segments if each.name in names]
    if old is None or new is None or not any(old[span].any() for span in spans):
        return True
    # A bias before a normalization has a gradient of pure rounding.
    floor = EPS32 * t.RESULT_ROUNDINGS * np.abs(old).max()
    return any(
        not np.abs(new[span] - old[span]).max() <= t.SCALAR * np.abs(old[span]).max() + floor
        for span in spans
    )


def _share_an_input(legacy: Forward, old: int, eager: Forward, new: int) -> bool:
    return any(set(legacy.equals[each]) & set(eager.sources(new)) for each in legacy.sources(old))


def _follow_an_equal_layer(legacy: Forward, old: int, eager: Forward, new: int) -> bool:
    """Each side may have gone some way further, on a route that happens to have equals."""
    theirs = eager.layers_before(new)
    is_alike = (old in legacy.model) == (new in eager.model)
    return is_alike and any(
        theirs.intersection(legacy.equals[i]) for i in legacy.layers_before(old)
    )


def _are_layers(legacy: Forward, old: int, eager: Forward, new: int) -> bool:
    """First layers that are given different data have no equal input to be paired by."""
    is_first = not (legacy.layers_before(old) or eager.layers_before(new))
    return is_first and legacy.takes_weights(old) and eager.takes_weights(new)


def _rank(found: Divergence) -> tuple[bool, ...]:
    """Puts last what may be only another route, which a real difference joins before the two meet.

    Terms of a loss are written in more ways than layers are, and a factor may be applied anywhere.
    """
    first, last = found.operations[0], found.operations[-1]
    is_alone = len(found.sides) == 1
    is_total = all(_is_total(*side) for side in found.sides)
    kinds = {first.kind, last.kind}
    return (
        found.is_in_loss,
        is_total and kinds != {"Mean", "Sum"},
        is_alone,
        found.is_in_loss and all(forward.multiple(index) for forward, index in found.sides),
        not found.is_direct,
        first.kind != last.kind,
        _size(first) != _size(last),
        first.settings == last.settings,
    )


def _is_total(forward: Forward, index: int) -> bool:
    """Whether all that is left to do is to add up the loss, which may be done in any order."""
    later = [forward.operations[each] for each in forward.downstream(index)]
    return (
        all(each.kind in _TOTALS or _size(each) == 1 for each in later) and later[0].kind in _TOTALS
    )


def _joined(operations: list[Operation]) -> Iterator[tuple[list[int], Fingerprint]]:
    """What one line makes in pieces, such as time steps, the other side may make at once."""
    groups: dict[object, dict[int, Fingerprint]] = defaultdict(dict)
    for index, each in enumerate(operations):
        if each.result and _is_active(each) and _tells(each) and each.result.size > 1:
            groups[each.location, each.kind, *each.result.shape][index] = each.result
    for group in groups.values():
        if len(group) > 1:
            yield list(group), functools.reduce(operator.add, group.values())


def _reach(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    found, waiting = set(), list(starts)
    while waiting:
        if (index := waiting.pop()) not in found:
            found.add(index)
            waiting += neighbours(index)
    return found


def _is_active(operation: Operation) -> bool:
    return operation.role == "activation"


def _size(operation: Operation) -> int:
    return operation.result.size if operation.result else 0


def _tells(operation: Operation) -> bool:
    """A tensor of zeros, or of any one value, has an equal by chance."""
    result = operation.result
    if result is None or not result.magnitude:
        return False
    return result.size == 1 or not result.spread <= t.SETTING * result.rms  # NaN tells


def _equal(a: Fingerprint, b: Fingerprint, eps: float) -> bool:
    """Up to their sign, since a residual may be taken either way round."""
    if a.size == 1:
        return close(a.total, b.total, t.SCALAR * eps / EPS32)
    allowed = t.RESULT * a.spread + t.RESULT_ROUNDINGS * eps * a.rms
    gaps = abs(a.mean) - abs(b.mean), (a.magnitude - b.magnitude) / a.size, a.spread - b.spread
    return all(abs(gap) <= allowed for gap in gaps)


def _in_proportion(a: Fingerprint, b: Fingerprint) -> bool:
    factor = a.rms / b.rms
    scaled = Fingerprint(b.shape, b.total * factor, b.magnitude * factor, a.squares)
    return a.size > 1 and _equal(a, scaled, EPS32)
