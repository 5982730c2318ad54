"""What an explanation is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

from ...trace.codec import message

TOPICS = (
    "inputs",
    "model",
    "variables",
    "loss",
    "optimizer",
    "schedule",
    "random",
    "slips",
    "traps",
)


@message
@dataclass(frozen=True)
class Fact:
    topic: str
    text: str
    location: str | None = None  # "file:line"
    details: dict[str, Any] = field(default_factory=dict)  # the same, for a program to read


@message
@dataclass(frozen=True)
class Study:
    """What the graph says, beyond the program's trace."""

    facts: list[Fact] = field(default_factory=list)
    families: dict[str, str] = field(default_factory=dict)  # of drawn starts, by variable name
    signs: list[str] = field(default_factory=list)  # that a trap applies: see traps.py
    sources: dict[str, str] = field(default_factory=dict)  # of the files that built the graph
    notes: list[str] = field(default_factory=list)


def shape_text(shape: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if side is None else str(side) for side in shape)}]"
