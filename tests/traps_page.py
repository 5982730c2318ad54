"""Reads the figures in docs/traps.md, and writes measurements as that page does."""

import re
from pathlib import Path

import numpy as np

ROUNDING = 1e-5


def read_figures():
    """The last cell of each row, by the name of the test that measures it."""
    page = (Path(__file__).parents[1] / "docs" / "traps.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (?!trap \|)(.+?) \|.*\| (.+?) \|$", page, re.MULTILINE)
    return {"test_" + name.lower().replace(" ", "_"): figure for name, figure in rows}


def gap(new, old):
    return np.abs(np.subtract(new, old)).max() / np.abs(old).max()


def percent_gap(new, old):
    two_digits = float(f"{100 * gap(new, old):.2g}")
    return f"gap {two_digits:g}%"


def assert_agrees(new, old):
    assert gap(new, old) < ROUNDING
