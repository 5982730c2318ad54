"""Writes to the terminal."""

import contextlib
import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator

_REDRAW_SECONDS = 0.1


def printable(text: str) -> str:
    """Users' text, with anything that a terminal would obey spelled out."""
    return "".join(
        char
        if char.isprintable() or char == "\n" or unicodedata.category(char) == "Zs"
        else ascii(char)[1:-1]
        for char in text
    )


def show(text: str) -> None:
    """A reader that has gone, such as `head`, does not change the verdict."""
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        if not isinstance(error, BrokenPipeError):
            raise


@contextlib.contextmanager
def progress_line(quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """A status on standard error that rewrites itself, if that is a terminal."""
    shown, drawn_at = "", 0.0

    def draw(status: str) -> None:
        nonlocal shown, drawn_at
        only_the_count_moved = status.partition(":")[0] == shown.partition(":")[0]
        if quiet or not sys.stderr.isatty():
            return
        if only_the_count_moved and time.monotonic() - drawn_at < _REDRAW_SECONDS:
            return
        line = printable(status)[:79]
        print(f"\r{line:{len(shown)}}\r", end="", file=sys.stderr, flush=True)
        shown, drawn_at = line, time.monotonic()

    try:
        yield draw
    finally:
        if shown:
            draw("")
