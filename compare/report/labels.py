"""Users' text, cut to fit."""

from rich.cells import cell_len, set_cell_size

from .terminal import printable


def label(text: str, width: int) -> str:
    """One line of at most `width` columns. Both ends are kept: names often differ at the last."""
    line = printable(text).replace("\n", " ")
    if cell_len(line) <= width:
        return line
    half = (width - 1) // 2
    return f"{set_cell_size(line, half).rstrip()}…{set_cell_size(line[::-1], half).rstrip()[::-1]}"


def abridged(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]} … {text[-length // 2 :]}"
