"""Every pair in tests/migrations. The causes there are model-labelled."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripts import TF1_PYTHON

from compare import check_programs

FOLDERS = sorted((Path(__file__).parent / "migrations").iterdir())


def as_function(path):
    """Saves loading TensorFlow, for a case that is about the diagnosis and not about the file."""
    source = path.read_text()
    if path.name == "legacy.py":
        source = source.replace("import tensorflow as tf", "import tensorflow.compat.v1 as tf")
    names = {"__name__": "__main__", "__file__": str(path)}
    return lambda: exec(compile(source, path, "exec"), dict(names))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_migration(folder):
    case = json.loads((folder / "case.json").read_text())
    python = TF1_PYTHON if case.get("needs_real_tf1") else None
    if case.get("needs_real_tf1") and not python:
        pytest.skip("TFPARITY_TF1_PYTHON is not set")

    def check(name):
        return check_programs(folder / "legacy.py", folder / name, legacy_python=python)

    def check_in_process(name):
        return check_programs(as_function(folder / "legacy.py"), as_function(folder / name))

    if case.get("in_process"):
        good, bad = map(check_in_process, ["good.py", "bad.py"])
    else:
        with ThreadPoolExecutor(2) as pool:  # which also shows that two checks can run at once
            good, bad = pool.map(check, ["good.py", "bad.py"])
    assert good.verdict == "equivalent", good
    assert good.updates == {"legacy": case["updates"], "eager": case["updates"]}
    assert (bad.verdict, bad.first_difference) == ("different", case["first_step"]), bad
    assert bad.causes[0].kind in [case["cause"], *case.get("also_fair", [])], bad
    if "second_cause" in case:
        assert case["second_cause"] in [cause.kind for cause in bad.causes[1:]]
