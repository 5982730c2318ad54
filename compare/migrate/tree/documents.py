"""Reads a script or a notebook as one source text, and writes the same kind of file back."""

import ast
import copy
import re
from importlib.util import decode_source
from pathlib import Path

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from ...errors import InputError
from ...run.source_files import read_source
from .program import CELL

_HIDDEN = "  #ipython: "  # between the Python for a line of IPython's, and that line
_MAGIC = re.compile(r"^(\s*)((?:\w+\s*=\s*)?[%!].*|pip .*|\?.*|[\w.]+\?+)$")
_TIMED = re.compile(r"^(\s*)%time\s+", re.MULTILINE)


class Script:
    def __init__(self, path: Path) -> None:
        try:
            self.source = decode_source(read_source(path))
        except (SyntaxError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from None

    def place(self, line: int) -> str:
        return f"line {line}"

    def with_source(self, source: str) -> bytes:
        # The text is written as UTF-8, whatever it was read from.
        head = source.split("\n", 2)
        head[:2] = [re.sub(r"^(\s*#.*coding[:=]\s*)[-\w.]+", r"\1utf-8", line) for line in head[:2]]
        return "\n".join(head).encode()


class Notebook:
    def __init__(self, path: Path) -> None:
        read_source(path)  # refuses what is not a notebook
        self._document = nbformat.read(path, as_version=4)
        cells = enumerate(self._document.cells)
        self.source = "".join(
            f"{CELL}({index})\n{_as_python(cell.source)}\n"
            for index, cell in cells
            if cell.cell_type == "code"
        )

    def place(self, line: int) -> str:
        starts = [
            n for n, text in enumerate(self.source.split("\n")[:line], 1) if text.startswith(CELL)
        ]
        return f"cell {len(starts)}, line {line - max(starts, default=0)}"

    def with_source(self, source: str) -> bytes:
        """Outputs are cleared, and a cell whose code has all moved elsewhere is left out."""
        document = copy.deepcopy(self._document)
        before, *parts = re.split(rf"^{CELL}\((\d+)\)\n", source, flags=re.MULTILINE)
        emptied = set()
        for index, text in zip(map(int, parts[::2]), parts[1::2]):
            cell, text = document.cells[index], (before + text).strip("\n")
            text = re.sub(rf"^( *)\S.*{_HIDDEN}", r"\1", text, flags=re.MULTILINE)
            emptied |= {index} if cell.source.strip() and not text.strip() else set()
            cell.update(source=text, outputs=[], execution_count=None)
            before = ""
        document.cells = [cell for index, cell in enumerate(document.cells) if index not in emptied]
        return str(nbformat.writes(document) + "\n").encode()


def read_document(path: Path) -> Script | Notebook:
    return Notebook(path) if path.suffix.lower() == ".ipynb" else Script(path)


def _as_python(cell: str) -> str:
    indent = cell[: len(cell) - len(cell.lstrip())].rpartition("\n")[2]  # which IPython ignores
    cell = re.sub(f"^{indent}", "", cell, flags=re.MULTILINE)
    lines = _TIMED.sub(r"\1", cell).split("\n")
    if cell.startswith("%%") and not cell.startswith(("%%time", "%%capture")):
        return "\n".join(f"pass{_HIDDEN}{line}" for line in lines)
    while True:
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            # Only a line that Python refuses is IPython's: `% value` may continue an expression.
            index = min(error.lineno or 1, len(lines)) - 1
            if (magic := _MAGIC.match(lines[index])) and _HIDDEN not in lines[index]:
                python = TransformerManager().transform_cell(magic[2]).strip()
                lines[index] = (
                    magic[1] + ("pass" if "%%" in magic[2] else python) + _HIDDEN + magic[2]
                )
                continue
        return "\n".join(lines)
