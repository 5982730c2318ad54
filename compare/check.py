"""`tfparity check`: the reference programs and datasets, shared out among worker processes."""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from .catalogue import DATASETS, PAIRS
from .errors import InputError
from .result import Result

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
    workers = min(_MOST_WORKERS, os.cpu_count() or 1, len(tasks))
    scratch = tempfile.TemporaryDirectory(prefix="tfparity-", ignore_cleanup_errors=True)
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _prepare, (scratch.name,)
    )
    try:
        # The last program is the longest to check, so it must not be left to the end.
        futures = {
            task: pool.submit(_check, *task)
            for task in [*tasks[: len(programs)][::-1], *tasks[len(programs) :]]
        }
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(f"checked {done} of {len(tasks)}")
        results = [futures[task].result() for task in tasks]
    except BrokenProcessPool:
        raise InputError("A worker process died, perhaps for lack of memory.") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in multiprocessing.active_children():
            worker.kill()  # unloading TensorFlow takes a second, and there is nothing to save
            worker.join()
        scratch.cleanup()
    return results[: len(programs)], results[len(programs) :]


def _prepare(scratch: str) -> None:
    from .record.watch.loading import load_tensorflow

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    # These graphs are tiny, so handing operations to other threads only costs time.
    os.environ.update(
        CUDA_VISIBLE_DEVICES="-1", TF_NUM_INTEROP_THREADS="1", TF_NUM_INTRAOP_THREADS="1"
    )
    load_tensorflow(keras=True)


def _check(name: str, is_program: bool) -> Result:
    from .reference import check_dataset, check_pair

    return check_pair(name) if is_program else check_dataset(name)
