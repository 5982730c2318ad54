"""`tfparity migrate`, from the files that it is given to its exit status."""

import json
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from scripts import TF1_PYTHON, needs_tf1

from compare.cli import main
from compare.migrate import names

MARKS = (Path(__file__).parent / "data" / "migrate" / "marks.py").read_text()


@pytest.fixture
def migrate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def migrate(text, *options, old="old.py", new="new.py"):
        Path(old).write_text(text)
        status = main(["migrate", old, "-o", new, "--json", *options])
        assert Path(old).read_text() == text
        return status, json.loads(capsys.readouterr().out)

    return migrate


def test_a_notebook_gives_a_notebook_and_unreached_lines_are_listed(migrate):
    build, train = MARKS.split("with tf")
    cells = [new_markdown_cell("# Marks"), new_code_cell("%matplotlib inline\n" + build)]
    cells += [new_code_cell("with tf" + train + "    if value < 0:\n        print(sess.run(W))")]
    Path("new.ipynb").write_text("earlier")
    text = nbformat.writes(new_notebook(cells=cells))
    status, result = migrate(text, "--force", old="old.ipynb", new="new.ipynb")
    assert (status, result["updates"]) == (0, {"legacy": 100, "eager": 100})
    assert (
        "Translated but unchecked, since the run did not get there: cell 2, line 7."
        in result["notes"]
    )
    title, first, second = (cell.source for cell in nbformat.read("new.ipynb", 4).cells)
    assert title == "# Marks" and first.startswith("%matplotlib inline\n") and "def train(" in first
    assert second.startswith("for step in range(100):") and second.endswith("print(W.numpy())")


def test_a_script_that_trains_nothing_is_judged_by_its_answers(migrate, monkeypatch):
    monkeypatch.setitem(names.NAMES, "tf.log", names.Name("tf.exp"))
    status, result = migrate("import tensorflow as tf\nprint(tf.Session().run(tf.log(1.0)))\n")
    assert status == 1 and "draft" in result["summary"]
    assert result["causes"][0]["detail"].startswith(
        "the run at line 2 differs: it gives 0, and 2.7"
    )
    assert "print(tf.exp(1.0).numpy())" in Path("new.py").read_text()


def test_a_script_that_does_not_run_is_told_its_line_and_next_step(migrate):
    status, result = migrate("import tensorflow as tf\n\ntf.contrib.seq2seq.BasicDecoder\n")
    assert status == 2 and not Path("new.py").exists()
    assert result["causes"][0]["detail"].startswith("line 3: tf.contrib.seq2seq.BasicDecoder: ")


@needs_tf1
def test_tensorflow_1_itself_can_be_watched_and_a_draft_is_not_a_success(migrate):
    text = MARKS.replace("tf.square(line - Y)", "tf.contrib.layers.layer_norm(line - Y)")
    status, result = migrate(text, "--legacy-python", TF1_PYTHON)
    assert status == 3 and result["causes"][0]["detail"].startswith("line 12: tf.contrib")
    assert "TODO(tfparity)" in Path("new.py").read_text()


@pytest.mark.parametrize(
    "text, new, says",
    [
        (MARKS, "old.py", "it is one of the inputs"),
        (MARKS, "taken.py", "Give --force"),
        (MARKS, "new.ipynb", "A notebook gives a notebook"),
        (MARKS, "absent/new.py", "there is no directory"),
        ("import tensorflow as tf\nprint 'loss'\n", "new.py", "line 2, is not Python 3"),
    ],
    ids=range(5),
)
def test_bad_input_is_refused_and_nothing_is_lost(migrate, text, new, says):
    Path("taken.py").write_text("mine")
    status, result = migrate(text, new=new)
    assert status == 2 and says in result["summary"]
    assert sorted(path.name for path in Path().iterdir()) == ["old.py", "taken.py"]
    assert Path("taken.py").read_text() == "mine"
