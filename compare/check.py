"""`tfparity check`: the reference programs and datasets, shared out among worker processes."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed

from .catalogue import DATASETS, PAIRS
from .errors import InputError
from .result import Result
from .workers import tensorflow_workers

_MOST_WORKERS = 2  # each holds a copy of TensorFlow


def check_references(
    names: Sequence[str], progress: Callable[[str], None]
) -> tuple[list[Result], list[Result]]:
    """The results for the programs, then for the datasets. No names means all."""
    for name in names:
        if name not in PAIRS and name not in DATASETS:
            raise InputError(
                f"There is no program or dataset called {name}.\n"
                f"Programs: {', '.join(PAIRS)}.\nDatasets: {', '.join(DATASETS)}."
            )
    programs = [name for name in PAIRS if not names or name in names]
    # A program brings its dataset with it.
    wanted = {*names, *(PAIRS[name].dataset for name in programs)}
    datasets = [name for name in DATASETS if name in wanted]
    tasks = [(name, True) for name in programs] + [(name, False) for name in datasets]

    progress("loading TensorFlow")
    with tensorflow_workers(min(_MOST_WORKERS, os.cpu_count() or 1, len(tasks))) as pool:
        # The datasets are quick, so they come last and even out the load.
        futures = [pool.submit(_check, *task) for task in tasks]
        for done, _ in enumerate(as_completed(futures), 1):
            progress(f"checked {done} of {len(tasks)}")
        results = [future.result() for future in futures]
    return results[: len(programs)], results[len(programs) :]


def _check(name: str, is_program: bool) -> Result:
    from .reference import check_dataset, check_pair

    return check_pair(name) if is_program else check_dataset(name)
