"""The coefficients on their way from the start to the end."""

import itertools

import numpy as np
from matplotlib.axes import Axes

from ...result import Result, Series, Table
from ..labels import label
from .canvas import BEST, EAGER, INK, LEGACY, NAME_WIDTH, Chart, canvas, chart, closeness, drawable
from .scales import mark_departure, update_axis

_MOST_PANELS = 5
_CONTOURS = 9


def paths_chart(result: Result, paths: Series, names: list[str]) -> Chart:
    """Each coefficient against the update, on a scale of its own."""
    old, new = drawable(paths.legacy), drawable(paths.eager)
    apart, moved = (np.nan_to_num(np.abs(old - other)).max(axis=0) for other in (new, old[0]))
    shown = np.sort(np.lexsort((-moved, -apart))[:_MOST_PANELS])
    best = result.coefficients["least_squares"]
    figure, panels = canvas(len(shown))
    for axes, index in zip(panels, shown):
        axes.plot(paths.updates, old[:, index], **LEGACY)
        axes.plot(paths.updates, new[:, index], **EAGER)
        if best:
            axes.axhline(best[index], **BEST)
        axes.set_title(label(names[index], NAME_WIDTH), loc="center")
        axes.margins(y=0.15)
        axes.locator_params("y", nbins=3)
        mark_departure(axes, result.first_difference)
    update_axis(panels[-1], paths.updates, result.first_difference)
    sentences = [closeness(Series(paths.updates, old[:, shown], new[:, shown]))]
    if len(shown) < len(names):
        reason = "differ" if apart.any() else "move"
        sentences.insert(0, f"Of {len(names):,} traced, the {len(shown)} that {reason} most.")
    return chart("Coefficient paths", sentences, figure)


def contour_chart(result: Result, paths: Series, names: list[str], table: Table) -> Chart:
    """Two coefficients against each other."""
    figure, (axes,) = canvas()
    for path, style in [(drawable(paths.legacy), LEGACY), (drawable(paths.eager), EAGER)]:
        end = {"marker": "o", "markevery": [-1], "markersize": style["linewidth"] + 3}
        axes.plot(*path.T, **style, **end)
    axes.plot(*drawable(paths.legacy[0]), "s", color=INK, markersize=4, label="start", zorder=4)
    axes.margins(0.15)
    sentences = [closeness(paths)]
    if best := result.coefficients["least_squares"]:
        axes.plot(*best, **{**BEST, "linestyle": ""}, marker="+", markersize=14)
        _draw_contours(axes, np.array(best), table.design)
        sentences.insert(
            0, "From one contour to the next, the loss above its minimum falls fourfold."
        )
    axes.set_xlabel(label(names[0], NAME_WIDTH))
    axes.set_ylabel(label(names[1], NAME_WIDTH))
    axes.locator_params(nbins=5)
    return chart("Coefficient paths over the loss", sentences, figure)


def _draw_contours(axes: Axes, best: np.ndarray, design: np.ndarray) -> None:
    """They are exact ellipses. Contours traced on a grid would break up in a narrow valley."""
    limits = axes.get_xlim(), axes.get_ylim()
    root = np.linalg.qr(design, mode="r")  # the excess loss at best + d is |root @ d|² / rows
    corners = np.array(list(itertools.product(*limits))) - best
    radius = np.hypot(*(root @ corners.T)).max()
    angles = np.linspace(0, 2 * np.pi, 241)
    ellipse = np.linalg.solve(root, [np.cos(angles), np.sin(angles)]).T
    axes.set(xlim=limits[0], ylim=limits[1])
    for level in range(_CONTOURS):
        points = drawable(best + ellipse * radius * 0.75 / 2**level)
        axes.plot(*points.T, color="#c3cad2", linewidth=0.7, zorder=1)
