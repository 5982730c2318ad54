"""The points at which pairing could go more than one way."""

from __future__ import annotations

from typing import Sequence, TypeVar

_Option = TypeVar("_Option")


class Chooser:
    """Takes the option that `choices` names at each point, and past their end the likeliest."""

    def __init__(self, choices: Sequence[int] = ()) -> None:
        self.options: list[int] = []
        self.complete = True
        self._choices = choices

    def choose(self, options: Sequence[_Option]) -> _Option:
        if len(options) == 1:
            return options[0]
        point = len(self.options)
        self.options.append(len(options))
        return options[self._choices[point] % len(options) if point < len(self._choices) else 0]
