"""Runs the commands and the code in the README and the manual."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from scripts import tfparity

from compare.result import Result

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(text, id=page.name)
        for page in PAGES
        for text in pattern.findall(page.read_text("utf-8"))
        if not text.startswith(("# legacy_graph/", "# eager/"))  # excerpts have their own test
    ]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests" / "migrations", tmp_path / "tests" / "migrations")
    monkeypatch.chdir(tmp_path)


def without_rounding(line):
    """The last digits, and so the padding, depend on the processor."""
    return re.sub(r"-?\d+\.\d+(e[-+]\d+)?|\de-\d+|(?<= )0(?= )", "#", line).split()


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_print_what_is_shown(text, clone):
    for example in text.split("$ ")[1:]:
        command, *shown = example.splitlines()
        printed = map(without_rounding, tfparity(*shlex.split(command)[1:]).stdout.splitlines())
        for line in shown:
            assert line == "..." or without_rounding(line) in printed, line


@pytest.mark.parametrize("text", blocks("python"))
def test_code_runs(text, clone):
    Path("example.py").write_text(text)
    names = {"__name__": "example"}
    exec(compile(text, "example.py", "exec"), names)
    for name in [name for name in names if name.startswith("test_")]:
        names[name]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_json_key_is_described():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [key for key in Result.__annotations__ if f"`{key}`" not in reference] == ["exhibits"]
