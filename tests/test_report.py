"""The HTML report: what it shows, that users' text stays text, and that it stays small."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import escape
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from compare.errors import InputError
from compare.report import graph, sources
from compare.report.charts import charts
from compare.report.charts.canvas import drawing
from compare.report.html import write_report
from compare.result import Cause, Exhibits, Gaps, Node, Result, Series, Source, Table

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = "<script>$a^$ 학습 売上</script>"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
NODES = [
    Node("x", "Placeholder", "input", "[None]", []),
    Node("w", "VariableV2", "variable", "[]", []),
    Node("b", "VariableV2", "variable", "[]", []),
    Node("mul", "Mul", "op", "[None]", ["x", "w"]),
    Node("add", "AddV2", "op", "[None]", ["mul", "b"]),
    Node("loss", "L2Loss", "loss", "[]", ["add"]),
    Node("(gradients)", "9 operations", "gradients", "", ["loss"]),
    Node("(update)", "ApplyAdam", "update", "", ["(gradients)", "w", "b"]),
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.markup, self.tags, self.attributes, self.texts = markup, [], [], []
        self.feed(markup[markup.index("<body") :])
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data.strip())


@pytest.fixture
def render(tmp_path):
    def render(*programs, datasets=()):
        write_report(tmp_path / "report.html", programs[0].verdict, programs, datasets)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return render


def parting(word="x", rows=30, features=1):
    """A regression whose sides part at update 42. `word` is in everything that a user names."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features))
    design = np.column_stack([x, np.ones(rows)])
    y = design.sum(axis=1) + rng.normal(size=rows)
    best = np.linalg.lstsq(design, y, rcond=None)[0]
    updates = np.arange(61)
    old = np.outer(1 - 0.9**updates, best)
    new = old + 0.1 * (updates >= 42)[:, None]
    names = [word] * features + ["intercept"]
    return Result(
        word,
        "different",
        "The programs part at update 42.",
        updates={"legacy": 60, "eager": 60},
        first_difference=42,
        causes=[Cause("schedule", f"the rate of {word} drops", f"Hold {word} still.")],
        notes=[f"A note on {word}."],
        coefficients={
            "names": names,
            "legacy": old[-1].tolist(),
            "eager": new[-1].tolist(),
            "least_squares": best.tolist(),
        },
        difference={"observed": 0.1, "allowed": 1e-6},
        locations={"legacy": f"{word}.py:2", "eager": f"{word}.py:2"},
        exhibits=Exhibits(
            Table(x, y, design, names[:-1], word),
            Series(updates, old, new),
            names,
            Series(updates, 1 + 99 * 0.8**updates, 1 + 99 * 0.8**updates),
            Gaps(updates[1:], np.abs(new - old)[1:, 0], np.full(60, 1e-6)),
            tuple(Source(f"{word}.py", f"# {word}\n{code}\n") for code in ["run()", "step()"]),
            [replace(NODES[0], op=word), *NODES[1:]],
        ),
    )


def drawn(result):
    with drawing():
        return {chart.title: chart for chart in charts(result)}


def lines_of(chart):
    return {line.get_label(): line for line in chart.figure.axes[0].lines}


def test_the_verdict_comes_first_then_everything_that_applies(render):
    page = render(parting())
    expected = [
        "different",
        "The programs part at update 42.",
        "Hold x still.",
        "A note on x.",
        "Difference against tolerance",
        "update 42: schedule",
        "Coefficient paths over the loss",
        "Loss",
        "Data and fits",
        "The two sources",
        "The graph that the legacy program built",
    ]
    places = [page.texts.index(text) for text in expected]
    assert places[0] == 0 and places == sorted(places)


def test_an_error_shows_its_traceback_and_no_pictures(render):
    page = render(Result("a", "error", "It failed.", traceback="in <module>\nKeyError: 1"))
    assert "in <module>\nKeyError: 1" in page.texts
    assert not {"svg", "table", "details"} & set(page.tags)


def test_contours_need_two_coefficients_and_a_table():
    script = parting()
    script.exhibits.table = None
    assert list(drawn(script)) == ["Difference against tolerance", "Coefficient paths", "Loss"]
    assert "Coefficient paths" in drawn(parting(features=2))


