"""Trains the graph path and the eager path to convergence on a table, and compares them."""

from compare.data.check import check_data, check_file
from compare.data.limits import DEFAULT_MAX_UPDATES

__all__ = ["DEFAULT_MAX_UPDATES", "check_data", "check_file"]
