"""Judges the two descents: do they agree all the way, and do they end at least squares?"""

import numpy as np

from compare.data.columns import listed
from compare.data.model import Model, collinear
from compare.result import (
    Coefficients,
    Difference,
    Exhibits,
    Gaps,
    Result,
    Series,
    Updates,
    Verdict,
)

DIGITS = 8
EPSILON = float(np.finfo(np.float64).eps)
SIDES = ("legacy", "eager")


def over_budget(name: str, model: Model, budget: int) -> Result:
    """The result, without training, when convergence would take more updates than are allowed."""
    problem = model.problem
    notes = list(model.notes)
    if problem.condition > 1000:
        notes.append(
            f"Nearly collinear: {listed(collinear(problem, model.names))}. "
            "Fewer of them (--features, --degree) would converge sooner."
        )
    if problem.updates < 10**10:
        needed, remedy = f"{problem.updates:,}", f"--max-updates {problem.updates} would settle it"
    else:
        needed, remedy = f"about {problem.updates:.1e}", "a smaller model would settle it"
    return Result(
        name,
        "undecided",
        f"With a condition number of {problem.condition:.3g}, gradient descent would take "
        f"{needed} updates and the budget is {budget:,}: {remedy}.",
        updates=Updates(legacy=0, eager=0),
        notes=notes,
        coefficients=Coefficients(
            names=model.names, legacy=None, eager=None, least_squares=model.least_squares.tolist()
        ),
        fit=_fit(model, {"least_squares": model.least_squares}),
        exhibits=Exhibits(table=model.table),
    )


@np.errstate(all="ignore")  # A side that overflowed is a verdict, not a warning.
def judge(name: str, model: Model, weights: Series) -> Result:
    """Return the verdict on `weights`: both sides' standardised weights at each checkpoint."""
    problem = model.problem
    paths = {side: getattr(weights, side) @ problem.to_original_units for side in SIDES}
    final = {side: path[-1] for side, path in paths.items()}
    losses = [
        np.mean((problem.x @ getattr(weights, side).T - problem.y) ** 2, axis=0) for side in SIDES
    ]
    # Standardised weights are all in the target's units, so none can hide behind a larger one.
    optimum = np.linalg.solve(problem.to_original_units.T, model.least_squares)
    scale = max(np.abs(optimum).max(), np.sqrt(np.mean(problem.y**2)))
    gaps = _gaps(weights, scale, problem.condition)
    ends = np.array([weights.legacy[-1], weights.eager[-1]])
    shortfall = float(np.abs(ends - optimum).max() / scale)
    errors = np.abs(np.array(list(final.values())) - model.least_squares)
    from_least_squares = float(errors.max() / np.abs(model.least_squares).max())

    verdict, summary = _verdict(gaps, shortfall, from_least_squares)
    worst = np.argmax(gaps.observed / gaps.allowed)
    return Result(
        name,
        verdict,
        summary,
        updates=Updates(legacy=problem.updates, eager=problem.updates),
        first_difference=_first_difference(gaps),
        notes=model.notes,
        coefficients=Coefficients(
            names=model.names,
            legacy=final["legacy"].tolist(),
            eager=final["eager"].tolist(),
            least_squares=model.least_squares.tolist(),
        ),
        difference=Difference(
            observed=float(gaps.observed[worst]), allowed=float(gaps.allowed[worst])
        ),
        from_least_squares=from_least_squares,
        fit=_fit(model, {**final, "least_squares": model.least_squares}),
        exhibits=Exhibits(
            table=model.table,
            paths=Series(weights.updates, paths["legacy"], paths["eager"]),
            path_names=model.names,
            losses=Series(weights.updates, *losses),
            gaps=gaps,
        ),
    )


def _gaps(weights: Series, scale: float, condition: float) -> Gaps:
    """The difference between the sides at each checkpoint, and how much rounding allows."""
    updates, legacy, eager = weights.updates[1:], weights.legacy[1:], weights.eager[1:]
    observed = np.abs(legacy - eager).max(axis=1) / scale
    legacy_finite, eager_finite = np.isfinite(legacy).all(axis=1), np.isfinite(eager).all(axis=1)
    observed[legacy_finite != eager_finite] = np.inf
    observed[~legacy_finite & ~eager_finite] = np.nan
    # Each update rounds sums over the rows and the columns, and the descent takes about
    # `condition` updates to forget an error.
    allowed = EPSILON * (64 + legacy.shape[1]) * np.minimum(updates, condition)
    return Gaps(updates, observed, allowed)


def _first_difference(gaps: Gaps) -> int | None:
    diverged = gaps.updates[gaps.observed > gaps.allowed]
    return int(diverged[0]) if diverged.size else None


def _verdict(gaps: Gaps, shortfall: float, from_least_squares: float) -> tuple[Verdict, str]:
    updates = f"{gaps.updates[-1]:,} updates"
    if diverged := _first_difference(gaps):
        return "different", f"The two paths have diverged by update {diverged:,}, beyond rounding."
    if not shortfall <= 10**-DIGITS:
        return "undecided", (
            f"After {updates} the paths have not converged: they are {shortfall:.1e} from least "
            f"squares in standardised units, where {10**-DIGITS:.0e} is allowed."
        )
    if not from_least_squares <= 10**-DIGITS:
        return "undecided", (
            f"Both paths converged in {updates}, but in the original units rounding leaves them "
            f"{from_least_squares:.1e} from least squares, short of {DIGITS} digits: bring the "
            "columns nearer to zero and to the same size, or drop one that has no effect."
        )
    return "equivalent", (
        f"Both paths converged in {updates} to the least-squares coefficients, "
        f"to {DIGITS} digits or more of the largest."
    )


def _fit(model: Model, coefficients: dict[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """Mean squared error and R², from every row of the table in its own units."""
    design, y = model.table.design, model.table.y
    losses = {side: float(np.mean((design @ c - y) ** 2)) for side, c in coefficients.items()}
    # With no intercept, R² is measured from zero, as R and NIST measure it.
    total = float(np.var(y) if model.intercept else np.mean(y**2))
    return {"loss": losses, "r_squared": {side: 1 - loss / total for side, loss in losses.items()}}