def test_every_reference_in_the_page_leads_to_one_place_in_it(render):
    page = render(parting(), datasets=[parting()])
    ids = [value for name, value in page.attributes if name == "id"]
    links = {value for name, value in page.attributes if name.endswith(("href", "src"))}
    links |= set(re.findall(r"url\((.*?)\)", page.markup))
    assert len(ids) == len(set(ids))
    assert {"#program-1", "#dataset-1"} <= links <= {f"#{each}" for each in ids}


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize(
    ("word", "shown"), [(AWKWARD, AWKWARD), ("a\udcff\x00\u202eb", r"a\udcff\x00\u202eb")]
)
def test_users_text_stays_text(render, word, shown, features):
    with matplotlib.rc_context({"text.usetex": True}):
        page = render(parting(word, features=features))
    assert "script" not in page.tags
    assert {shown, f"{shown}.py", f"# {shown}", f"A note on {shown}."} <= set(page.texts)
    assert page.markup.count(f">{escape(shown)}</text>") >= 3


def test_zero_and_nan_have_rows_of_their_own():
    result = parting()
    observed = np.array([0, 1e-8, 1e-2, np.inf, np.nan])
    result.exhibits.gaps = Gaps(np.arange(1, 6), observed, np.full(5, 1e-6))
    chart = drawn(result)["Difference against tolerance"]
    ticks = {t.get_text(): t.get_position()[1] for t in chart.figure.axes[0].get_yticklabels()}
    zero, beyond = ticks["exactly 0"], ticks["NaN or ∞"]
    assert lines_of(chart)["observed"].get_ydata() == pytest.approx([zero, -8])
    assert lines_of(chart)["observed, too large"].get_ydata() == pytest.approx([-2, beyond, beyond])
    assert zero < -8 and beyond > -2


def test_identical_twins_both_show_and_are_called_identical():
    found = drawn(parting())
    old, new = (lines_of(found["Loss"])[side] for side in ("legacy", "eager"))
    assert old.get_linewidth() > 3 * new.get_linewidth() and old.zorder < new.zorder
    assert "identical" in found["Loss"].caption
    assert "at most 0.1 apart" in found["Coefficient paths over the loss"].caption


@pytest.mark.parametrize("value", [0.0, -1.0, 5e-324, 1.7e308, np.inf, np.nan])
@pytest.mark.parametrize(("features", "first"), [(1, 0), (2, 30)])
def test_any_value_can_be_drawn(render, value, features, first):
    result = parting(features=features)
    exhibits = result.exhibits
    for values in exhibits.paths.eager, exhibits.losses.legacy, exhibits.losses.eager:
        values[first:] = value
    exhibits.gaps.observed[first:] = exhibits.gaps.allowed[first:] = abs(value)
    result.coefficients["eager"] = exhibits.paths.eager[-1].tolist()
    page = render(result)
    assert page.tags.count("figure") == 4
    assert not [v for _, v in page.attributes if re.search(r"\b(nan|inf)\b", v or "")]


def test_contours_are_level_and_fall_fourfold():
    result = parting()
    table, best = result.exhibits.table, result.coefficients["least_squares"]
    lines = drawn(result)["Coefficient paths over the loss"].figure.axes[0].lines
    contours = [line.get_xydata() for line in lines if line.get_label().startswith("_")]
    least = np.mean((table.design @ best - table.y) ** 2)
    excess = np.mean((np.array(contours) @ table.design.T - table.y) ** 2, axis=-1) - least
    assert excess * 4.0 ** np.arange(len(contours))[:, None] == pytest.approx(excess[0, 0])


@pytest.mark.parametrize("powers", [(0, 1, 2), (1, 2, 0), (1, 2, 3)])
def test_a_polynomial_is_drawn_between_its_rows(powers):
    result, x = parting(features=2), np.array([[1.0], [2], [4]])
    result.exhibits.table = Table(x, x.ravel(), x**powers, ["x"], "y")
    grid, curve = lines_of(drawn(result)["Data and fits"])["eager"].get_data()
    assert len(grid) > 50
    assert curve == pytest.approx(grid[:, None] ** powers @ result.coefficients["eager"])


def test_a_large_model_shows_the_coefficients_that_differ():
    result = parting(rows=200, features=99)
    result.exhibits.path_names = [f"w[{index}]" for index in range(100)]
    result.exhibits.paths.eager[-1, 77] += 5
    titles = [axes.get_title() for axes in drawn(result)["Coefficient paths"].figure.axes]
    assert len(titles) == 5 and "w[77]" in titles


