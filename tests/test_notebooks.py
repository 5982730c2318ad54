"""Notebooks run as they do in Jupyter, apart from shell commands."""

import builtins
import json
import os
import sys

import pytest

from compare import InputError
from compare.agent.source import run_source
from compare.run.source_files import notebook_cells, read_source


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs cells, and returns the names that they made."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    for owner, name in [(sys, "argv"), (sys, "path"), (os, "environ")]:
        monkeypatch.setattr(owner, name, getattr(owner, name).copy())
    for name in ("get_ipython", "display"):
        monkeypatch.setattr(builtins, name, None, raising=False)

    def run(*cells):
        path = tmp_path / "a.ipynb"
        path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]}))
        run_source(str(path), str(path), [], notebook_cells(path))
        return vars(sys.modules["__main__"])

    return run


def test_shell_commands_are_skipped_and_reported(run, capsys, tmp_path):
    names = run(
        "!touch a \\\n  b\nfor n in range(2):\n    !touch c",
        "pip install nothing",
        "# set up\npip install -q nothing==1.0",
        "%%bash\ntouch d",
        "found = !ls\nget_ipython().run_line_magic('matplotlib', 'inline')\nlen?",
        "cat = (7\n% 4)",
        "cat += 1",
        "",
    )
    assert (names["found"], names["cat"]) == ([], 4)
    assert os.listdir(tmp_path) == ["a.ipynb"]
    assert "skipped '%pip install nothing'" in capsys.readouterr().err


def test_magics_that_hold_python_run_it(run):
    names = run(
        "def f(n):\n    y = %time n * 2\n    return y\nx = %time f(3)\n%time z = x + 1",
        "%%capture\n%%time\n!ls\nw = [z]",
        "%timeit -n 3 w.append(1)",
    )
    assert names["w"] == [7, 1]


def test_files_folders_and_variables_are_set_up(run, tmp_path):
    (tmp_path / "sub").mkdir()
    names = run(
        "folder = 'sub'\n%cd {folder}\n%env COLOUR=red",
        "%%writefile written_by_a_cell.py\nimport os\n",
        "%%writefile -a written_by_a_cell.py\ncolour = os.environ['COLOUR'] + 'é'",
        "from written_by_a_cell import colour as imported\n%run written_by_a_cell.py",
    )
    assert names["imported"] == names["colour"] == "redé"
    assert (tmp_path / "sub/written_by_a_cell.py").exists()


@pytest.mark.parametrize("cell", ["\n\n1 / 0", "%%time\n!ls\n1 / 0", "\n!ls\n%time 1 / 0"])
def test_an_error_names_its_cell_and_line(run, cell):
    with pytest.raises(ZeroDivisionError) as raised:
        run("pass", cell)
    last = raised.traceback[-1]
    assert str(last.path).endswith("a.ipynb [cell 2]") and last.lineno + 1 == 3


def test_an_old_format_is_read_and_other_json_is_refused(tmp_path):
    cell = {"cell_type": "code", "input": ["a = 1\n", "b = 2"], "outputs": [], "metadata": {}}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    path = tmp_path / "a.ipynb"
    path.write_text(json.dumps(old))
    assert read_source(path) == b"a = 1\nb = 2\n"
    for text in ["", "[]", "3", "{}", '{"cells": [1]}', '{"worksheets": 1, "nbformat": 3}']:
        path.write_text(text)
        with pytest.raises(InputError, match="not a Jupyter notebook"):
            read_source(path)
