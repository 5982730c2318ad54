"""Limits on the size of a table, of its model and of the training."""

from numbers import Integral

from compare.errors import InputError

DEFAULT_MAX_UPDATES = 30_000_000
MAX_DEGREE = 20
MAX_COEFFICIENTS = 1000
MAX_CELLS = 50_000_000
MAX_TEXT_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 20_000_000


def default_budget(cells_per_update: int) -> int:
    """The most updates to attempt: fewer for a wide table, where each one costs more."""
    return min(DEFAULT_MAX_UPDATES, 10**11 // cells_per_update)


def check_options(degree: int, max_updates: int | None) -> None:
    if not isinstance(degree, Integral) or not 1 <= degree <= MAX_DEGREE:
        raise InputError(f"The degree must be a whole number from 1 to {MAX_DEGREE}, not {degree}.")
    if max_updates is not None and not max_updates >= 1:
        raise InputError(f"The most updates allowed must be 1 or more, not {max_updates}.")


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The limit is {MAX_CELLS:,} cells, which is {MAX_CELLS // columns:,} rows of "
            f"{columns:,} columns. Check a sample of the rows."
        )
