"""Pairs TF1's recurrent cells with Keras's.

A TF1 cell multiplies inputs and state by one kernel, where Keras has one for each. An LSTMCell
orders its gates input, candidate, forget, output, and adds its forget bias at run time. A GRUCell
has one kernel for its reset and update gates and another for the candidate. Keras orders the
LSTM's gates input, forget, candidate, output, and the GRU's update, reset, candidate.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ..trace.events import Variable
from .choices import Chooser
from .transforms import Join, Link, Offset, Reorder, Slice, Transform, Whole

_TF1_LSTM = [0, 2, 1, 3]
# Of hand-written cells, as the position of Keras's input, forget, candidate and output gates.
_OTHER_LSTMS = [[0, 1, 2, 3], _TF1_LSTM, [0, 1, 3, 2], [1, 0, 2, 3], [1, 0, 3, 2], [1, 2, 0, 3]]
_GRU = [1, 0, 2]


class _Cell(NamedTuple):
    kernels: list[Variable]
    biases: list[Variable]
    inputs: int
    units: int
    gates: int

    @property
    def position(self) -> tuple[bool, int, int]:
        place = self.kernels[0].place
        is_backward = any("/bw/" in name for name in self.kernels[0].names)  # unrolled, perhaps
        return (is_backward or place.reversed, place.depth, place.order) if place else (False, 0, 0)


def cells(old: list[Variable], new: list[Variable], chooser: Chooser) -> Iterator[Link]:
    old, new = (sorted(side, key=lambda variable: int(variable.id)) for side in (old, new))
    if any(_is_recurrent_kernel(variable) for variable in old):
        return  # both are Keras, so plain shapes pair them
    for split in sorted(_split_cells(new), key=lambda cell: cell.position):
        fused = sorted(_fused_cells(old, split), key=lambda cell: cell.position)
        if fused:
            cell = chooser.choose(fused)
            old = [v for v in old if v not in cell.kernels + cell.biases]
            yield from _links(cell, split, chooser, guessed=len(fused) > 1)
        else:  # the original's cell is written by hand, with its gates in any order
            chooser.complete = False


def _is_recurrent_kernel(variable: Variable) -> bool:
    return any(name.rpartition("/")[2].startswith("recurrent_kernel") for name in variable.names)


def _split_cells(variables: list[Variable]) -> Iterator[_Cell]:
    for index, recurrent in enumerate(variables[1:], 1):
        if _is_recurrent_kernel(recurrent) and len(recurrent.shape) == 2:
            kernel, (units, width) = variables[index - 1], recurrent.shape
            biases = [v for v in variables[index + 1 : index + 2] if v.shape == [width]]
            yield _Cell([kernel, recurrent], biases, kernel.shape[0], units, width // units)


def _fused_cells(variables: list[Variable], like: _Cell) -> Iterator[_Cell]:
    rows = like.inputs + like.units
    widths = [2 * like.units, like.units] if like.gates == 3 else [like.gates * like.units]
    for index in range(len(variables)):
        near = variables[index : index + 2 * len(widths)]
        kernels = [v for width in widths for v in near if v.shape == [rows, width]][: len(widths)]
        if len(kernels) == len(widths) and kernels[0] is near[0]:
            biases = [v for width in widths for v in near if v.sides == [width] * (width > 1)]
            yield like._replace(kernels=kernels, biases=biases[: len(widths)])


def _links(fused: _Cell, split: _Cell, chooser: Chooser, guessed: bool) -> Iterator[Link]:
    order = {1: [0], 3: _GRU}.get(split.gates, _TF1_LSTM)
    if split.gates == 4 and "lstm" not in " ".join(fused.kernels[0].names).rpartition("/")[0]:
        order, guessed, chooser.complete = chooser.choose(_OTHER_LSTMS), True, False

    def gates(parts: list[Variable], axis: int) -> Transform:
        wholes: list[Transform] = [Whole(v.id, v.name, v.shape if axis else [-1]) for v in parts]
        joined = Join(wholes, axis) if len(wholes) > 1 else wholes[0]
        return joined if order == sorted(order) else Reorder(joined, axis, order)

    bounds = [(0, split.inputs), (split.inputs, split.inputs + split.units)]
    for kernel, (first, last) in zip(split.kernels, bounds):
        yield Link(kernel.id, kernel.name, Slice(gates(fused.kernels, 1), 0, first, last), guessed)
    if split.biases and len(fused.biases) == len(fused.kernels):
        source, place = gates(fused.biases, 0), fused.biases[0].place
        if split.gates == 4 and place and place.forget_bias:
            source = Offset(source, split.units, 2 * split.units, place.forget_bias)
        yield Link(split.biases[0].id, split.biases[0].name, source, guessed)
