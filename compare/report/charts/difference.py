"""The difference at each update, against what rounding allows."""

import numpy as np
from matplotlib.axes import Axes

from ...result import Gaps, Result
from .canvas import GREEN, INK, RED, Chart, canvas, chart
from .scales import log_heights, mark_departure, update_axis


def difference_chart(result: Result, gaps: Gaps) -> Chart:
    figure, (axes,) = canvas()
    observed, allowed = log_heights(axes, gaps.observed, gaps.allowed)
    lone = "_" if len(allowed) == 1 else ""  # one point makes no line
    axes.plot(gaps.updates, allowed, color=GREEN, marker=lone, markersize=20, label="allowed")
    within = gaps.observed <= gaps.allowed
    for chosen, name, colour, marker, size in [
        (within, "observed", INK, "o", 2.5),
        (~within, "observed, too large", RED, "D", 4),
    ]:
        if chosen.any():
            points = gaps.updates[chosen], observed[chosen]
            axes.plot(*points, marker, color=colour, markersize=size, label=name)
    axes.set_ylabel("difference (log scale)")
    update_axis(axes, gaps.updates, result.first_difference)
    if result.first_difference:
        _name_departure(axes, result.first_difference, [cause.kind for cause in result.causes])
    return chart("Difference against tolerance", _caption(result, gaps), figure)


def _name_departure(axes: Axes, update: int, kinds: list[str]) -> None:
    mark_departure(axes, update)
    across = (axes.transScale + axes.transLimits).transform((update, 0))[0]
    axes.text(
        across,
        1.02,
        f"update {update:,}" + (f": {kinds[0]}" if kinds else ""),
        transform=axes.transAxes,
        horizontalalignment="left" if across < 0.3 else "right" if across > 0.7 else "center",
        color=RED,
        fontweight="bold",
    )


def _caption(result: Result, gaps: Gaps) -> list[str]:
    sentences = ["Each point is the coefficient that fares worst against its tolerance."]
    if not np.any(gaps.observed):
        sentences.append("Every point is exactly zero.")
    if result.first_difference:
        sentences.append("The dotted line is the first departure.")
        if gaps.updates[-1] < (result.updates["legacy"] or 0):
            sentences.append(f"The points end at update {gaps.updates[-1]:,}.")
    return sentences
