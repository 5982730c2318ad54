"""An explanation as one self-contained page, with the source and the graph."""

from pathlib import Path

from ...files import replacing
from ...report.html import _template
from . import text
from .explanation import Explanation


def write_page(path: Path, found: Explanation) -> None:
    page = _template().environment.get_template("explanation.html").render(found=found, text=text)
    with replacing(path) as file:
        file.write(page.encode())
