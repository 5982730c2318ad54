"""The orders in which a rewrite may make an update's draws, where several are of one size."""

from __future__ import annotations

from typing import Callable, List

from ..trace.events import Draw

Order = Callable[[List[Draw]], List[Draw]]


def _by_step(draws: list[Draw]) -> list[Draw]:
    """A loop's draws come layer by layer, and stacked cells make them step by step."""
    return sorted(draws, key=lambda draw: (draw.loop or draw.site, draw.key[3:], draw.site))


def _by_layer(layers: int) -> Order:
    """An unrolled stack's come step by step, and stacked layers make them layer by layer."""
    return lambda draws: [draw for layer in range(layers) for draw in draws[layer::layers]]


ORDERS: dict[str, Order] = {
    "": list,
    "by step": _by_step,
    "reversed": lambda draws: draws[::-1],
    "rotated": lambda draws: draws[len(draws) // 2 :] + draws[: len(draws) // 2],
    "by 2 layers": _by_layer(2),
    "by 3 layers": _by_layer(3),
}
