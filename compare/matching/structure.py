"""Pairs the variables of two forward passes.

Where a variable sits in the computation counts first, then its name, then its order of use.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Callable

from ..trace.events import Place, Variable
from .choices import Chooser
from .packing import packed
from .recurrent import cells
from .transforms import Link, Transform, Transpose, Whole

_DEFAULT_NAME = re.compile(
    r"(.*/)?(variable|kernel|bias|gamma|beta|weights?|biases)[_\d]*|.*\[\d+\]"
)
_ROLES = {"kernel", "recurrent_kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance"}
_NOWHERE = Place(depth=0, order=0)


def pair(
    old: list[Variable], new: list[Variable], chooser: Chooser, known: list[Link]
) -> list[Link]:
    """Links for as many of `new` as have partners in `old`. `known` are those made earlier."""
    links = list(known)
    if any(side and all(v.place and not v.place.depth for v in side) for side in (old, new)):
        # One side trains on single numbers, where no layers show. Its order is all there is.
        old, new = ([replace(v, place=None) for v in side] for side in (old, new))

    def unpaired() -> tuple[list[Variable], list[Variable]]:
        taken, linked = {key for link in links for key in link.partners}, {k.id for k in links}
        return [v for v in old if v.id not in taken], [v for v in new if v.id not in linked]

    links += cells(*unpaired(), chooser)
    for key in (_shape, _sides, _sides_either_way, _size):
        _match(*unpaired(), key, chooser, links)
    olds, news = ([v for v in side if v.trained] for side in unpaired())
    links += packed(olds, news, chooser)
    return links[len(known) :]


def same_name(old: Variable, new: Variable) -> bool:
    """Whether the two share a name that someone chose."""
    names = [
        {n.lower() for n in v.names if not _DEFAULT_NAME.fullmatch(n.lower())} for v in (old, new)
    ]
    return bool(names[0] & names[1])


def _shape(variable: Variable) -> object:
    # Single values are written in every shape, so theirs says nothing.
    return tuple(variable.shape) if variable.size > 1 else ()


def _sides(variable: Variable) -> object:
    return tuple(variable.sides)


def _sides_either_way(variable: Variable) -> object:
    return tuple(sorted(variable.sides))


def _size(variable: Variable) -> object:
    return variable.size


def _place(variable: Variable) -> Place:
    return variable.place or _NOWHERE


def _position(variable: Variable) -> tuple[int, int, int]:
    return _place(variable).depth, _place(variable).order, int(variable.id)


def _match(
    olds: list[Variable],
    news: list[Variable],
    key: Callable[[Variable], object],
    chooser: Chooser,
    links: list[Link],
) -> None:
    """Adds links between variables with the same key. The side that has fewer of them picks."""
    surplus = Counter(map(key, news))
    surplus.subtract(map(key, olds))
    pickers = [v for v in olds if surplus[key(v)] > 0] + [v for v in news if surplus[key(v)] <= 0]
    olds, news = sorted(olds, key=_position), sorted(news, key=_position)
    tied: set[int] = set()
    for picker in sorted(pickers, key=_position):
        legacy_picks = surplus[key(picker)] > 0
        free = news if legacy_picks else olds
        pairs = [
            (picker, v) if legacy_picks else (v, picker) for v in free if key(v) == key(picker)
        ]
        pairs = [pair for pair in pairs if _may_pair(*pair)]
        for test in _tests(links):
            pairs = [pair for pair in pairs if test(*pair)] or pairs
        if not pairs:
            continue
        # Depth is counted differently in different styles of code, so only its order is trusted.
        depths = [_place(pair[legacy_picks]).depth for pair in pairs]
        pairs = [pair for pair, depth in zip(pairs, depths) if depth == depths[0]]
        pairs.sort(key=lambda pair: _unlikeness(*pair))
        old, new = chooser.choose(pairs)
        free.remove(new if legacy_picks else old)
        sources = _orientations(old, new)
        if len(pairs) > 1 and not same_name(old, new):
            tied.update(id(variable) for pair in pairs for variable in pair)
        guessed = len(sources) > 1 or not tied.isdisjoint([id(old), id(new)])
        links.append(Link(new.id, new.name, chooser.choose(sources), guessed))


def _may_pair(old: Variable, new: Variable) -> bool:
    """Two scalar constants are not partners, though two biases of one value may be."""
    are_arrays = bool(old.shape and new.shape)
    return are_arrays or old.trained or new.trained or same_name(old, new)


def _tests(links: list[Link]) -> list[Callable[[Variable, Variable], bool]]:
    """What partners have in common, most telling first."""
    partners = {link.id: link.partners for link in links}
    return [
        lambda old, new: old.used == new.used,
        lambda old, new: not (role(old) and role(new)) or role(old) == role(new),
        lambda old, new: _place(old).added == _place(new).added,
        lambda old, new: _place(old).after in partners.get(str(_place(new).after), ()),
    ]


def role(variable: Variable) -> str | None:
    """What a library layer calls it."""
    roles = (name.rpartition("/")[2] for name in variable.names)
    return next((role for role in roles if role in _ROLES), None)


def _unlikeness(old: Variable, new: Variable) -> tuple[int, ...]:
    """What only hints at a partner, where several sit at the same depth."""
    ours, theirs = _place(old), _place(new)
    hints = not same_name(old, new), old.trained != new.trained, ours.reversed != theirs.reversed
    return (*hints, len(set(ours.reaches) ^ set(theirs.reaches)))


def _orientations(old: Variable, new: Variable) -> list[Transform]:
    straight = Whole(old.id, old.name, old.sides)
    if len(old.sides) != 2 or old.sides[::-1] != new.sides:
        return [straight]
    if old.sides != new.sides:
        return [Transpose(straight)]
    turns = [_place(variable).transposed for variable in (old, new)]
    if turns == [False, False]:
        return [straight]
    is_turned = bool(turns[0]) != bool(turns[1])
    return [Transpose(straight), straight] if is_turned else [straight, Transpose(straight)]
