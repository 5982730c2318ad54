"""Every pair in tests/migrations, as unmodified files. The causes there are model-labelled."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripts import TF1_PYTHON

from compare import check_programs

FOLDERS = sorted((Path(__file__).parent / "migrations").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_migration(folder):
    case = json.loads((folder / "case.json").read_text())
    python = TF1_PYTHON if case.get("needs_real_tf1") else None
    if case.get("needs_real_tf1") and not python:
        pytest.skip("TFPARITY_TF1_PYTHON is not set")

    def check(name):
        return check_programs(folder / "legacy.py", folder / name, legacy_python=python)

    with ThreadPoolExecutor(2) as pool:  # which also shows that two checks can run at once
        good, bad = pool.map(check, ["good.py", "bad.py"])
    assert good.verdict == "equivalent", good
    assert good.updates == {"legacy": case["updates"], "eager": case["updates"]}
    assert (bad.verdict, bad.first_difference) == ("different", case["first_step"]), bad
    assert bad.causes[0].kind in [case["cause"], *case.get("also_fair", [])], bad
    if "second_cause" in case:
        assert case["second_cause"] in [cause.kind for cause in bad.causes[1:]]
