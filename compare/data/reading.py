"""Reads the chosen columns of a file: every cell of them as a number, or an error."""

import csv
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from compare.data.cells import bad_cell, is_number, to_number
from compare.data.columns import Column, Dataset, choose, listed
from compare.data.layout import Layout, decimal_mark, find_layout
from compare.data.limits import MAX_CELLS, check_size
from compare.data.sheets import SPACES, Row, Sheet, TextSheet, open_sheet
from compare.errors import InputError

# Below this size, importing pandas takes longer than reading cell by cell.
BULK_BYTES = 2_000_000


def open_table(
    path: Path, target: str | int | None = None, features: Sequence[str | int] | None = None
) -> "TableFile":
    """Look at the first rows only, so that most mistakes show at once in a file of any size."""
    sheet = open_sheet(path)
    layout = find_layout(sheet)
    x, y, notes = choose(layout.columns, target, features)
    decimal = decimal_mark(layout.sample, [*x, y], sheet.delimiter)
    if decimal == "," and any("," in cell for row in layout.sample for cell in row.cells):
        notes.append("Read commas as decimal marks.")
    notes += sheet.notes + layout.notes
    blank = [] if features else [column for column in layout.columns if column.kind == "empty"]
    return TableFile(sheet, layout, [*x, y], blank, decimal, notes)


@dataclass
class TableFile:
    sheet: Sheet
    layout: Layout
    used: list[Column]  # the features, then the target
    blank: list[Column]  # left out only because their first rows are empty
    decimal: str
    notes: list[str]

    def __post_init__(self) -> None:
        # A row that stops short of any column of numbers may have had its cells shifted.
        numeric = [column for column in self.layout.columns if column.kind == "numbers"]
        self._least_width = max(column.position for column in [*numeric, *self.used]) + 1
        self._first_values = np.array([self._parse(row) for row in self.layout.sample])

    def read(self, progress: Callable[[str], None]) -> Dataset:
        values = self._read_in_bulk()
        if values is None:
            values = self._read_row_by_row(progress)
        self._check_for_totals(values)
        *names, target = [column.name for column in self.used]
        counters = [
            f"Column {name!r} counts the rows. If it is an index, leave it out with --features."
            for name, column in zip(names, values.T)
            if len(names) > 1 and column[0] in (0, 1) and (np.diff(column) == 1).all()
        ]
        return Dataset(values[:, :-1], values[:, -1], names, target, self.notes + counters)

    def _parse(self, row: Row) -> list[float]:
        cells, width = row.cells, self.layout.width
        if len(cells) < self._least_width or any(cells[width:]):
            raise self._wrong_width(row)
        for column in self.blank:
            if column.position < len(cells) and is_number(cells[column.position]):
                advice = f"It has a number in row {row.number}. Fill it, or choose --features."
                raise bad_cell(self.layout.sample[0].number, column.name, "", advice)
        values = []
        for column in self.used:
            value = to_number(cell := cells[column.position], self.decimal)
            if value is None:
                advice = "Correct it, delete the row, or choose columns: --features, --target."
                if is_number(cell):
                    advice = f"The file's other numbers have {self.decimal!r} as decimal mark."
                raise bad_cell(row.number, column.name, cell, advice)
            values.append(value)
        return values

    def _wrong_width(self, row: Row) -> InputError:
        count, width = len(row.cells), self.layout.width
        if count < width:
            absent = next(column for column in self.layout.columns if column.position >= count)
            advice = f"Column {absent.name!r} is missing. If the row is a remark, start it with #."
        else:
            advice = "A cell that holds the separator, as 1,5 does in a CSV file, needs quotes."
        return InputError(
            f"The table has {width} columns, but row {row.number} has {count}. {advice}"
        )

    def _read_row_by_row(self, progress: Callable[[str], None]) -> np.ndarray:
        values, comments = array("d"), []
        for row in self.sheet.rows():
            if row.is_comment:
                comments += [row.number] if any(map(is_number, row.cells)) else []
            elif row.number >= self.layout.sample[0].number:
                values.extend(self._parse(row))
            if row.number % 20_000 == 0:
                check_size(len(values) // len(self.used), self.layout.width)
                progress(f"Reading row {row.number:,}")
        if comments:
            rows = listed([str(number) for number in comments], most=5)
            self.notes.append(f"Skipped as comments, though they hold numbers: rows {rows}.")
        return np.frombuffer(values).reshape(-1, len(self.used))

    def _read_in_bulk(self) -> np.ndarray | None:
        """Let pandas read a big, regular file. On any doubt return None: it cannot name a row."""
        sheet, first = self.sheet, self.layout.sample[0]
        if not isinstance(sheet, TextSheet) or sheet.path.stat().st_size < BULK_BYTES:
            return None
        import pandas

        positions = [column.position for column in self.used]
        width = len(first.cells)
        try:
            with open(sheet.path, encoding=sheet.encoding, errors="replace") as file:
                for _ in range(first.number - 1):
                    file.readline()
                frame = pandas.read_csv(
                    file,
                    sep=r"\s+" if sheet.delimiter == SPACES else sheet.delimiter,
                    decimal=self.decimal,
                    header=None,
                    # Of an unused cell, the first byte shows a comment or a row cut short.
                    dtype={i: np.float64 if i in positions else "S1" for i in range(width)},
                    na_filter=False,
                    nrows=MAX_CELLS // width + 1,
                    quoting=csv.QUOTE_NONE,  # so that a stray quote cannot swallow rows
                )
        except ValueError:
            return None
        check_size(len(frame), width)
        if frame.shape[1] != width:
            return None
        values = frame[positions].to_numpy()
        blank = [*(column.position for column in self.blank), *range(self.layout.width, width)]
        regular = (
            np.isfinite(values).all()
            and np.array_equal(values[: len(self._first_values)], self._first_values)
            and not (frame[0] == b"#").any()
            and not (frame[self._least_width - 1] == b"").any()
            and all((frame[i] == b"").all() for i in blank if i < width)
        )
        return values if regular else None

    def _check_for_totals(self, values: np.ndarray) -> None:
        """A row of totals whose label is in a text column would pass for one more example."""
        labelled = any(column.kind == "text" for column in self.layout.columns)
        if labelled and len(values) > 3 and np.allclose(values[:-1].sum(0), values[-1], 1e-9, 0):
            raise InputError(
                "The last row is the total of the rows above it. Delete it, or start it with #."
            )
