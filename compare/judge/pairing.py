"""The likeliest pairing of the rewrite's variables with the legacy ones, from names and shapes.

A pairing gives, for each value of a variable of the rewrite, the number of its legacy partner.
It is only a first guess: search.py tests it when the two programs part early.
"""

import re
from collections.abc import Callable

import numpy as np

from ..agent.messages import Weight
from ..errors import InputError
from .legacy import Layout

Pairs = dict[str, np.ndarray]
NONE = -1


def sides(weight: Weight) -> list[int]:
    return [size for size in weight.shape if size != 1]


def transposed(numbers: np.ndarray, weight: Weight) -> np.ndarray:
    return numbers.reshape(sides(weight)).T.ravel()


def pair(layout: Layout, old: list[Weight], new: list[Weight]) -> Pairs:
    """Pairs what it can of `new` with `old`, which are variables of `layout`."""
    pairs: Pairs = {}
    old, new = list(old), list(new)

    def match(olds: list[Weight], news: list[Weight], *rules: Callable[..., bool]) -> None:
        for rule in rules:
            for theirs in news:
                ours = next((w for w in olds if w in old and rule(w, theirs)), None)
                if ours and theirs in new:
                    numbers = layout.numbers[ours.id]
                    flipped = sides(ours) != sides(theirs) == sides(ours)[::-1]
                    pairs[theirs.id] = transposed(numbers, ours) if flipped else numbers
                    old.remove(ours)
                    new.remove(theirs)

    def pack(olds: list[Weight], news: list[Weight]) -> None:
        olds, news = [w for w in olds if w in old], [w for w in news if w in new]
        numbers = np.concatenate([np.empty(0, int), *(layout.numbers[w.id] for w in olds)])
        for theirs in news:
            if len(numbers):
                mine, numbers = numbers[: theirs.size], numbers[theirs.size :]
                pairs[theirs.id] = np.pad(mine, (0, theirs.size - len(mine)), constant_values=NONE)
                new.remove(theirs)
        old[:] = [w for w in old if w not in olds or layout.numbers[w.id][0] in numbers]

    by_shape = _same_name, _very_shape, _same_shape, _flipped_shape
    trained_old, trained_new = [w for w in old if w.trained], [w for w in new if w.trained]
    used_new = [w for w in new if w.trained or w.used]
    for olds, news in [(trained_old, trained_new), (trained_old, used_new), (old[:], used_new)]:
        if _total(olds) == _total(news):
            if sorted(w.size for w in olds) == sorted(w.size for w in news):
                match(olds, news, *by_shape, _same_size)
            else:  # some are packed together, and a scalar could be any of them
                match(olds, news, _same_name, lambda a, b: a.size > 1 and _same_shape(a, b))
                pack(olds, news)
            break
    match(trained_old, trained_new, *by_shape)
    match(old[:], trained_new, *by_shape)
    # What never trains is paired only to give it a start, so a lone constant is left as it is.
    needy = [w for w in old if w.trained or w.random or w.size > 1]
    match(needy, used_new, *by_shape)
    pack(trained_old, trained_new)
    match(needy, [w for w in new if w.trainable], *by_shape)
    match(needy, [w for w in new if w.size > 1], *by_shape)
    return pairs


def mapped(layout: Layout, new: list[Weight], mapping: dict[str, str]) -> Pairs:
    """Those of the user's pairs, such as {"w1+w2": "kernel", "W.T": "V"}, that apply here."""
    pairs: Pairs = {}
    for old_names, new_names in mapping.items():
        olds = [_named(layout.weights, name.removesuffix(".T")) for name in old_names.split("+")]
        news = [_named(new, name) for name in new_names.split("+")]
        if not all(olds) or not all(news):
            continue
        parts = [
            transposed(layout.numbers[w.id], w) if name.endswith(".T") else layout.numbers[w.id]
            for name, w in zip(old_names.split("+"), filter(None, olds))
        ]
        numbers, sizes = np.concatenate(parts), [w.size for w in news if w]
        if len(numbers) != sum(sizes):
            raise InputError(
                f"--map {old_names}={new_names} pairs {len(numbers)} values with {sum(sizes)}."
            )
        pairs.update(zip([w.id for w in news if w], np.split(numbers, np.cumsum(sizes))))
    return pairs


def refuse_unknown_names(mapping: dict[str, str], old: list[Weight], new: list[Weight]) -> None:
    for side, weights, given in [
        ("legacy program", old, mapping),
        ("rewrite", new, mapping.values()),
    ]:
        for name in (part.removesuffix(".T") for names in given for part in names.split("+")):
            if weights and not _named(weights, name):
                known = ", ".join(dict.fromkeys(weight.name for weight in weights))
                raise InputError(f"--map: the {side} has no variable {name}. It has: {known}.")


def _named(weights: list[Weight], name: str) -> Weight | None:
    name = name.strip().removesuffix(":0")
    exact = (w for w in weights if name in w.names)
    by_end = (w for w in weights if any(each.endswith("/" + name) for each in w.names))
    return next(exact, None) or next(by_end, None)


def _total(weights: list[Weight]) -> int:
    return sum(weight.size for weight in weights)


def _same_name(old: Weight, new: Weight) -> bool:
    def chosen(weight: Weight) -> set[str]:
        names = {name.lower() for name in weight.names}
        return {
            name for name in names if not re.fullmatch(r"(.*/)?(variable|kernel|bias)[_\d]*", name)
        }

    return _same_shape(old, new) and bool(chosen(old) & chosen(new))


def _very_shape(old: Weight, new: Weight) -> bool:
    """Tells a bias [6] from a kernel [6, 1]. Single values are written every way, so not those."""
    return old.size > 1 and old.shape == new.shape


def _same_shape(old: Weight, new: Weight) -> bool:
    return sides(old) == sides(new)


def _flipped_shape(old: Weight, new: Weight) -> bool:
    return sides(old) == sides(new)[::-1]


def _same_size(old: Weight, new: Weight) -> bool:
    return old.size == new.size
