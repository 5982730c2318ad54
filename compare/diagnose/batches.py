"""Causes that lie in the data that an update was given.

The two programs may shape their data differently, so data are compared as columns of numbers.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..result import Cause
from ..trace.jobs import Comparison
from . import thresholds as t
from .forward import first_divergence
from .layers import has_other_settings, preparation
from .window import Window

_RESCALE = "Scale and centre the data as the legacy program does."
_PREPARE = "Load and prepare the data in the same way."


@dataclass
class Batch:
    rows: int
    columns: list[np.ndarray]
    changes: bool  # from one update to the next


def batch(window: Window, legacy: bool) -> Batch | None:
    def data(update: Comparison) -> list[np.ndarray]:
        return (update.old if legacy else update.new).evidence.data

    arrays = data(window.now)
    others = [data(update) for update in window.all if len(data(update)) == len(arrays)]
    varies = [
        any(not np.array_equal(array, other[index]) for other in others)
        for index, array in enumerate(arrays)
    ]
    # A single number that never changes is a constant of the model, not data.
    kept = [np.atleast_1d(a) for a, varied in zip(arrays, varies) if varied or a.size > 1]
    if not kept:
        return None
    # The number of rows is a size that the arrays share, most likely their first.
    first = [len(array) for array in kept]
    shared = set.intersection(*({len(array), array.shape[-1]} for array in kept))
    rows = max(shared or first, key=lambda size: (first.count(size), -size))
    tables = [
        array.reshape(rows, -1) if len(array) == rows or rows == 1 else array.reshape(-1, rows).T
        for array in kept
        if rows in (1, len(array), array.shape[-1])
    ]
    columns = [column for table in tables for column in _as_labels(table).T]
    # Ones for a bias, or zeros inside a loss, belong to the way that a model is written.
    columns = [column for column in columns if np.ptp(column)] or columns
    columns = columns[: t.MOST_COLUMNS] + columns[t.MOST_COLUMNS :][-1:]
    return Batch(rows, columns, any(varies))


def _as_labels(table: np.ndarray) -> np.ndarray:
    """One side may have one-hot rows, perhaps smoothed, where the other has class numbers."""
    one_hot = table.shape[1] > 1 and len(np.unique(table)) == 2 and np.allclose(table.sum(1), 1)
    return table.argmax(1)[:, None].astype(table.dtype) if one_hot else table


def batch_cause(window: Window) -> Cause | None:
    if (window.gradient_factor or 0) > 0:
        return None  # gradients in proportion come from one batch, however it looks
    found = first_divergence(window.now)
    if found is None:
        return _other_batch(window)
    takes_data = len(found.sides) == 2 and all(
        forward.prepared(index) for forward, index in found.sides
    )
    cause = _other_batch(window)
    has_other_targets = found.is_in_loss and cause and cause.fix == _RESCALE
    if has_other_settings(found) or (
        found.is_past_a_layer and not (takes_data or has_other_targets)
    ):
        return None
    if cause and cause.kind == "batch-order" and found.is_past_a_layer:
        return None
    has_pictures = any(each.ndim == 4 for each in window.now.old.evidence.data)
    if cause and cause.fix == _PREPARE and has_pictures:
        trap = "tf.image.resize samples at the centres of pixels, and TF1's resizing at corners."
        cause = replace(cause, fix=f"{_PREPARE} If they are resized: {trap}")
    calls = [call for side in found.sides if (call := preparation(*side))]
    if cause and cause.kind == "data" and calls:
        where = " and ".join(f"{call.line}, {call}" for call in calls)
        return replace(cause, detail=f"{cause.detail}. The data first differ at {where}")
    return cause


def _other_batch(window: Window) -> Cause | None:
    old, new = batch(window, legacy=True), batch(window, legacy=False)
    if not (old and new):
        return None
    if old.rows != new.rows:
        return _other_size(window, old, new)
    lone_old = [column for column in old.columns if not _among(column, new.columns)]
    lone_new = [column for column in new.columns if not _among(column, old.columns)]
    if not lone_old or not lone_new:
        return None
    altered = [next(filter(None, (_altered(a, b) for a in lone_old)), None) for b in lone_new]
    if first := next(filter(None, altered), None):
        # Among many columns, one may be a scaled copy by chance.
        if 2 * sum(bool(each and each.fix == first.fix) for each in altered) >= len(altered):
            return first
        return _data("the rows are the same, and their values are not", lone_old, lone_new)
    if len(lone_old) < len(old.columns):
        return _data("some of the columns are the same and others are not", lone_old, lone_new)
    if old.changes or new.changes:
        return _other_rows(window, old, new, lone_old, lone_new)
    return _data("the two programs train on different numbers", lone_old, lone_new)


def takes_other_rows(window: Window) -> bool:
    """Whether both sides move through their data in batches of one size, and differ in the rows."""
    old, new = batch(window, legacy=True), batch(window, legacy=False)
    if not (old and new and old.changes and new.changes and old.rows == new.rows):
        return False
    return getattr(batch_cause(window), "kind", None) == "batch-order"


def _other_size(window: Window, old: Batch, new: Batch) -> Cause:
    detail = (
        f"update {window.update:,} takes {_rows(old.rows)} in the legacy program and "
        f"{_rows(new.rows)} in the rewrite"
    )
    if not (old.changes or new.changes):
        return Cause(
            "data", detail, "Train on the same rows: look at how they are loaded and split."
        )
    fix = "Use the legacy batch size, and keep or drop the last, short batch as it does."
    fix += " model.fit takes 32 rows unless it is given batch_size." * (new.rows == 32)
    return Cause("batch-order", detail, fix)


def _other_rows(
    window: Window, old: Batch, new: Batch, lone_old: list[np.ndarray], lone_new: list[np.ndarray]
) -> Cause:
    if old.changes != new.changes:
        side = "rewrite" if old.changes else "legacy program"
        return Cause(
            "batch-order",
            f"the {side} trains on one batch again and again, while the other moves on",
            "Pass the batch as an argument: tf.function reads Python values once, when it traces.",
        )
    return Cause(
        "batch-order",
        f"update {window.update:,} takes {_rows(old.rows)} on both sides, but other ones: "
        + _samples(lone_old, lone_new),
        "Walk the rows in the legacy order: compare how they are shuffled, seeded and sliced.",
    )


def _altered(old: np.ndarray, new: np.ndarray) -> Cause | None:
    """The same rows, with other values in them."""
    if len(old) < t.FEWEST_ROWS or not np.ptp(old):
        return None
    if np.array_equal(np.trunc(old), new) or np.array_equal(np.trunc(new), old):
        detail = f"one side cuts its data to whole numbers: {_samples([old], [new])}"
        return Cause(
            "dtype", detail, "Convert the data to floating point before dividing or casting."
        )
    least = t.CORRELATED_IF_MANY if len(old) > t.MANY_ROWS else t.CORRELATED
    if not np.ptp(new) or abs(np.corrcoef(old, new)[0, 1]) < least:
        return None
    slope, shift = np.polyfit(old.astype(float), new.astype(float), 1)
    if np.abs(slope * old + shift - new).max() < t.STRAIGHT * np.abs(new).max():
        shift = shift if abs(shift) > t.STRAIGHT * np.abs(new).max() else 0
        what = (
            f"a column of the rewrite's data is {slope:.4g} times the legacy one, plus {shift:.4g}"
        )
        return Cause("data", what, _RESCALE)
    if old.dtype != new.dtype or np.array_equal(old.astype(np.float16), new):
        return Cause(
            "dtype",
            f"the data differ by up to {np.abs(old - new).max():.2g}, as rounding to a shorter "
            f"float would make them: {old.dtype} in the legacy program, {new.dtype} in the rewrite",
            f"Keep the data, the layers and the loss in {old.dtype}.",
        )
    return _data("the rows are the same, and a column's values are not", [old], [new])


def _data(what: str, old: list[np.ndarray], new: list[np.ndarray]) -> Cause:
    return Cause("data", f"{what}: {_samples(old, new)}", _PREPARE)


def _among(column: np.ndarray, columns: list[np.ndarray]) -> bool:
    margin = t.DATA * np.abs(column).max()
    return any(np.abs(column - other).max() <= margin for other in columns)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _samples(old: list[np.ndarray], new: list[np.ndarray]) -> str:
    """The first value that sets a legacy column apart from the rewrite's most similar one."""
    ours = old[0]
    theirs = max(new, key=lambda column: np.isclose(ours, column, rtol=t.DATA).sum())
    row = int(np.argmin(np.isclose(ours, theirs, rtol=t.DATA)))
    return (
        f"row {row + 1} of the batch has {ours[row]:.6g} in the legacy program and "
        f"{theirs[row]:.6g} in the rewrite"
    )
