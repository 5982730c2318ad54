"""What one cell holds: a number, however it is spelled, a gap, or text."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import fastnumbers
import numpy as np

from compare.errors import InputError

Kind = Literal["numbers", "text", "empty"]

# The rows from which the kind of each column is judged.
SAMPLE_ROWS = 300

# A sign, a currency symbol and brackets come in any order: -$3, $-3, ($3), $ (3), (3) €, 3 €-.
CURRENCY = re.compile(r"^([-+( ]*)(?:US|[ACR])?[$€£¥₩₹]| ?[$€£¥₩₹](?=[-) ]*$)")
ACCOUNTING_NEGATIVE = re.compile(r"^\( *(.+?) *\)( ?%)?$|^(.*[^., ]) *-$")
SPACE_AFTER_SIGN = re.compile(r"^([-+]) +")
SWAP_MARKS = str.maketrans(",.", ".,")
NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?=[{decimal}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}(?P<group>[{group} '’])(\d\d(?P=group))*\d{{3}}((?P=group)\d{{3}})*)"
        rf"(\.|[{decimal}]\d*)?([eEdD][-+]?\d+)?(?P<percent> ?%)?"
    )
    for decimal, group in [(".", ","), (",", ".")]
}
MISSING = re.compile(r"|[-–—?.]+|n\.?/?a\.?|nan|null|none|<na>|[-+]?inf(inity)?", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#(N/A|[\w/]+[!?])")
# "12 kg" and "<0.5" are meant as numbers, so their column must not pass for text.
NEARLY_A_NUMBER = re.compile(r"[^\w#]{0,3}\d[\d.,;' ]*([^\d:\s]{1,12}[23]?)?")
DOTTED_DATE = re.compile(r"\d{1,4}(\. ?\d{1,4}){2,}\.?")


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value if it is a finite number written with this decimal mark."""
    try:
        value = float(cell) if decimal == "." and "_" not in cell else _spelled(cell, decimal)
    except ValueError:
        value = _spelled(cell, decimal)
    return value if math.isfinite(value) else None


def to_numbers(cells: list[str], decimal: str) -> np.ndarray:
    """`to_number` of many cells, with NaN for None. Those in plain digits are converted at once."""
    values = np.full(len(cells), np.nan)
    text = "\0".join(cells)
    plain = cells if decimal == "." else text.translate(SWAP_MARKS).split("\0")
    # Beyond ASCII, fastnumbers would take the dash-like 一 for a 1.
    if text.isascii() and len(plain) == len(cells):
        fastnumbers.try_array(plain, values, on_fail=math.nan)
    for index in np.flatnonzero(~np.isfinite(values)).tolist():
        values[index] = to_number(cells[index], decimal)
    return values


def _spelled(cell: str, decimal: str) -> float:
    """The value of a cell with separators, a currency or a percent sign. NaN if it has none."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    text, symbols = CURRENCY.subn(r"\1", text, count=1)
    text = text.strip()
    if symbols and text == "-":  # zero, in a spreadsheet's accounting format
        return 0.0
    text = text.removesuffix(f"{decimal}-")  # 240,- is a price with no cents, not a negative
    text = SPACE_AFTER_SIGN.sub(r"\1", ACCOUNTING_NEGATIVE.sub(r"-\1\2\3", text))
    match = NUMBER[decimal].fullmatch(text)
    if not match:
        return math.nan
    text = text.replace(match["group"] or " ", "").replace(decimal, ".").rstrip(" %")
    try:
        value = float(text.lower().replace("d", "e"))
    except ValueError:
        return math.nan
    return value / 100 if match["percent"] else value


def is_number(cell: str) -> bool:
    """Whether the cell is a finite number with either decimal mark."""
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    """Whether the cell stands for no value: empty, a dash, n/a, NaN or a spreadsheet's error."""
    return bool(MISSING.fullmatch(cell) or SPREADSHEET_ERROR.match(cell))


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def kind_of(column: Iterable[str]) -> Kind:
    """A column is text when most of it is, so that a few bad cells cannot hide a feature."""
    filled = [cell for cell in column if cell]
    if not filled:
        return "empty"
    present = [cell for cell in filled if not is_missing(cell)]
    text = sum(
        is_word(cell) and bool(DOTTED_DATE.fullmatch(cell) or not NEARLY_A_NUMBER.fullmatch(cell))
        for cell in present
    )
    return "text" if 2 * text > len(present) else "numbers"


def bad_cell(row: int, column: str, cell: str, advice: str = "") -> InputError:
    """The error for a cell that should hold a number and does not."""
    fault = f"holds {cell[:40]!r}, which is not a finite number" if cell else "is empty"
    return InputError(f"Row {row}, column {column!r} {fault}. {advice}".strip())
