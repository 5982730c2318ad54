"""The excerpts in docs/migrating.md stand in the files that they name, and its example works."""

import re
import runpy
import textwrap
from pathlib import Path

import pytest
from program_runs import full_run

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
*BLOCKS, IN_GRAPH_LOOP = re.findall(r"```python\n(.*?)\n```", PAGE, re.DOTALL)


def stands_in(excerpt, source):
    """Whether the parts between `...` lines occur in order, as whole lines at any one depth."""
    lines, position = source.splitlines(), 0
    for part in re.split(r"\n+\.\.\.\n+", excerpt):
        length = len(part.splitlines())
        for first in range(position, len(lines)):
            if textwrap.dedent("\n".join(lines[first : first + length])) == textwrap.dedent(part):
                position = first + length
                break
        else:
            return False
    return True


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.partition("\n")[0][2:])
def test_excerpt_stands_in_the_file_that_it_names(block):
    heading, _, excerpt = block.partition("\n")
    assert re.fullmatch(r"# (legacy_graph|eager)/\w+\.py", heading)
    assert stands_in(excerpt, (ROOT / heading[2:]).read_text())


def test_each_legacy_excerpt_is_followed_by_its_twin():
    headings = [block.partition("\n")[0] for block in BLOCKS]
    assert headings
    assert [heading.replace("legacy_graph", "eager") for heading in headings[::2]] == headings[1::2]


@pytest.mark.parametrize(
    ("excerpt", "stands"),
    [
        ("if a:\n    b = 10\n...\nd = 3", True),
        ("b = 1", False),
        ("if a:\nb = 10", False),
        ("b = 10\nd = 3", False),
        ("d = 3\n...\nb = 10", False),
    ],
)
def test_a_changed_excerpt_is_noticed(excerpt, stands):
    assert stands_in(excerpt, "    if a:\n        b = 10\n    c = 2\n    d = 3\n") == stands


def test_the_in_graph_loop_logs_the_twins_weights_from_one_trace(tmp_path, capsys):
    (tmp_path / "example.py").write_text(IN_GRAPH_LOOP)  # AutoGraph reads the source.
    names = runpy.run_path(str(tmp_path / "example.py"))
    twin = re.sub(r"cost= \S+ ", "", full_run("eager", "per_sample_sgd").log)
    assert capsys.readouterr().out == twin.partition("Optimization Finished!")[0]
    assert names["run_epochs"].experimental_get_tracing_count() == 1
