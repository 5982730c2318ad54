"""Chooses the target and the features, and says what was chosen."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from compare.data.cells import Kind
from compare.errors import InputError

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")


@dataclass(frozen=True)
class Column:
    position: int  # from 0
    name: str
    kind: Kind
    is_index: bool = False


@dataclass(frozen=True)
class Dataset:
    """The chosen columns, all finite and in float64."""

    x: np.ndarray  # [rows, features]
    y: np.ndarray  # [rows]
    x_names: list[str]
    y_name: str
    notes: list[str]


def choose(
    columns: list[Column], target: str | int | None, features: Sequence[str | int] | None
) -> tuple[list[Column], Column, list[str]]:
    """Return the features in column order, the target, and notes on what was left out."""
    named = [find(columns, name) for name in features or []]
    y = last_column(columns) if target is None else find(columns, target)
    if y in named:
        raise InputError(
            f"Column {y.name!r} is both the target and a feature. Choose another with --target, "
            "or leave it out of --features."
        )
    if named:
        return [column for column in columns if column in named], y, []
    x, notes = usable([column for column in columns if column != y])
    if target is None and y != columns[-1]:
        notes.append(f"The last column holds text, so the target is {y.name}: see --target.")
    return x, y, notes


def usable(columns: list[Column]) -> tuple[list[Column], list[str]]:
    """Return the columns that can be features, and a note on the others."""
    used = [column for column in columns if column.kind == "numbers" and not column.is_index]
    skipped = [
        f"{column.name} ({'unnamed index' if column.is_index else column.kind})"
        for column in columns
        if column not in used
    ]
    notes = [f"Not used: {listed(skipped)}."] if skipped else []
    if not used:
        raise InputError(" ".join(["There is no column of numbers besides the target.", *notes]))
    return used, notes


def last_column(columns: list[Column]) -> Column:
    """The default target: the last column that is not text, even if its values were lost."""
    for column in reversed(columns):
        if column.kind != "text":
            return column
    raise InputError("Every column holds text. The target and a feature must hold numbers.")


def find(columns: list[Column], wanted: str | int) -> Column:
    """Look a column up by exact name, else by name in any letter case, else by number from 1."""
    text = str(wanted).strip()
    found = (
        [column for column in columns if column.name == wanted]
        or [column for column in columns if _folded(column.name) == _folded(text)]
        or [column for column in columns if str(column.position + 1) == text]
    )
    if len(found) == 1:
        return found[0]
    if found:
        numbers = " and ".join(str(column.position + 1) for column in found)
        raise InputError(f"{text!r} could mean columns {numbers}. Give its number instead.")
    names = [column.name for column in columns]
    guess = "".join(f" Did you mean {name!r}?" for name in get_close_matches(text, names, 1))
    raise InputError(f"There is no column {text!r}.{guess} The columns are {listed(names)}.")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Sequence[str], most: int = 30) -> str:
    """Join names with commas, and give only a count of those beyond `most`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
