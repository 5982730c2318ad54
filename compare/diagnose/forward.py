"""Compares two forward passes by their values, and finds where they diverge for good.

The sides may take different routes to one value. So an operation *agrees* if its result, or a later
one that is made from it, has an equal on the other side. The forward passes diverge at an operation
that does not agree although all that it takes does.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..judge.tolerances import EPS32, EPSILON
from ..trace.arrays import Fingerprint
from ..trace.events import Operation
from ..trace.jobs import Comparison
from . import thresholds as t
from .window import close

_REDUCTIONS = ("Mean", "Sum")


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
        self.equals = [self._find(each, lambda a, b: _equal(a, b, eps)) for each in operations]
        met = [i for i, each in enumerate(operations) if self.equals[i] and _is_active(each)]
        single = [i for i in met if getattr(operations[i].result, "size", 0) == 1]
        self.model = self.upstream(
            i for i, each in enumerate(operations) if _is_active(each) and self.takes_weights(i)
        )
        # Any untrained classifier has much the same loss, so one number cannot vouch for a layer.
        self.agreed = self.upstream(set(met) - set(single))
        self.agreed |= self.upstream(single, lambda index: not self.takes_weights(index))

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

    def frontier(self) -> list[int]:
        """The operations that do not agree, and come after none that do not."""
        found, after = [], set()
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
    if not all(side.operations and side.loss is not None for side in sides):
        return None
    legacy, eager = forward_passes(update)
    ours, theirs = ({i: set(side.sources(i)) for i in side.frontier()} for side in (legacy, eager))
    equals = {old: {e for i in ours[old] for e in legacy.equals[i]} for old in ours}
    pairs = [(old, new) for old in ours for new in theirs if equals[old] & theirs[new]]
    lone_old = [old for old in ours if all(old != pair[0] for pair in pairs)]
    lone_new = [new for new in theirs if all(new != pair[1] for pair in pairs)]
    # Layers that are given different data have no equal input to be paired by.
    pairs += [
        (old, new)
        for old in lone_old
        for new in lone_new
        if legacy.takes_weights(old) and eager.takes_weights(new)
    ]
    found = [Divergence(legacy, eager, *pair) for pair in pairs]
    found += [Divergence(legacy, eager, old, None) for old in lone_old]
    found += [Divergence(legacy, eager, None, new) for new in lone_new]
    return min(found, key=_rank, default=None)


def _rank(found: Divergence) -> tuple[bool, ...]:
    """Puts last what may be only another route, which a real difference joins before the two meet.

    Terms of a loss are written in more ways than layers are, and a factor may be applied anywhere.
    """
    first, last = found.operations[0], found.operations[-1]
    is_alone = len(found.sides) == 1
    return (
        found.is_in_loss,
        found.is_in_loss and all(forward.multiple(index) for forward, index in found.sides),
        is_alone,
        is_alone and first.kind in _REDUCTIONS,
        first.kind != last.kind,
        first.settings == last.settings,
    )


def _reach(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    found, waiting = set(), list(starts)
    while waiting:
        if (index := waiting.pop()) not in found:
            found.add(index)
            waiting += neighbours(index)
    return found


def _is_active(operation: Operation) -> bool:
    return operation.role == "activation"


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
