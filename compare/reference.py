"""Checks one reference program or dataset."""

from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd

from legacy_graph import datasets

from .catalogue import DATASETS, PAIRS, SEED, Pair
from .data import check_data
from .data.least_squares import least_squares
from .judge.decide import decide
from .result import Result, Series, Table
from .run.function import Function
from .run.pair import run_pair
from .run.passes import Options
from .twins import load_twins, twin_sources


def check_pair(name: str) -> Result:
    """Do the twins, as written, agree after every update?"""
    pair = PAIRS[name]
    old, new = (
        Function(partial(_train, twin, pair), writes_files=False) for twin in load_twins(name)
    )
    result = decide(run_pair(old, new, Options()), name)
    result.exhibits.sources = twin_sources(name)
    if len(result.coefficients["names"] or ()) == len(pair.names):
        result.coefficients["names"] = result.exhibits.path_names = list(pair.names)
        _compare_with_optimum(result, _table(pair.dataset, pair.intercept_first))
    return result


def check_dataset(name: str) -> Result:
    """Do both paths converge to least squares?"""
    dataset = DATASETS[name]
    x, y = _load(name)
    columns = pd.DataFrame(x, columns=dataset.x_names), pd.Series(y, name=dataset.y_name)
    return check_data(*columns, degree=dataset.degree, name=name)


def _train(module: ModuleType, pair: Pair) -> None:
    module.train(*_load(pair.dataset), start=pair.start)


def _load(dataset: str) -> tuple[np.ndarray, np.ndarray]:
    np.random.seed(SEED)
    return getattr(datasets, dataset)()


def _table(name: str, intercept_first: bool) -> Table:
    dataset = DATASETS[name]
    x, y = _load(name)
    x = x.reshape(len(y), -1).astype(float)
    powers = [x**power for power in range(1, dataset.degree + 1)]
    ones = [np.ones((len(y), 1))]
    design = np.hstack(ones + powers if intercept_first else powers + ones)
    return Table(x, y, design, list(dataset.x_names), dataset.y_name)


def _compare_with_optimum(result: Result, table: Table) -> None:
    best = least_squares(table.design, table.y)
    result.coefficients["least_squares"] = best.tolist()
    result.exhibits.table = table
    ends = [end for end in (result.coefficients["legacy"], result.coefficients["eager"]) if end]
    if ends:
        result.from_least_squares = float(np.abs(ends - best).max() / np.abs(best).max())
    if paths := result.exhibits.paths:
        losses = [
            np.mean((path @ table.design.T - table.y) ** 2, 1)
            for path in (paths.legacy, paths.eager)
        ]
        result.exhibits.losses = Series(paths.updates, *losses)
