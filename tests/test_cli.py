"""The commands, their output and their exit status."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scripts import TF1_PYTHON, as_json, needs_tf1, source, tfparity, write_pair

from compare.catalogue import DATASETS, PAIRS
from compare.report.text import describe
from compare.result import Result
from compare.run import process

ROOT = Path(__file__).parent.parent
KEYS = {"name", "verdict", "updates", "first_difference", "causes", "notes", "coefficients"}


def test_check_proves_all_programs_and_datasets(tmp_path):
    done = tfparity("--json", "--report", tmp_path / "report.html")
    assert (done.returncode, done.stderr) == (0, "")
    found = json.loads(done.stdout)
    assert [each["name"] for each in found["programs"]] == list(PAIRS)
    assert [each["name"] for each in found["datasets"]] == list(DATASETS)
    assert sum(each["updates"]["eager"] for each in found["programs"]) == 86_504
    for program in found["programs"]:
        recorded = json.loads((ROOT / f"tests/data/recorded/{program['name']}.json").read_text())
        final = np.array(recorded["after_update"][-1]["values"])
        assert set(program) >= KEYS and program["verdict"] == "equivalent"
        assert list(PAIRS[program["name"]].start) == recorded["start"]
        assert program["coefficients"]["names"] == recorded["coefficients"]
        for side in ("legacy", "eager"):
            assert program["coefficients"][side] == pytest.approx(
                final, abs=1e-5 * abs(final).max()
            )
    assert all(each["from_least_squares"] < 1e-8 for each in found["datasets"])
    assert "quartic_adam" in (tmp_path / "report.html").read_text("utf-8")


def test_check_can_fail(tmp_path):
    for package in ("compare", "eager", "legacy_graph"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for name, right, wrong in [
        ("iris_minibatch", "SGD(learning_rate)", "SGD(learning_rate * 1.01)"),
        ("six_points_matmul", "reduce_mean", "reduce_sum"),
        ("noisy_line", "steps: int = 201", "steps: int = 200"),
    ]:
        twin = tmp_path / "eager" / f"{name}.py"
        assert right in twin.read_text()
        twin.write_text(twin.read_text().replace(right, wrong))
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = tfparity("check", "iris_minibatch", "six_points_matmul", "noisy_line", env=env)
    assert done.returncode == 1
    assert done.stdout.count("The programs diverge at update 1.") == 2
    assert "learning-rate:" in done.stdout and "loss-scale:" in done.stdout
    assert "agree for 200 updates, then the legacy program makes 1" in done.stdout
    assert max(len(line) for line in done.stdout.splitlines() if " update  " not in line) <= 80


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["check", "nope"], "per_sample_sgd, per_sample_sgd_r"),
        (["frobnicate"], "invalid choice"),
        (["scripts", "a.py"], "NEW"),
        (["scripts", "a.py", "b.py", "--updates", "0"], "1 or more"),
        (["scripts", "a.py", "b.py", "--map", "w"], "OLD=NEW"),
        (["scripts", "a.py", "b.py"], "Cannot read a.py"),
        (["scripts", __file__, __file__, "--legacy-python", "nope"], "not a Python interpreter"),
        (["scripts", __file__, __file__, "--report", __file__], "one of the inputs"),
        (["record", __file__, "-o", "no/where.tfp"], "no directory"),
        (["run", "a.py"], "Cannot read a.py"),
        (["data", "a.csv"], "a.csv"),
    ],
)
def test_bad_usage(words, said, tmp_path):
    done = tfparity(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr and "Traceback" not in done.stderr


def test_an_error_is_one_json_object_too():
    status, result = as_json("scripts", "a.py", "b.py")
    assert (status, result["verdict"]) == (2, "error")
    assert set(result) >= KEYS


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "undecided" in done.stdout
    assert "compare.cli" in done.stderr and "numpy" not in done.stderr


def test_data(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c,y\n1,0,5,3\n2,1,3,8\n3,1,8,10\n4,3,1,18\n")
    done = tfparity("data", "t.csv", "--target", "Y", "--features", "a,b", "--json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["coefficients"]["eager"] == pytest.approx([2, 3, 1])


def test_scripts_get_arguments_siblings_and_data_and_keep_their_output(tmp_path):
    folder = tmp_path / "my migrätion 移行"
    folder.mkdir()
    (folder / "compare.py").write_text("RATE = 0.02\n")
    (folder / "eager.py").write_text("UPDATES = 12\n")
    (folder / "y.txt").write_text("1 2 3 5\n")
    before = """
        import compare, eager
        import matplotlib
        matplotlib.use("TkAgg")
        import matplotlib.pyplot as plt
        rate, updates = compare.RATE, eager.UPDATES + int(sys.argv[1])
        y = np.loadtxt("y.txt", dtype="float32")
        assert os.path.exists(os.path.join(os.path.dirname(__file__), "y.txt"))
        plt.plot(x, y); plt.show(); plt.pause(1000)
        print("x" * 20_000_000); os.write(1, b"raw"); os.write(2, b"raw")
    """
    old, new = write_pair(folder, {"before": before}, {"before": before})
    old.write_bytes(b"# coding: euc-kr\n# " + "학습\n".encode("euc-kr") + old.read_bytes())
    listed = sorted(folder.iterdir())
    done = tfparity("scripts", old, new, "--json", "--", "3", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["updates"] == {"legacy": 15, "eager": 15}
    assert sorted(folder.iterdir()) == listed


def test_notebooks_and_shown_output(tmp_path):
    for name, legacy in [("old.ipynb", True), ("new.ipynb", False)]:
        first = '%matplotlib inline\n!pip install nothing\nprint("said %d"\n      % 7)'
        cells = [
            {"cell_type": "markdown", "source": ["# Title"]},
            {"cell_type": "code", "source": first},
            {"cell_type": "code", "source": ["%%bash\n", "exit 1"]},
            {"cell_type": "code", "source": ["%%time\n", *source(legacy).splitlines(True)]},
        ]
        (tmp_path / name).write_text(json.dumps({"cells": cells}))
    done = tfparity("scripts", "old.ipynb", "new.ipynb", "--show-output", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith("equivalent: All 20 updates")
    assert done.stderr.count("said 7") == 3  # the rewrite runs again, from the legacy start


def test_reference_pairs_as_files():
    paths = [ROOT / package / "noisy_line.py" for package in ("legacy_graph", "eager")]
    status, result = as_json("scripts", *paths)
    assert (status, result["updates"]["eager"]) == (0, 201)


def test_where_processes_cannot_fork(tmp_path, monkeypatch):
    from compare import check_programs

    monkeypatch.setattr(process, "CAN_FORK", False)
    result = check_programs(*write_pair(tmp_path, new={"before": "updates = 19"}))
    assert (result.verdict, result.first_difference) == ("different", 20)


@needs_tf1
def test_real_tf1_on_both_sides(tmp_path):
    old, _ = write_pair(tmp_path)
    pythons = ["--legacy-python", TF1_PYTHON, "--eager-python", TF1_PYTHON]
    as_under_pytest = {**os.environ, "TF2_BEHAVIOR": "1"}
    assert as_json("scripts", old, old, *pythons, env=as_under_pytest)[0] == 0


def test_users_text_cannot_drive_the_terminal():
    text = describe(Result("x", "error", "\x1b[2Jgone", traceback="\x1b]0;title\x07\r"))
    assert not set(text) & set("\x1b\x07\r")
    assert "\\x1b[2Jgone" in text


def test_a_large_model_whose_rewrite_stops_first(tmp_path):
    """The original then fills the shared memory, and waits."""
    wide = "updates, b0 = 100, np.ones([600_000, 1], 'f')"
    dies = "if update == 2: import time; time.sleep(1); sys.exit(3)"
    pair = write_pair(tmp_path, {"before": wide}, {"before": wide, "during": dies})
    for path in pair:
        path.write_text(path.read_text().replace("Variable(0.0", "Variable(b0"))
    status, result = as_json("scripts", *pair, timeout=100)
    assert (status, result["checked"]["updates"]) == (2, 2)
