"""The figures of the nine programs. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def show_fit(
    points: tuple[np.ndarray, np.ndarray],
    curve: tuple[np.ndarray, np.ndarray] | None = None,
    point_style: str = "ro",
    curve_style: str = "-",
    legend: tuple[str, str] | None = None,
    title: str = "",
    axis_labels: tuple[str, str] = ("", ""),
) -> None:
    """Show the points and, if there is one, the fitted curve. Each is an (x, y) pair."""
    with _window(title, axis_labels) as axes:
        axes.plot(*points, point_style)
        if curve is not None:
            axes.plot(*curve, curve_style)
        if legend is not None:
            axes.legend(legend)


def show_losses(losses: np.ndarray) -> None:
    """Show the loss after each update, which its author calls a generation."""
    with _window("Loss per generation", ("Generation", "Mean squared error")) as axes:
        axes.plot(np.arange(1, len(losses) + 1), losses, "k-")


@contextmanager
def _window(title: str, axis_labels: tuple[str, str]) -> Iterator[Axes]:
    """Yield axes to draw on, then show them until the reader closes the window."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots()
    axes.set(title=title, xlabel=axis_labels[0], ylabel=axis_labels[1])
    yield axes
    with warnings.catch_warnings():
        # Having no display is normal on a server, and the log already holds the result.
        warnings.filterwarnings("ignore", ".*(non-interactive|non-GUI)")
        plt.show()
    plt.close(figure)
