"""What the charts share: size, colours, legend, and the way into the page."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ...result import Series

INK, GREY, PALE, RED, GREEN = "#1f2933", "#7b8794", "#eef1f4", "#c0272d", "#2b7a4b"
BLUE, ORANGE = "#8fc1e9", "#c8500a"

# Twins often coincide, so a thin line runs inside a broad one and neither hides the other.
LEGACY: dict[str, Any] = {"label": "legacy", "color": BLUE, "linewidth": 5, "zorder": 2}
EAGER: dict[str, Any] = {"label": "eager", "color": ORANGE, "linewidth": 1.3, "zorder": 3}
BEST: dict[str, Any] = {
    "label": "least squares",
    "color": INK,
    "linewidth": 1,
    "linestyle": (0, (4, 4)),
    "zorder": 4,
}
NAME_WIDTH = 36  # columns of a user's name that fit along an axis

_WIDTH, _HEIGHT, _PANEL_HEIGHT = 5.0, 3.5, 0.7  # inches
_LARGEST = 1e300  # matplotlib overflows when it pads an axis beyond this
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, with fonts for every script
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.titlepad": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 5),
    "lines.solid_capstyle": "round",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.6,
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure

    def svg(self, salt: str) -> str:
        """An element for a page. `salt` keeps its ids apart from those of other charts."""
        file = io.StringIO()
        with matplotlib.rc_context({"svg.hashsalt": salt}):
            self.figure.savefig(file, format="svg")
        element = "<svg" + file.getvalue().partition("<svg")[2]
        element = re.sub(r"<(metadata|style)\b.*?</\1>", "", element, flags=re.DOTALL)
        return re.sub(r'<g id="[^"]*"', "<g", element)


@contextlib.contextmanager
def drawing() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says."""
    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        # matplotlib's own font only measures the text, so its gaps do not show.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def canvas(panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, because a layout engine would draw everything twice."""
    height = max(_HEIGHT, 1 + _PANEL_HEIGHT * panels)
    figure = Figure(figsize=(_WIDTH, height))
    margins = {"left": 0.18, "right": 0.94, "bottom": 0.5 / height, "top": 1 - 0.5 / height}
    grid = figure.subplots(
        panels, sharex=True, squeeze=False, gridspec_kw={**margins, "hspace": 0.5}
    )
    grid[0, 0].yaxis.set_label_coords(-0.18, 0.5)  # wide ticks would push it off the edge
    return figure, list(grid[:, 0])


def chart(title: str, sentences: list[str], figure: Figure) -> Chart:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=4, borderaxespad=0.1)
    return Chart(title, " ".join(filter(None, sentences)), figure)


def drawable(values: ArrayLike) -> np.ndarray:
    """NaN, which leaves a gap in a line, in place of anything that no axis can hold."""
    numbers = np.asarray(values, float)
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def closeness(series: Series) -> str:
    """Says in words what lines on top of each other cannot."""
    old, new = drawable(series.legacy), drawable(series.eager)
    gaps = np.abs(old - new)
    if np.isnan(gaps).any():
        return "A line breaks off where its values are missing, NaN or infinite."
    if not gaps.any():
        return "The two sides are identical at every update drawn."
    return f"The two sides are at most {gaps.max():.2g} apart at the updates drawn."
