"""Every rewrite in tests/migrations, against its original. The causes there are model-labelled.

A folder holds legacy.py, correct rewrites good*.py, mistaken ones bad*.py, and case.json:

    updates          how many the original makes
    needs_real_tf1   it runs only on TensorFlow 1.15
    own_workers      it is about how TensorFlow and Keras are loaded, so it shares no worker
    cause            the kind of bad.py's first cause; `also_fair` lists others that describe it
    second_cause     the kind of a second mistake
    first_step       the first update that differs, or 0 for the start
    seen_by          for a mistake that begins below rounding, the last update that may be named
    words            what the first cause or its fix has to say
    detail           the mistake, for the reader

The labels of any further bad*.py stand under its file name.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripts import TF1_PYTHON

from compare import check_programs
from compare.run import script
from compare.run.process import Interpreter

MIGRATIONS = Path(__file__).parent / "migrations"


def rewrites(pattern):
    paths = sorted(MIGRATIONS.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def read_case(path):
    return json.loads(path.with_name("case.json").read_text())


class SharedInterpreter(Interpreter):
    def close(self):
        """Outlives the check, for the next one."""


@pytest.fixture(scope="module")
def shared_interpreter(tmp_path_factory):
    """Stands in for Interpreter, and loads TensorFlow once for each side."""
    imports = tmp_path_factory.mktemp("workers") / "imports.py"
    imports.write_text("import keras, sklearn.datasets")
    started = {}

    def interpreter(python, side, path, show_output):
        if (python, side) not in started:
            started[python, side] = SharedInterpreter(python, side, imports, show_output)
        return started[python, side]

    yield interpreter
    for each in started.values():
        Interpreter.close(each)


@pytest.fixture
def result(path, shared_interpreter, monkeypatch):
    case = read_case(path)
    python = TF1_PYTHON if case.get("needs_real_tf1") else None
    if case.get("needs_real_tf1") and not python:
        pytest.skip("TFPARITY_TF1_PYTHON is not set")
    if not case.get("own_workers"):
        monkeypatch.setattr(script, "Interpreter", shared_interpreter)
    monkeypatch.chdir(path.parent)
    return check_programs("legacy.py", path.name, legacy_python=python)


@rewrites("good*.py")
def test_a_correct_rewrite_is_equivalent(path, result):
    updates = read_case(path)["updates"]
    assert result.verdict == "equivalent", result
    assert result.updates == {"legacy": updates, "eager": updates}


@rewrites("bad*.py")
def test_a_mistake_is_found_and_named(path, result):
    case = read_case(path)
    label = case if path.name == "bad.py" else case[path.name]
    assert result.verdict == "different", result
    earliest = label["first_step"]
    assert earliest <= result.first_difference <= label.get("seen_by", earliest), result
    first, *others = result.causes
    assert first.kind in [label["cause"], *label.get("also_fair", [])], result
    for words in label.get("words", []):
        assert words in f"{first.detail} {first.fix}"
    kinds = [cause.kind for cause in others]
    assert "start" not in kinds, result
    if "second_cause" in label:
        assert label["second_cause"] in kinds, result


def test_two_checks_can_run_at_once():
    folder = MIGRATIONS / "staircase_lost"

    def verdict(name):
        return check_programs(folder / "legacy.py", folder / name).verdict

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(verdict, ["good.py", "bad.py"])) == ["equivalent", "different"]
