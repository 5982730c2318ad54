"""Results as one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..files import replacing
from ..result import Result
from . import graph, sources
from .charts import charts
from .charts.canvas import drawing
from .labels import abridged, label
from .terminal import printable
from .text import facts, notes, number, update_count

_LONGEST_TEXT = 20_000  # characters: an error can quote a whole array


def write_report(
    path: Path, verdict: str, programs: Sequence[Result], datasets: Sequence[Result]
) -> None:
    with drawing():
        page = _template().render(verdict=verdict, programs=programs, datasets=datasets)
    with replacing(path) as file:
        file.write(page.encode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        finalize=_readable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, label=label)
    environment.globals.update(charts=charts, graph=graph, sources=sources)
    environment.globals.update(facts=facts, notes=notes, update_count=update_count)
    return environment.get_template("page.html")


def _readable(value: object) -> object:
    """Every value on its way into the page: undecodable and control characters are spelled out."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(abridged(value, _LONGEST_TEXT).expandtabs(4))
    return value
