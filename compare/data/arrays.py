"""Takes a dataset from arrays, lists, series or data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from compare.data import cells
from compare.data.columns import UNNAMED, Column, Dataset, usable
from compare.data.limits import check_size
from compare.errors import InputError


def from_arrays(x: Any, y: Any) -> Dataset:
    """Return the numeric columns of `x`, and `y`, as a Dataset. Bad input raises InputError."""
    features, targets = _named_columns(x, "x"), _named_columns(y, "y")
    if len(targets) != 1:
        raise InputError(f"y must be one column, but has {len(targets)}.")
    [(y_name, y_values)] = targets
    for _, values in features:
        if len(values) != len(y_values):
            raise InputError(f"x has {len(values):,} rows, but y has {len(y_values):,}.")
    if not len(y_values):
        raise InputError("x and y have no rows.")
    check_size(len(y_values), len(features) + 1)
    _check_same_order(x, y)

    columns = [
        Column(position, name, _kind(values), is_index=bool(UNNAMED.fullmatch(name)))
        for position, (name, values) in enumerate(features)
    ]
    used, notes = usable(columns)
    x_values = np.array([_numbers(*features[column.position]) for column in used]).T
    names = [column.name for column in used]
    return Dataset(x_values, _numbers(y_name, y_values), names, y_name, notes)


def _named_columns(data: Any, symbol: str) -> list[tuple[str, np.ndarray]]:
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        pairs = data.items() if hasattr(data, "items") else ((n, data[n]) for n in data.columns)
        return [(str(name), _array(values, symbol, 1)) for name, values in pairs]
    array = _array(data, symbol, 2)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim == 1 or array.shape[1] == 1:
        name = getattr(data, "name", None)
        return [(name if name and isinstance(name, str) else symbol, array.ravel())]
    return [(f"{symbol}{number}", values) for number, values in enumerate(array.T, 1)]


def _array(data: Any, symbol: str, most_dimensions: int) -> np.ndarray:
    if np.ma.is_masked(data):
        data = data.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {symbol} differ in length.") from None
    if not 1 <= array.ndim <= most_dimensions:
        raise InputError(
            f"{symbol} must be a column or a table of numbers, but is a {type(data).__name__} "
            f"of shape {array.shape}."
        )
    return array


def _check_same_order(x: Any, y: Any) -> None:
    """Rows pair up by position, which is wrong if pandas would have paired them otherwise."""
    if not (hasattr(x, "iloc") and hasattr(y, "iloc")):
        return
    if not x.index.equals(y.index) and x.index.isin(y.index).all():
        raise InputError("x and y have the same index in another order. Pass y.loc[x.index].")


def _kind(values: np.ndarray) -> cells.Kind:
    if values.dtype.kind in "biufc":
        return "numbers"
    return cells.kind_of(str(value).strip() for value in values[: cells.SAMPLE_ROWS])


def _numbers(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        numbers = values.astype(np.float64, copy=False)
    else:
        numbers = np.array([_number(value) for value in values])
    for row in np.flatnonzero(~np.isfinite(numbers))[:1]:
        raise cells.bad_cell(row + 1, name, str(values[row]).strip(), "Rows count from 1.")
    return numbers


def _number(value: Any) -> float:
    try:
        return np.nan if np.iscomplexobj(value) else float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan
