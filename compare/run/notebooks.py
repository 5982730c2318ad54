"""Turns a Jupyter notebook into cells of plain Python. agent/magics.py runs their magics."""

import json
import re

_PYTHON_CELL_MAGIC = re.compile(r"\A(\s*)(%%(time|timeit|capture|prun)\b.*)")
# In a cell of one line, IPython accepts a magic without its %.
_BARE_MAGIC = re.compile(
    r"(pip|conda|cd|ls|pwd|mkdir|cat|cp|mv|rm|env|run|matplotlib|pylab|load_ext)"
    r"( +(?!\W{0,2}=|[(,]).*)?"
)


def code_cells(notebook: bytes) -> list[str]:
    """Raises ValueError, LookupError, TypeError or AttributeError for what is not a notebook."""
    document = json.loads(notebook)
    if "worksheets" in document:
        import nbformat

        try:
            document = nbformat.convert(nbformat.reader.reads(notebook), 4)
        except nbformat.ValidationError as error:
            raise ValueError(error.message) from None
    cells = (cell for cell in document["cells"] if cell["cell_type"] == "code")
    return [_as_python("".join(cell.get("source", ""))) for cell in cells]


def _as_python(cell: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    while _PYTHON_CELL_MAGIC.match(cell):
        cell = _PYTHON_CELL_MAGIC.sub(r"\1", cell)
    code = [line for line in cell.splitlines() if line.strip() and not line.startswith("#")]
    if len(code) == 1 and _BARE_MAGIC.fullmatch(code[0]):
        cell = "%" + code[0]
    blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")  # which IPython drops
    return "\n" * blank_lines + TransformerManager().transform_cell(cell)
