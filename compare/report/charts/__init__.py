"""The charts of a result, drawn with matplotlib."""

from collections.abc import Iterator

from ...result import Result
from .canvas import Chart
from .difference import difference_chart
from .fit import fit_chart
from .loss import loss_chart
from .paths import contour_chart, paths_chart


def charts(result: Result) -> Iterator[Chart]:
    """Those that apply. Draw and save them inside `canvas.drawing()`."""
    exhibits = result.exhibits
    if exhibits.gaps and len(exhibits.gaps.updates):
        yield difference_chart(result, exhibits.gaps)
    if exhibits.paths and exhibits.path_names:
        if exhibits.table and len(exhibits.path_names) == 2:
            yield contour_chart(result, exhibits.paths, exhibits.path_names, exhibits.table)
        else:
            yield paths_chart(result, exhibits.paths, exhibits.path_names)
    if exhibits.losses:
        yield loss_chart(result, exhibits.losses)
    if exhibits.table:
        yield fit_chart(result, exhibits.table)