def test_the_page_stays_under_5_mb(render):
    result = parting("long name " * 10_000, rows=1_000_000)
    updates = np.unique(np.geomspace(1, 100_000, 1500).round().astype(int))
    noise = np.random.default_rng(0).random((3, len(updates)))
    result.exhibits.gaps = Gaps(updates, noise[0], noise[1])
    result.exhibits.paths = Series(updates, noise[:2].T, noise[1:].T)
    result.exhibits.sources = tuple(
        Source("long.py", f"{digit}<" * 100_000 + f"\n{f'{digit}<' * 40}" * 50_000)
        for digit in "12"
    )
    result.traceback = "<" * 5_000_000
    page = render(result)
    assert len(page.markup.encode()) < 5_000_000
    assert "600 of 1,000,000 rows" in page.text and "of 50,001)" in page.text


def test_a_long_source_is_shown_around_its_update():
    source = Source("old.py", "".join(f"line_{n}\n" for n in range(1, 20_001)))
    lines = sources.listing(source, "work/old.py:15000").lines
    assert [(line.number, line.code) for line in lines if line.is_update] == [(15000, "line_15000")]
    assert lines[0].number < 14_500 and 15_500 < lines[-1].number < 20_000
    assert not any(line.is_update for line in sources.listing(source, "bold.py:3").lines)


def test_matching_lines_are_level_whatever_their_indentation():
    old = "with graph:\n    w = tf.Variable(tf.random_normal([2]))\n    loss = f(w)\nrun()"
    new = "import keras\nrate = 1\nw = tf.Variable(tf.random.normal([2]))\nloss = f(w)"
    rows = sources.aligned(*(sources.listing(Source("", text), None).lines for text in (old, new)))
    numbers = [tuple(line and line.number for line in row) for row in rows]
    assert numbers == [(1, 1), (None, 2), (2, 3), (3, 4), (4, None)]


def test_highlighting_keeps_the_text_and_follows_a_string_over_lines():
    text = '\nif x:\n    y = """a\nif b"""  # c'
    lines = sources.listing(Source("", text), None).lines
    assert "\n".join("".join(part for _, part in line.tokens) for line in lines) == text
    assert ("keyword", "if") in lines[1].tokens and ("string", 'if b"""') in lines[3].tokens


def test_the_graph_keeps_its_edges_and_no_boxes_overlap():
    layout = graph.lay_out(NODES)
    edges = set()
    for box in layout.boxes:
        for end in box.below:
            while not end.node:
                (end,) = end.below
            assert end.y > box.y
            edges.add((box.node.name, end.node.name))
    assert edges == {(name, node.name) for node in NODES for name in node.inputs}
    for a, b in itertools.combinations(layout.boxes, 2):
        assert a.y != b.y or abs(a.x - b.x) > (a.width + b.width) / 2


def test_a_graph_with_a_loop_is_drawn_whole():
    looped = [replace(NODES[0], inputs=["add"]), *NODES[1:]]
    assert [box.node for box in graph.lay_out(looped).boxes] == looped


def test_a_failed_write_leaves_the_earlier_report(render, tmp_path, monkeypatch):
    earlier = render(Result("a", "equivalent", "Agreed."))

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        render(Result("a", "different", "Parted."))
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [earlier.markup]


def test_the_report_imports_neither_tensorflow_nor_pyplot():
    code = "import sys, compare.report.html; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib" in modules and not {"tensorflow", "matplotlib.pyplot"} & set(modules)


MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.querySelectorAll("svg")].filter(svg => svg.clientHeight > 100).length,
    scripts: page.scripts.length,
    clipped: [...page.querySelectorAll("svg text")].filter(text => {
      const [a, b] = [text, text.ownerSVGElement].map(each => each.getBoundingClientRect());
      return a.left < b.left || a.right > b.right || a.top < b.top || a.bottom > b.bottom;
    }).map(text => text.textContent),
  })))</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
def test_the_page_fits_a_wide_browser_and_a_narrow_one(render, tmp_path):
    page = render(parting(AWKWARD * 9), parting(features=7))
    frames = [f'<iframe width={w} srcdoc="{escape(page.markup)}"></iframe>' for w in (360, 1300)]
    (tmp_path / "frames.html").write_text(
        f"<meta charset=utf-8>{MEASURE}{''.join(frames)}", "utf-8"
    )
    flags = [
        *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
        *["--disable-background-networking", "--disable-component-update", "--dump-dom"],
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [CHROMIUM, *flags, (tmp_path / "frames.html").as_uri()]
    loaded = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    fitting = {"overflow": 0, "pictures": 10, "scripts": 0, "clipped": []}
    assert json.loads(Page(loaded.stdout).text) == [fitting, fitting]
