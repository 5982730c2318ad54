"""The pairs that the user names with --map."""

from __future__ import annotations

from typing import Iterator

from ..errors import InputError
from ..trace.events import Variable
from .transforms import Join, Link, Slice, Transform, Transpose, Whole


def mapped(old: list[Variable], new: list[Variable], mapping: dict[str, str]) -> Iterator[Link]:
    """Those of the pairs, such as {"w1+w2": "kernel", "W.T": "V"}, that name these variables."""
    for old_names, new_names in mapping.items():
        olds = [v for name in old_names.split("+") for v in _named(old, name)]
        news = [v for name in new_names.split("+") for v in _named(new, name)]
        if len(olds) <= old_names.count("+") or len(news) <= new_names.count("+"):
            continue
        sizes = [sum(variable.size for variable in side) for side in (olds, news)]
        if sizes[0] != sizes[1]:
            raise InputError(
                f"--map {old_names}={new_names} pairs {sizes[0]} values with {sizes[1]}."
            )
        parts: list[Transform] = [
            Transpose(Whole(v.id, v.name, v.sides))
            if name.endswith(".T")
            else Whole(v.id, v.name, [-1])
            for name, v in zip(old_names.split("+"), olds)
        ]
        source, first = parts[0] if len(parts) == 1 else Join(parts, axis=None), 0
        for variable in news:
            part = Slice(Join([source], axis=None), 0, first, first + variable.size)
            yield Link(variable.id, variable.name, source if len(news) == 1 else part)
            first += variable.size


def refuse_unknown_names(mapping: dict[str, str], old: list[Variable], new: list[Variable]) -> None:
    for side, variables, given in [
        ("legacy program", old, mapping),
        ("rewrite", new, mapping.values()),
    ]:
        for name in (part for names in given for part in names.split("+")):
            if variables and not _named(variables, name):
                known = ", ".join(dict.fromkeys(variable.name for variable in variables))
                raise InputError(f"--map: the {side} has no variable {name}. It has: {known}.")


def _named(variables: list[Variable], name: str) -> list[Variable]:
    """The one that goes by this name, or none."""
    name = name.strip()
    for suffix in (".T", ":0"):
        name = name[: -len(suffix)] if name.endswith(suffix) else name
    exact = [v for v in variables if name in v.names]
    return (exact or [v for v in variables if any(n.endswith("/" + name) for n in v.names)])[:1]
