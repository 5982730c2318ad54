"""The entry points of the data check: one for arrays, one for a file."""

from collections.abc import Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any

from compare.data.arrays import from_arrays
from compare.data.convergence import judge, over_budget
from compare.data.limits import check_options, default_budget
from compare.data.model import Model, build_model
from compare.data.reading import open_table
from compare.data.training import Progress, train_twins
from compare.result import Result
from compare.twins import twin_sources


def check_data(
    x: Any,
    y: Any,
    *,
    degree: int = 1,
    intercept: bool = True,
    max_updates: int | None = None,
    name: str = "data",
    progress: Progress | None = None,
) -> Result:
    """Train the graph path and the eager path to convergence, and compare with least squares.

    `x` is [rows] or [rows, features] and `y` is [rows], as arrays, lists, series or data frames.
    The model has each feature's powers up to `degree`. If it would need more than `max_updates`,
    the result is undecided and nothing is trained. Bad input raises InputError.
    """
    check_options(degree, max_updates)
    model = build_model(from_arrays(x, y), degree, bool(intercept))
    return _check(name, model, max_updates, progress or _silent)


def check_file(
    path: str | PathLike[str],
    *,
    target: str | int | None = None,
    features: Sequence[str | int] | None = None,
    degree: int = 1,
    intercept: bool = True,
    max_updates: int | None = None,
    progress: Progress | None = None,
    worker: Executor | None = None,
) -> Result:
    """`check_data` on a text file or a workbook. Columns go by name, or by number from 1.

    With a `worker`, the training is done there.
    """
    check_options(degree, max_updates)
    path, report = Path(path), progress or _silent
    report(f"Reading {path.name}")
    table = open_table(path, target, [features] if isinstance(features, str) else features)
    data = table.read(report)
    report(f"Preparing {len(data.y):,} rows")
    model = build_model(data, degree, bool(intercept))
    return _check(path.name, model, max_updates, report, worker)


def _check(
    name: str,
    model: Model,
    max_updates: int | None,
    progress: Progress,
    worker: Executor | None = None,
) -> Result:
    budget = max_updates or default_budget(model.problem.x.size)
    if model.problem.updates > budget:
        return over_budget(name, model, int(budget))
    if worker:
        progress(f"Training both paths for {model.problem.updates:,} updates")
        paths = worker.submit(train_twins, model.problem, _silent).result()
    else:
        paths = train_twins(model.problem, progress)
    result = judge(name, model, paths)
    result.exhibits.sources = twin_sources("regression")
    return result


def _silent(status: str) -> None:
    pass
