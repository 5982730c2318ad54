"""Builds the regression on a dataset, and refuses one that has no single answer."""

from dataclasses import dataclass

import numpy as np

from compare.data.columns import Dataset, listed
from compare.data.least_squares import least_squares
from compare.data.limits import MAX_COEFFICIENTS, check_size
from compare.errors import InputError
from compare.result import Table
from legacy_graph.scaling import Problem, standardise

# Beyond this the columns are independent only by their rounding errors.
COLLINEAR_CONDITION = 1e26
# Squares of values outside this range overflow or vanish.
SMALLEST_SCALE, LARGEST_SCALE = 1e-140, 1e140


@dataclass(frozen=True)
class Model:
    """A regression ready to train: its data, its scaled problem and the exact answer."""

    table: Table
    names: list[str]  # of the coefficients
    intercept: bool
    problem: Problem
    least_squares: np.ndarray
    notes: list[str]


def build_model(data: Dataset, degree: int, intercept: bool) -> Model:
    """Fit each feature's powers up to `degree`. Raise InputError if no single fit is best."""
    powers = range(1, degree + 1)
    terms = [name if p == 1 else f"{name}^{p}" for name in data.x_names for p in powers]
    names = [*terms, "intercept"] if intercept else terms
    _check_counts(len(data.y), len(names))

    design = np.ones((len(data.y), len(names)), order="F")
    for term, name in enumerate(terms):
        feature, power = divmod(term, degree)
        with np.errstate(over="ignore", under="ignore"):
            design[:, term] = data.x[:, feature] ** (power + 1)
        _check_scale(name, design[:, term])
    _check_scale(data.y_name, data.y)
    _check_variation(data, terms, design, intercept)

    problem = standardise(design[:, : len(terms)], data.y, intercept)
    if problem.condition > COLLINEAR_CONDITION:
        remedy = "Lower --degree, or leave" if degree > 1 else "Leave"
        raise InputError(
            f"These columns are collinear: {listed(collinear(problem, names))}. One is a "
            f"combination of the others, so their weights have no single answer. {remedy} one "
            "out with --features."
        )
    used = f"Target: {data.y_name}. Features: {listed(data.x_names)}. Rows: {len(data.y):,}."
    table = Table(data.x, data.y, design, data.x_names, data.y_name)
    return Model(
        table, names, intercept, problem, least_squares(design, data.y), [used, *data.notes]
    )


def collinear(problem: Problem, names: list[str]) -> list[str]:
    """Name the nearly collinear columns: those in the directions where the loss is flattest."""
    _, sizes, directions = np.linalg.svd(problem.x, full_matrices=False)
    flat = sizes <= max(sizes[-1], sizes[0] / COLLINEAR_CONDITION**0.5)
    shares = np.abs(directions[flat]).max(axis=0)
    # The looser the collinearity, the larger the share that unrelated columns get by chance.
    least_share = min(0.1, (sizes[-1] / sizes[0]) ** 0.5 + 1e-8)
    return [name for name, share in zip(names, shares) if share > least_share * shares.max()]


def _check_counts(rows: int, coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has {coefficients:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. "
            "Choose fewer --features or a lower --degree."
        )
    if rows < coefficients:
        raise InputError(
            f"There are fewer rows ({rows:,}) than coefficients ({coefficients:,}). "
            "Add rows, or choose fewer --features or a lower --degree."
        )
    check_size(rows, coefficients)


def _check_scale(name: str, values: np.ndarray) -> None:
    scale = max(values.max(), -values.min())
    if scale and not SMALLEST_SCALE < scale < LARGEST_SCALE:
        raise InputError(
            f"Column {name!r} reaches {scale:.3g}, and its square is beyond float64. Rescale it."
        )


def _check_variation(data: Dataset, terms: list[str], design: np.ndarray, intercept: bool) -> None:
    if not np.ptp(data.y):
        raise InputError(
            f"The target {data.y_name!r} is constant ({data.y[0]:g}), so there is nothing to fit."
        )
    # With no intercept, a constant column other than zero does an intercept's job.
    constant = [
        name
        for name, values in zip(terms, design.T)
        if not np.ptp(values) and (intercept or not values[0])
    ]
    if constant:
        raise InputError(
            f"These columns are constant, so their weights have no single answer: "
            f"{listed(constant)}. Leave them out with --features."
        )
