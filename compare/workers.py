"""Processes that load TensorFlow while the command gets on with other work."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from .errors import InputError


@contextlib.contextmanager
def tensorflow_workers(count: int) -> Iterator[Executor]:
    with tempfile.TemporaryDirectory(prefix="tfparity-", ignore_cleanup_errors=True) as scratch:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _load, (scratch,))
        try:
            pool.submit(int)  # a pool starts no process until it has work
            yield pool
        except BrokenProcessPool:
            raise InputError("A worker process died, perhaps for lack of memory.") from None
        finally:
            for worker in multiprocessing.active_children():
                worker.kill()  # unloading TensorFlow takes a second, and there is nothing to save
            pool.shutdown(cancel_futures=True)


def _load(scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from .agent.loading import load_tensorflow

    tempfile.tempdir = scratch  # for AutoGraph's files
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    # These graphs are tiny, so handing their operations to other threads only costs time.
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    # TensorFlow's C++ keeps logging as it works. Errors come back with the tasks, and a failure to
    # load will too.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with contextlib.suppress(Exception):
        load_tensorflow(keras=True)
