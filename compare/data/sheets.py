"""Splits a text file or a workbook into numbered rows of cells."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from compare.data.cells import SAMPLE_ROWS, SPREADSHEET_ERROR, is_number
from compare.data.limits import MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES
from compare.errors import InputError

SPACES = " "
DELIMITERS = ["\t", ";", "|", ",", SPACES]  # The earlier are less likely to be there by chance.
COMMENT_AFTER_NUMBERS = re.compile(rf"^([-+\d.,;eE\s]*\d) +(?!{SPREADSHEET_ERROR.pattern})#.*")
OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".npy", ".npz", ".json", ".zip"}


@dataclass
class Row:
    """One row of a file, split at its separators."""

    number: int  # as an editor or a spreadsheet shows it
    fields: list[str]  # as written: stripping every one would slow a big file down
    is_comment: bool = False

    @cached_property
    def cells(self) -> list[str]:
        """The fields without the spaces around them."""
        return [text.strip() for text in self.fields]


@dataclass
class TextSheet:
    """A text file, read again from the start on each call of `rows`."""

    path: Path
    encoding: str
    delimiter: str
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        """Every row that holds anything."""
        with open(self.path, encoding=self.encoding, errors="replace") as file:
            lines = enumerate(file, 1)
            for number, line in lines:
                if "#" in line:
                    if self._is_comment(line):
                        yield Row(number, split(line.strip().lstrip("#"), self.delimiter), True)
                        continue
                    line = COMMENT_AFTER_NUMBERS.sub(r"\1", line)
                further_lines = self._continuation(number, lines) if '"' in line else ()
                fields = split(line, self.delimiter, further_lines)
                if any(map(str.strip, fields)):
                    yield Row(number, fields)

    def _is_comment(self, line: str) -> bool:
        """Whether the line is a comment. Data can start with # too: "#N/A,1,2", "#ff0000,1,2"."""
        line = line.strip()
        if not line.startswith("#") or SPREADSHEET_ERROR.match(line):
            return False
        first, *others = map(str.strip, split(line, self.delimiter))
        if first == "#" or first.startswith("# ") or is_number(first[1:]):
            return True
        return 2 * sum(map(is_number, others)) < max(len(others), 1)

    def _continuation(self, number: int, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
        """The further lines of a quoted cell. A stray quote must not swallow rows of data."""
        for _, line in lines:
            if sum(map(is_number, split(line.partition('"')[0], self.delimiter))) > 1:
                break
            yield line
        raise InputError(f"Row {number} opens a quotation mark that it does not close.")


def split(line: str, delimiter: str, further_lines: Iterable[str] = ()) -> list[str]:
    """Return a line's fields. A quoted one may run on into `further_lines`."""
    if '"' not in line:
        return line.split() if delimiter == SPACES else line.split(delimiter)
    if delimiter == SPACES:
        line = " ".join(line.split())
    reader = csv.reader(chain([line], further_lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return next(reader)
    except csv.Error as error:
        raise InputError(f"Cannot read the row that starts {line[:40]!r}: {error}.") from None


def find_delimiter(lines: list[str]) -> str:
    """The separator that best splits these lines into numbers."""

    def score(line: str, delimiter: str) -> int:
        cells = list(filter(None, map(str.strip, split(line, delimiter))))
        # At its commas, "1,5 200,5" would seem to hold the number 5 200.
        numbers = sum(is_number(cell) and not (delimiter == "," and " " in cell) for cell in cells)
        return (numbers > 0) + (numbers > 1) + (numbers == len(cells)) if len(cells) > 1 else 0

    scores = {mark: sum(score(line, mark) for line in lines) for mark in DELIMITERS}
    return next(mark for mark in DELIMITERS if scores[mark] >= 0.8 * max(scores.values()))


@dataclass
class WorkbookSheet:
    """One sheet of a workbook, held in memory."""

    cells: list[Row]
    notes: list[str]
    delimiter: None = None

    def rows(self) -> Iterator[Row]:
        return iter(self.cells)


Sheet = TextSheet | WorkbookSheet


def open_sheet(path: Path) -> Sheet:
    """Open a workbook or a text file, going by its suffix. Any other file raises InputError."""
    if not path.is_file():
        fault = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}.")
    is_workbook = path.suffix.lower() in {".xlsx", ".xlsm"}
    size, limit = path.stat().st_size, MAX_WORKBOOK_BYTES if is_workbook else MAX_TEXT_BYTES
    if size > limit:
        raise InputError(
            f"{path.name} is {size / 1e6:,.0f} MB, and the limit for its kind is "
            f"{limit / 1e6:,.0f} MB. Check a sample of the rows."
        )
    try:
        return _open_workbook(path) if is_workbook else _open_text(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def _open_text(path: Path) -> TextSheet:
    import chardet

    with open(path, "rb") as start:
        encoding = chardet.detect(start.read(100_000))["encoding"]
    if encoding is None or path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"{path.name} is not a table in text or .xlsx. Save it as CSV or .xlsx.")
    with open(path, encoding=encoding, errors="replace") as file:
        lines = (line for line in file if re.match(r"(?!\s*#).*\d", line))
        return TextSheet(path, encoding, find_delimiter(list(islice(lines, 50))))


def _open_workbook(path: Path) -> WorkbookSheet:
    """The first visible sheet that holds a table."""
    import openpyxl

    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in visible:
                rows = _workbook_rows(sheet)
                if sum(sum(map(is_number, row.cells)) > 1 for row in rows[:SAMPLE_ROWS]) > 1:
                    break
    except Exception as error:  # A damaged workbook fails in the zip, the XML or openpyxl.
        raise InputError(f"Cannot read {path.name} as an .xlsx workbook: {error}.") from None
    notes = [f"Read sheet {sheet.title!r}, one of {len(visible)}."] if len(visible) > 1 else []
    return WorkbookSheet(rows, notes)


def _workbook_rows(sheet: Any) -> list[Row]:
    def text(value: Any) -> str:
        # In this form a stored 1.234 cannot be taken for a thousand and more.
        return f"{value:.16e}" if isinstance(value, float) else "" if value is None else str(value)

    sheet.reset_dimensions()  # Some writers record them wrongly, which would cut rows off.
    rows = [[text(value).strip() for value in row] for row in sheet.iter_rows(values_only=True)]
    width = max(map(len, rows), default=0)
    return [
        Row(number, cells + [""] * (width - len(cells)))
        for number, cells in enumerate(rows, 1)
        if any(cells)
    ]
