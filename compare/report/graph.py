"""Lays out the legacy graph in rows, with the update at the bottom."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from rich.cells import cell_len

from ..result import Node
from .labels import label

BOX_HEIGHT = 36  # pixels, as are the rest
_ROW_HEIGHT, _GAP, _CHARACTER_WIDTH = 62, 14, 6.7
_LABEL_WIDTH = 38  # columns


@dataclass(eq=False)
class Place:
    """The box of a node or, with no node, the spot where an edge crosses a row."""

    row: int  # counted from the bottom
    node: Node | None = None
    lines: tuple[str, ...] = ()
    width: float = 0
    x: float = 0  # of the middle
    y: float = 0  # of the top
    below: list["Place"] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    boxes: list[Place]
    edges: list[tuple[str, bool]]  # an SVG path, and whether it ends in an arrow


def lay_out(nodes: list[Node]) -> Layout:
    places = _connect(nodes)
    rows = defaultdict(list)
    for place in places:
        rows[place.row].append(place)
    for row in sorted(rows):
        _spread(rows[row])
    left = min(place.x - place.width / 2 for place in places) - _GAP
    for place in places:
        place.x = round(place.x - left, 1)
        place.y = (max(rows) - place.row) * _ROW_HEIGHT + _GAP
    return Layout(
        max(place.x + place.width / 2 for place in places) + _GAP,
        max(rows) * _ROW_HEIGHT + BOX_HEIGHT + 2 * _GAP,
        [place for place in places if place.node],
        [(_edge(place, below), bool(below.node)) for place in places for below in place.below],
    )


def _connect(nodes: list[Node]) -> list[Place]:
    """Puts each node just above the highest that uses it. Long edges to one node share a lane."""
    boxes: dict[str, Place] = {}
    users: dict[str, list[Place]] = defaultdict(list)
    lanes: dict[tuple[Place, int], Place] = {}
    # Nodes come in the order of their making, so only the back edge of a loop is lost here.
    for node in reversed(nodes):
        row = max((user.row + 1 for user in users[node.name]), default=0)
        box = boxes[node.name] = _box(node, row)
        for user in users[node.name]:
            end = user
            for crossed in range(user.row + 1, row):
                end = lanes.setdefault((user, crossed), Place(crossed, below=[end]))
            box.below.append(end)
        for name in dict.fromkeys(node.inputs):
            users[name].append(box)
    return [*reversed(boxes.values()), *lanes.values()]


def _box(node: Node, row: int) -> Place:
    name = "/".join(node.name.split("/")[-2:])  # outer scopes would only widen every box
    texts = [name, f"{node.op} {node.shape}".strip()]
    lines = tuple(label(text, _LABEL_WIDTH) for text in texts)
    return Place(row, node, lines, round(max(map(cell_len, lines)) * _CHARACTER_WIDTH) + 16)


def _spread(row: list[Place]) -> None:
    """Each place goes above those that it feeds. Places that would overlap move as a group."""
    wanted = {place: fmean([below.x for below in place.below] or [0]) for place in row}
    groups: list[list[Place]] = []
    for place in sorted(row, key=lambda place: wanted[place]):
        groups.append([place])
        _pack(groups[-1], wanted)
        while len(groups) > 1 and _overlap(groups[-2][-1], groups[-1][0]):
            groups[-2:] = [groups[-2] + groups[-1]]
            _pack(groups[-1], wanted)


def _pack(group: list[Place], wanted: dict[Place, float]) -> None:
    left = 0.0
    for place in group:
        place.x = left + place.width / 2
        left += place.width + _GAP
    shift = fmean(wanted[place] - place.x for place in group)
    for place in group:
        place.x += shift


def _overlap(left: Place, right: Place) -> bool:
    return right.x - left.x < (left.width + right.width) / 2 + _GAP


def _edge(start: Place, end: Place) -> str:
    top = start.y + BOX_HEIGHT
    middle = (top + end.y) // 2
    reach = end.width / 3  # arrows land apart, each on the side that it comes from
    x = round(end.x + max(-reach, min(reach, start.x - end.x)))
    return f"M{start.x:.0f} {start.y}V{top}C{start.x:.0f} {middle} {x} {middle - 6} {x} {end.y}"
