"""The data, with both fits and least squares."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...result import Result, Table
from ..labels import label
from .canvas import BEST, EAGER, GREY, LEGACY, NAME_WIDTH, Chart, canvas, chart, drawable

_MOST_ROWS = 600
_MARKERS: dict[str, dict[str, Any]] = {
    "legacy": {"marker": "o", "markersize": 9, "markeredgewidth": 0},
    "eager": {"marker": "o", "markersize": 4, "markeredgewidth": 0},
    "least squares": {"marker": "_", "markersize": 18, "markeredgewidth": 0.8, "zorder": 1.5},
}

Fits = list[tuple[list[float], dict[str, Any]]]  # coefficients, and the style to draw them in


def fit_chart(result: Result, table: Table) -> Chart:
    figure, (axes,) = canvas()
    known = result.coefficients
    every = [(known["legacy"], LEGACY), (known["eager"], EAGER), (known["least_squares"], BEST)]
    fits = [(values, style) for values, style in every if values and np.isfinite(values).all()]
    count = len(table.y)
    # At random, since a stride could fall in step with a cycle in the rows.
    rows = np.random.default_rng(0).choice(count, min(count, _MOST_ROWS), replace=False)
    if len(table.x_names) == 1:
        _draw_curves(axes, table, rows, fits)
        sentences = []
    else:
        _draw_predictions(axes, table, rows, fits)
        sentences = [f"From {len(table.x_names):,} features. A perfect fit lies on the diagonal."]
    axes.locator_params(nbins=5)
    sentences.append(
        f"All {count:,} rows."
        if len(rows) == count
        else f"{len(rows)} of {count:,} rows, at random."
    )
    sentences += [
        f"The {style['label']} fit is not finite, and is left out."
        for values, style in every
        if values and not np.isfinite(values).all()
    ]
    return chart("Data and fits", sentences, figure)


def _draw_curves(axes: Axes, table: Table, rows: np.ndarray, fits: Fits) -> None:
    x = table.x.ravel()
    size = 4 if len(rows) < 200 else 2
    axes.plot(x[rows], table.y[rows], "o", color=GREY, markersize=size, label="data", zorder=1)
    # The columns of the design are rising powers of x, with the intercept first, last or absent.
    is_power = (table.design != 1).any(axis=0)
    grid = np.linspace(x.min(), x.max(), 200)
    design = grid[:, None] ** (is_power.cumsum() * is_power)
    for values, style in fits:
        axes.plot(grid, drawable(design @ values), **style)
    axes.set_xlabel(label(table.x_names[0], NAME_WIDTH))
    axes.set_ylabel(label(table.y_name, NAME_WIDTH))


def _draw_predictions(axes: Axes, table: Table, rows: np.ndarray, fits: Fits) -> None:
    y = table.y[rows]
    ends = [y.min(), y.max()]
    axes.plot(ends, ends, color=GREY, linewidth=0.7, zorder=1)
    for values, style in fits:
        marker = {**style, **_MARKERS[style["label"]], "linestyle": ""}
        marker["markersize"] /= 1 if len(rows) < 100 else 2
        axes.plot(y, drawable(table.design[rows] @ values), **marker)
    axes.set_xlabel(label(table.y_name, NAME_WIDTH))
    axes.set_ylabel("predicted")
