"""The loss on both sides."""

import numpy as np

from ...result import Result, Series
from .canvas import BEST, EAGER, LEGACY, Chart, canvas, chart, closeness, drawable
from .scales import log_heights, mark_departure, update_axis


def loss_chart(result: Result, losses: Series) -> Chart:
    figure, (axes,) = canvas()
    table, best = result.exhibits.table, result.coefficients["least_squares"]
    name = "mean squared error" if table else "loss"
    curves = [drawable(losses.legacy), drawable(losses.eager)]
    if table and best:
        lowest = np.mean((table.design @ best - table.y) ** 2)
        curves.append(np.full(len(losses.updates), lowest))

    every = np.concatenate(curves)
    finite = every[np.isfinite(every)]
    if finite.size and finite.min() >= 0 and finite.max() > 10 * finite.min():
        heights = log_heights(axes, *(curve[np.isfinite(curve)] for curve in curves))
        for curve, height in zip(curves, heights):
            curve[np.isfinite(curve)] = height
        name += " (log scale)"
    for curve, style in zip(curves, [LEGACY, EAGER, BEST]):
        axes.plot(losses.updates, curve, **style)
    axes.set_ylabel(name)
    update_axis(axes, losses.updates, result.first_difference)
    mark_departure(axes, result.first_difference)
    measured = "Over the whole table." if table else "As each program computes it."
    return chart("Loss", [measured, closeness(losses)], figure)
