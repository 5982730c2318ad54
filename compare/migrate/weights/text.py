"""What `tfparity weights` prints."""

import textwrap
from pathlib import Path

from ...diagnose.words import counted, listed
from ...report.terminal import printable
from ...report.text import WIDTH
from .transfer import Transfer

_MOST_ROWS = 40
_MOST_LEFT_BEHIND = 12


def describe(transfer: Transfer, output: Path) -> str:
    gap, moved = transfer.gap, transfer.moved
    summary = (
        f"Wrote {counted(len(moved), 'variable')} ({counted(transfer.values, 'value')}) to "
        f"{output}. On the first batch the two programs' outputs differ by {gap.observed:.2g}, "
        f"where rounding allows {gap.allowed:.2g}."
    )
    rows = [("the rewrite's", "is the checkpoint's"), *list(moved.items())[:_MOST_ROWS]]
    width = max(len(name) for name, _ in rows)
    table = [f"{name:{width}}  {source}" for name, source in rows]
    table += [f"and {len(moved) - _MOST_ROWS} more"] * (len(moved) > _MOST_ROWS)
    left = listed(transfer.left_behind, _MOST_LEFT_BEHIND) or "nothing"
    notes = [wrap(note) for note in [f"Left behind: {left}.", *transfer.notes]]
    return printable("\n\n".join([wrap(summary), "\n".join(table), "\n".join(notes)]))


def wrap(text: str) -> str:
    return textwrap.fill(
        " ".join(text.split()), WIDTH, break_long_words=False, break_on_hyphens=False
    )
