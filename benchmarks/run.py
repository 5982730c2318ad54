"""Times every command and function beside the same work done by hand.

    python benchmarks/run.py [--repeats N] [--seed N] [--memory] [WORD...]

Words choose rows by name. The two sides of a row take turns, and each time is the median.
--memory adds the peak over all of a command's processes, with shared pages counted once. Sampling
that takes a share of the processors, so times are measured without it.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from workloads import write_scripts, write_table

HERE = Path(__file__).resolve().parent
TFPARITY = [sys.executable, "-m", "compare"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0
    output: str = ""


def measure(folder: Path, *commands: list[Any], status: int = 0) -> Cost:
    """Runs the commands one after the other. Their peaks add up, as if they ran side by side."""
    began, megabytes = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        for command in commands:
            words = [str(word) for word in command]
            process = psutil.Popen(words, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
            peak = 0.0
            while True:
                try:
                    process.wait(0.5)
                    break
                except psutil.TimeoutExpired:
                    peak = max(peak, _megabytes(process) if "--memory" in sys.argv else 0)
            if process.returncode != status:
                raise SystemExit(f"{' '.join(words)} exited with {process.returncode}")
            megabytes += peak
        seconds = time.perf_counter() - began
        output.seek(0)
        return Cost(seconds, megabytes, output.read())


def _megabytes(process: psutil.Process) -> float:
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            memory = each.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total / 1e6


def check(folder: Path, seed: int, *options: str) -> tuple[Cost, Cost]:
    ours = measure(folder, [*TFPARITY, "check", *options])
    return ours, measure(folder, [sys.executable, HERE / "by_hand.py"])


def scripts(folder: Path, seed: int, **workload: Any) -> tuple[Cost, Cost]:
    write_scripts(folder, seed, **workload)
    status = int("mistake_at" in workload)
    ours = measure(folder, [*TFPARITY, "scripts", "old.py", "new.py"], status=status)
    return ours, measure(folder, [sys.executable, "compat.py"], [sys.executable, "new.py"])


def network(folder: Path, seed: int, name: str, *more: object) -> tuple[Cost, Cost]:
    old, new = ([HERE / "networks" / f"{name}_{side}.py"] for side in ("old", "new"))
    status = int("sgd" in more)
    ours = measure(folder, [*TFPARITY, "scripts", *old, *new, "--", seed, *more], status=status)
    return ours, measure(folder, *([sys.executable, *side, seed, *more] for side in (old, new)))


def networks(*words: Any) -> Callable[[Path, int], tuple[Cost, Cost]]:
    return lambda folder, seed: network(folder, seed, *words)


def helper(folder: Path, seed: int, command: str, **workload: Any) -> tuple[Cost, Cost]:
    """`explain`, `weights` or `migrate`, against running the scripts that it runs."""
    write_scripts(folder, seed, updates=200, saves=command == "weights", **workload)
    scripts = ["compat.py"] if command == "explain" else ["compat.py", "new.py"]
    theirs = measure(folder, *([sys.executable, script] for script in scripts))
    words = {
        "explain": [],
        "weights": ["new.py", "saved/model", "-o", "weights.npz"],
        "migrate": ["-o", "migrated.py", "--force"],
    }[command]
    return measure(folder, [*TFPARITY, command, "old.py", *words]), theirs


def legacy_alone(folder: Path, seed: int, command: list[str], updates: int) -> tuple[Cost, Cost]:
    write_scripts(folder, seed, updates)
    ours = measure(folder, [*TFPARITY, *command])
    theirs = measure(folder, [sys.executable, "compat.py"])
    if command[0] == "run" and ours.output != theirs.output:
        raise SystemExit("`tfparity run` printed something else than the script does")
    return ours, theirs


def data(folder: Path, seed: int, rows: int, correlation: float) -> tuple[Cost, Cost]:
    if not (folder / "table.csv").exists():
        write_table(folder / "table.csv", seed, rows, correlation)
    ours = measure(folder, [*TFPARITY, "data", "table.csv", "--json"])
    updates = json.loads(ours.output)["updates"]["legacy"]
    return ours, measure(folder, [sys.executable, HERE / "data_by_hand.py", "table.csv", updates])


def in_process(folder: Path, seed: int, words: list[str], **workload: Any) -> tuple[Cost, Cost]:
    write_scripts(folder, seed, updates=200, **workload)
    printed = measure(folder, [sys.executable, HERE / "in_process.py", *words]).output
    ours, theirs = map(float, printed.split())
    return Cost(ours), Cost(theirs)


LARGE = (1000, 2000, 1000, 1)  # four million parameters
ROWS: dict[str, Callable[[Path, int], tuple[Cost, Cost]]] = {
    "check": check,
    "check --report": lambda folder, seed: check(folder, seed, "--report", "report.html"),
    "scripts, 200 tape updates": partial(scripts, updates=200, function=False),
    "scripts, 50,000 tf.function updates": partial(scripts, updates=50_000),
    "scripts, 20,000 tape updates, mistake at 10": partial(
        scripts, updates=20_000, function=False, mistake_at=10
    ),
    "scripts, dense, 100,000 parameters, 500 updates": networks("dense", 500, 100, "adam"),
    "scripts, dense, 100,000 parameters, 5,000 updates": networks("dense", 5000, 100, "adam"),
    "scripts, dense, 5 million, 200 updates": networks("dense", 200, 5000, "adam"),
    "scripts, dense, 20 million, 50 updates, mistake at 1": networks("dense", 50, 20_000, "sgd"),
    "scripts, convolutional, 500 updates": networks("convolutional", 500),
    "scripts, recurrent, 500 updates": networks("recurrent", 500),
    **{
        f"{command}, {size}": partial(helper, command=command, sizes=sizes)
        for command in ("explain", "weights", "migrate")
        for size, sizes in [("5 parameters", (4, 1)), ("4 million", LARGE)]
    },
    "run, 200 updates": partial(legacy_alone, command=["run", "old.py"], updates=200),
    "run, 100,000 updates": partial(legacy_alone, command=["run", "old.py"], updates=100_000),
    "record, 20,000 updates": partial(
        legacy_alone, command=["record", "old.py", "-o", "saved"], updates=20_000
    ),
    "assert_equivalent, tape": partial(in_process, words=["assert_equivalent"], function=False),
    "assert_equivalent, tf.function": partial(in_process, words=["assert_equivalent"]),
    "check_data, 1,000 rows": partial(in_process, words=["check_data", "1000"]),
    "check_data, 200,000 rows": partial(in_process, words=["check_data", "200000"]),
    "data, 100,000 correlated rows": partial(data, rows=100_000, correlation=0.5),
    "data, 1,000,000 correlated rows": partial(data, rows=1_000_000, correlation=0.5),
    "data, 1,000,000 independent rows": partial(data, rows=1_000_000, correlation=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--seed", type=int, default=int(time.time()) % 10_000)
    options = parser.parse_args()
    print(f"seed {options.seed}\n\n| work | tfparity | by hand | ratio | memory | by hand |")
    print("|---" * 6 + "|")
    for name, row in ROWS.items():
        if options.words and not any(word in name for word in options.words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            sides = list(zip(*(row(Path(folder), options.seed) for _ in range(options.repeats))))
        ours, theirs = (statistics.median(cost.seconds for cost in side) for side in sides)
        peaks = [max(cost.megabytes for cost in side) for side in sides]
        memory = " | ".join(f"{peak:,.0f} MB" if peak else "" for peak in peaks)
        print(
            f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x | {memory} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
