"""Axes for updates, and for sizes that may be zero, infinite or NaN."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from .canvas import PALE, RED

_LONGEST_LINEAR_RUN = 300


def update_axis(axes: Axes, updates: np.ndarray, departure: int | None) -> None:
    last = max(int(updates[-1]), departure or 0)
    if last > _LONGEST_LINEAR_RUN:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        decades = len(str(last))
        ticks = [10**power for power in range(0, decades, math.ceil(decades / 6))]
        axes.set_xticks(ticks if updates[0] else [0, *ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(updates[0] * 0.9 - 0.1, last * 1.3)
        axes.set_xlabel("update (log scale)")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set_xlim(-0.03 * last, 1.04 * last)
        axes.set_xlabel("update")
    axes.xaxis.set_major_formatter(lambda update, _: f"{round(update):,}")


def mark_departure(axes: Axes, departure: int | None) -> None:
    if departure:
        axes.axvline(departure, color=RED, linewidth=1, linestyle=":", zorder=1.5)


def log_heights(axes: Axes, *sizes: np.ndarray) -> list[np.ndarray]:
    """Where to plot each size on a log axis with a row below for 0 and one above for NaN and ∞.

    A true log axis would drop those values, and they are the ones that matter most.
    """
    every = np.concatenate(sizes).astype(float)
    powers = np.log10(every[np.isfinite(every) & (every > 0)])
    low, high = (math.floor(powers.min()), math.floor(powers.max()) + 1) if powers.size else (0, 1)
    ticks = {float(p): _power_of_ten(p) for p in range(low, high + 1, (high - low) // 6 + 1)}
    row = (high - low) / 8
    bottom, top = low - row / 3, high + row / 3
    zero, beyond = low - 1.2 * row, high + 1.2 * row
    if (every == 0).any():
        ticks[zero], bottom = "exactly 0", zero - row / 2
        axes.axhspan(bottom, bottom + row, color=PALE, linewidth=0, zorder=0.5)
    if not np.isfinite(every).all():
        ticks[beyond], top = "NaN or ∞", beyond + row / 2
        axes.axhspan(top - row, top, color=PALE, linewidth=0, zorder=0.5)
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(bottom, top)
    return [
        np.nan_to_num(np.log10(each.astype(float)), nan=beyond, posinf=beyond, neginf=zero)
        for each in sizes
    ]


def _power_of_ten(power: int) -> str:
    return f"{10.0**power:g}" if abs(power) < 4 else f"1e{power}"
