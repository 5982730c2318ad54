"""Reads the chosen columns of a file: every cell of them as a number, or an error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from compare.data.cells import bad_cell, is_number, to_numbers
from compare.data.columns import Column, Dataset, choose, listed
from compare.data.layout import Layout, decimal_mark, find_layout
from compare.data.limits import check_size
from compare.data.sheets import Row, Sheet, open_sheet
from compare.errors import InputError

# Rows converted at once: enough to spread the cost of a call, few enough to stay in the cache.
BLOCK_ROWS = 200
PROGRESS_ROWS = 100 * BLOCK_ROWS


def open_table(
    path: Path, target: str | int | None = None, features: Sequence[str | int] | None = None
) -> "TableFile":
    """Choose columns from the first rows alone, so that most mistakes show at once in any file."""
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
    """A file whose layout is known and whose columns are chosen, ready to be read in full."""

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
        self._numbers(self.layout.sample)  # A mistake in the first rows shows at once.

    def read(self, progress: Callable[[str], None]) -> Dataset:
        """Return the chosen columns of every row. A bad row or cell raises InputError."""
        rows, blocks, count = self._data_rows(), [], 0
        while block := list(islice(rows, BLOCK_ROWS)):
            count += len(block)
            check_size(count, self.layout.width)
            blocks.append(self._numbers(block))
            if count % PROGRESS_ROWS == 0:
                progress(f"Reading row {block[-1].number:,}")
        # What follows works a column at a time.
        values = np.concatenate(blocks, out=np.empty((count, len(self.used)), order="F"))
        self._check_for_totals(values)
        *names, target = [column.name for column in self.used]
        counters = [
            f"Column {name!r} counts the rows. If it is an index, leave it out with --features."
            for name, column in zip(names, values.T)
            if len(names) > 1 and column[0] in (0, 1) and (np.diff(column) == 1).all()
        ]
        return Dataset(values[:, :-1], values[:, -1], names, target, self.notes + counters)

    def _data_rows(self) -> Iterator[Row]:
        """Yield the rows below the header, and note any comment that may have been data."""
        first, comments = self.layout.sample[0].number, []
        for row in self.sheet.rows():
            if row.is_comment:
                comments += [row.number] if any(map(is_number, row.cells)) else []
            elif row.number >= first:
                yield row
        if comments:
            rows = listed([str(number) for number in comments], most=5)
            self.notes.append(f"Skipped as comments, though they hold numbers: rows {rows}.")

    def _numbers(self, rows: list[Row]) -> np.ndarray:
        """Return the used cells of these rows as numbers, [rows, used columns]."""
        pick = itemgetter(*(column.position for column in self.used))
        cells: list[str] = []
        for row in rows:
            if len(row.fields) != self.layout.width or self.blank:
                self._check_unused_cells(row)
            cells += pick(row.fields)
        values = to_numbers(cells, self.decimal)
        for index in np.flatnonzero(np.isnan(values))[:1]:
            down, across = divmod(index, len(self.used))
            advice = "Correct it, delete the row, or choose columns: --features, --target."
            if is_number(cells[index]):
                advice = f"The file's other numbers have {self.decimal!r} as decimal mark."
            raise bad_cell(rows[down].number, self.used[across].name, cells[index].strip(), advice)
        return values.reshape(len(rows), -1)

    def _check_unused_cells(self, row: Row) -> None:
        """Refuse a row of the wrong width, or with a number in a column taken for empty."""
        cells = row.fields
        if len(cells) < self._least_width or "".join(cells[self.layout.width :]).strip():
            raise self._wrong_width(row)
        for column in self.blank:
            cell = cells[column.position] if column.position < len(cells) else ""
            if cell and is_number(cell):
                advice = f"It has a number in row {row.number}. Fill it, or choose --features."
                raise bad_cell(self.layout.sample[0].number, column.name, "", advice)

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

    def _check_for_totals(self, values: np.ndarray) -> None:
        """Refuse a last row of totals, which passes for data if its label is in a text column."""
        labelled = any(column.kind == "text" for column in self.layout.columns)
        if labelled and len(values) > 3 and np.allclose(values[:-1].sum(0), values[-1], 1e-9, 0):
            raise InputError(
                "The last row is the total of the rows above it. Delete it, or start it with #."
            )
