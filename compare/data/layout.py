"""Finds the table in a sheet from its first rows: header, columns and decimal mark."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from compare.data.cells import SAMPLE_ROWS, is_number, is_word, kind_of, to_number
from compare.data.columns import UNNAMED, Column
from compare.data.sheets import SPACES, Row, Sheet
from compare.errors import InputError

UNIT = re.compile(
    r"\(\D.*\)|\[.*\]|[%$€£¥₩]|°[CF]|[kcmµ]?[mgsL][23²³]?|km/h|m/s|h|min|days?|years?|USD|EUR"
)


@dataclass(frozen=True)
class Layout:
    """Where the table is in a sheet, and what its columns hold."""

    sample: list[Row]  # the first rows of data
    width: int
    columns: list[Column]
    notes: list[str]


def find_layout(sheet: Sheet) -> Layout:
    """Work out the header and the columns from the first SAMPLE_ROWS rows."""
    rows: list[Row] = []
    comments: list[Row] = []
    for row in sheet.rows():
        (comments if row.is_comment else rows).append(row)
        if len(rows) == SAMPLE_ROWS:
            break
    header, body = _split_header(rows, sheet.delimiter)
    header = header or _commented_header(comments, body[0])
    cells = [list(column) for column in zip_longest(*(row.cells for row in body), fillvalue="")]

    if header:
        names = _names(header, body, sheet.delimiter)
    else:
        lengths = [len(row.cells) for row in body]
        names = [""] * max(lengths, key=lengths.count)
    columns: list[Column] = []
    for position, name in enumerate(names):
        kind = kind_of(cells[position] if position < len(cells) else [])
        was_index = bool(UNNAMED.fullmatch(name))
        if kind != "empty" or (name and not was_index):
            is_index = was_index or bool(header and not name and not columns)
            columns.append(Column(position, name or f"column {position + 1}", kind, is_index))

    notes = [
        f"Skipped row {row.number}, above the data: {_shown(row)}"
        for row in rows[: rows.index(body[0])][-5:]
        if row != header
    ]
    if not header:
        notes.append(f"Found no header: the data start at row {body[0].number}.")
    return Layout(body, len(names), columns, notes)


def _split_header(rows: list[Row], delimiter: str | None) -> tuple[Row | None, list[Row]]:
    """Return the header, if any, and the rows of data. A damaged row of data stays with them."""
    places = [{i for i, cell in enumerate(row.cells) if is_number(cell)} for row in rows]
    records = [found for found in places if len(found) > 1] or [found for found in places if found]
    if not records:
        raise InputError("Found no rows of numbers in the file.")
    usual = {i for i in set().union(*records) if 2 * sum(i in r for r in records) > len(records)}
    complete = [i for i, found in enumerate(places) if found and usual <= found]
    first = complete[0] if complete else places.index(records[0])

    def names_given(index: int) -> float:
        row = rows[index]
        if delimiter == SPACES and len(row.cells) > len(rows[first].cells):
            return 0  # a sentence
        count = _count_names(row, usual)
        return min(count, 0.5) if _is_units(row) else count  # a header only for want of another

    best = max(reversed(range(first)), key=names_given, default=None)
    if best is not None and names_given(best):
        return rows[best], rows[best + 1 + _is_units(rows[best + 1]) :]
    # pandas heads unnamed columns 0, 1, 2, which only the rows below can tell from data.
    below = [row.cells[i] for row in rows[first + 1 :] for i in usual if i < len(row.cells)]
    whole = sum(cell.lstrip("-").isdigit() for cell in below)
    if _has_numbered_names(rows[first]) and 10 * whole < len(below):
        return rows[first], rows[first + 1 :]
    start = next(i for i, row in enumerate(rows) if i == first or not _is_title(row))
    return None, rows[start:]


def _count_names(row: Row, numeric: set[int]) -> int:
    """How many columns of numbers this row would name, or 0 if it cannot be a header."""
    names = [cell for i, cell in enumerate(row.cells) if i in numeric and cell]
    words, numbers = sum(map(is_word, names)), sum(map(is_number, names))
    if sum(map(bool, row.cells)) > 1 and (words > numbers or _has_numbered_names(row)):
        return len(set(names))
    return 0


def _has_numbered_names(row: Row) -> bool:
    """Whether its numbers run 0, 1, 2 or 2021, 2022, 2023."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    if len(numbers) < 2 or not numbers[0].isdecimal():
        return False
    start = int(numbers[0])
    counted = [str(start + i) for i in range(len(numbers))]
    return numbers == counted and (start == 0 or 1900 <= start <= 2100)


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row.cells if cell not in ("", "-")]
    return bool(cells) and all(UNIT.fullmatch(cell) and not is_number(cell) for cell in cells)


def _is_title(row: Row) -> bool:
    return sum(map(is_word, row.cells)) > sum(map(is_number, row.cells))


def _commented_header(comments: list[Row], first: Row) -> Row | None:
    """The comment just above the data, if it has a name for each column, as np.savetxt writes."""
    for row in [row for row in comments if row.number < first.number][-1:]:
        if _filled_width(row) == _filled_width(first) and not any(map(is_number, row.cells)):
            return row
    return None


def _names(header: Row, body: list[Row], delimiter: str | None) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    if all(_filled_width(row) == len(names) + 1 for row in body):
        # R leaves its row names out of the header. Between commas, counting rows could instead
        # be an x beside a y with a decimal comma.
        labels = [row.cells[0] for row in body]
        counts = any(labels == [str(start + i) for i in range(len(body))] for start in (0, 1))
        if (counts and delimiter != ",") or kind_of(labels) == "text":
            return ["", *names]
    return names


def _filled_width(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row.cells) if cell), default=0)


def _shown(row: Row) -> str:
    text = " ".join(filter(None, row.cells))
    return repr(text if len(text) <= 40 else text[:37] + "...")


def decimal_mark(sample: list[Row], used: list[Column], delimiter: str | None) -> str:
    """The decimal mark that most used cells need. One such as 1,234 fits both, and has no vote."""
    votes = {".": 0, ",": 0}
    unsure: list[tuple[Row, Column]] = []
    for row in sample:
        for column in used:
            cell = row.cells[column.position] if column.position < len(row.cells) else ""
            point, comma = to_number(cell, "."), to_number(cell, ",")
            if (point is None) != (comma is None):
                votes["." if comma is None else ","] += 1
            elif point != comma:
                unsure.append((row, column))
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    # Semicolons come with decimal commas, and commas with decimal points.
    usual, other = (",", ".") if delimiter == ";" else (".", ",")
    for row, column in unsure:
        cell = row.cells[column.position]
        if other in cell and delimiter != ",":
            raise InputError(
                f"Row {row.number}, column {column.name!r} holds {cell!r}, which could be "
                f"{to_number(cell, other):g} or {to_number(cell, usual):g}. Save the file without "
                "thousands separators, or with one more decimal place."
            )
    return usual
