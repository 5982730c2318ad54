"""Times the Python functions with TensorFlow already imported. Prints our seconds, then theirs.

python in_process.py assert_equivalent     in a folder that has compat.py and new.py
python in_process.py check_data ROWS
"""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from data_by_hand import train_both

import compare


def seconds(work: Callable[[], object]) -> float:
    work()  # the first call imports more of TensorFlow, on either side
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def functions() -> tuple[float, float]:
    legacy_code = Path("compat.py").read_text().replace("tf.disable_v2_behavior()", "")
    eager_code = compile(Path("new.py").read_text(), "new.py", "exec")

    def old() -> None:
        with tf.Graph().as_default():
            exec(legacy_code, {})

    def new() -> None:
        exec(eager_code, {})

    return seconds(lambda: compare.assert_equivalent(old, new)), seconds(lambda: (old(), new()))


def arrays(rows: int) -> tuple[float, float]:
    rng = np.random.default_rng()
    x = rng.normal(size=(rows, 20)) + rng.normal(size=(rows, 1))
    y = x @ rng.normal(size=20) + rng.normal(size=rows)
    updates = compare.check_data(x, y).updates["legacy"] or 0
    return seconds(lambda: compare.check_data(x, y)), seconds(lambda: train_both(x, y, updates))


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):
        times = functions() if sys.argv[1] == "assert_equivalent" else arrays(int(sys.argv[2]))
    print(*times)
