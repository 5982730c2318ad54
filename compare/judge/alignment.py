"""Puts both sides' values in one order: the legacy values, then any that only the rewrite has."""

import itertools

import numpy as np

from ..agent.messages import Weight
from .legacy import Layout
from .pairing import NONE, Pairs

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def epsilon(weights: list[Weight]) -> float:
    """Of the coarsest dtype among them."""
    return max(EPSILON[weight.dtype] for weight in weights)


class Alignment:
    def __init__(self, layout: Layout, followed: list[Weight], pairs: Pairs) -> None:
        self.layout, self.followed = layout, followed
        self.legacy_width = self.width = len(layout.values)
        self.groups = list(layout.weights)
        sizes = [weight.size for weight in self.groups]
        self.columns_of: dict[str, np.ndarray] = {}
        for weight in followed:
            columns = layout.columns(pairs.get(weight.id, np.full(weight.size, NONE)))
            if extra := int(np.sum(columns == NONE)):
                columns[columns == NONE] = self.width + np.arange(extra)
                self.width += extra
                self.groups.append(weight)
                sizes.append(extra)
            self.columns_of[weight.id] = columns
        self.columns = np.concatenate(list(self.columns_of.values()))
        self.bounds = np.cumsum([0, *sizes[:-1]])
        self.spans = [slice(first, first + size) for first, size in zip(self.bounds, sizes)]
        self.paired = np.zeros(self.width, bool)
        self.paired[self.columns[self.columns < self.legacy_width]] = True
        self.epsilon = epsilon([*layout.weights, *followed])
        self._in_order = np.array_equal(self.columns, np.arange(self.width))

    def legacy(self, rows: np.ndarray) -> np.ndarray:
        if self.width == self.legacy_width:
            return rows
        return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, self.width - self.legacy_width)])

    def eager(self, rows: np.ndarray) -> np.ndarray:
        if self._in_order:
            return rows
        aligned = np.zeros((*rows.shape[:-1], self.width), rows.dtype)
        aligned[..., self.columns] = rows
        return aligned

    def for_eager(self, legacy_rows: np.ndarray) -> np.ndarray:
        """Legacy rows in the rewrite's order, with NaN where there is no partner."""
        if self._in_order and self.width == self.legacy_width:
            return legacy_rows
        padded = np.pad(legacy_rows, [(0, 0), (0, 1)], constant_values=np.nan)
        return padded[:, np.minimum(self.columns, self.legacy_width)]

    def by_id(self, arrays: dict[str, np.ndarray], legacy: bool) -> np.ndarray | None:
        """One side's gradients as one aligned row, zero where it has none."""
        weights = self.layout.weights if legacy else self.followed
        if not any(weight.id in arrays for weight in weights):
            return None
        row = np.concatenate([np.ravel(arrays.get(w.id, np.zeros(w.size))) for w in weights])
        return (self.legacy if legacy else self.eager)(row.astype(float))

    def largest(self, rows: np.ndarray) -> np.ndarray:
        """The largest magnitude within each variable: [update, variable]."""
        return np.maximum.reduceat(np.abs(rows), self.bounds, axis=-1)

    def names(self, most: int) -> list[str]:
        """Of the first legacy values."""
        names = (
            weight.name if weight.size == 1 else f"{weight.name}[{index}]"
            for weight in self.layout.weights
            for index in range(weight.size)
        )
        return list(itertools.islice(names, most))
