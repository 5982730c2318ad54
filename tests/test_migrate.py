"""Rewrites the programs in data/migrate, one of each style, and checks what comes out."""

import contextlib
import re
from pathlib import Path

import pytest

from compare import check_programs
from compare.migrate import names, rewriting
from compare.migrate.rehearsal import Rehearsal, rehearse
from compare.migrate.tree import source
from compare.migrate.watch.watching import open_runner, watch
from compare.report.text import describe

ROOT = Path(__file__).parent.parent
PROGRAMS = {path.stem: path.read_text() for path in sorted(ROOT.glob("tests/data/migrate/*.py"))}
START = "import numpy as np\nimport tensorflow as tf\nx = tf.placeholder(tf.float32, [None, 2])\n"
HEAD, *_PARTS = re.split(r"# %% (.*)\n", (ROOT / "tests/data/migrate/idioms.txt").read_text())
IDIOMS = dict(zip(_PARTS[::2], _PARTS[1::2]))
RUN = """
sess = tf.Session()
sess.run(tf.global_variables_initializer())
print(sess.run(y, {x: np.ones((3, 2))}))
"""


@pytest.fixture(scope="module")
def runners(tmp_path_factory):
    """One worker for each side runs every program, so TensorFlow loads only twice."""
    stub = tmp_path_factory.mktemp("migrate") / "old.py"
    stub.write_text("import tensorflow as tf\ntf.layers\n")
    with open_runner(stub, "legacy", {}) as legacy, open_runner(stub, "eager", {}) as eager:
        yield legacy, eager


@pytest.fixture(scope="module")
def migrate(runners):
    def migrate(text, updates=None):
        program = source.parse(text)
        assert watch(program, rewriting.tensorflow_names(text), runners[0], updates) is None
        return rewriting.rewrite(program), program

    return migrate


@pytest.fixture(scope="module")
def rewrites(migrate):
    found = {name: migrate(text) for name, text in PROGRAMS.items()}
    assert {name: p.problems for name, (_, p) in found.items() if p.problems} == {}
    return {name: text for name, (text, _) in found.items()}


def test_every_rewrite_is_equivalent(rewrites, tmp_path):
    """One check runs them all in turn, since each check has to load TensorFlow twice."""
    for side, texts in [("old", PROGRAMS), ("new", rewrites)]:
        lines = ["import contextlib, runpy", "import tensorflow as tf"]
        for name, text in texts.items():
            path = tmp_path / f"{side}_{name}.py"
            path.write_text(text)
            lines += ["tf.reset_default_graph()"] * (side == "old")
            lines += ["with contextlib.suppress(SystemExit):"]
            lines += [f"    runpy.run_path({str(path)!r}, run_name='__main__')"]
        (tmp_path / f"{side}.py").write_text("\n".join(lines))
    result = check_programs(tmp_path / "old.py", tmp_path / "new.py")
    assert result.verdict == "equivalent", describe(result)
    assert result.updates["eager"] == result.updates["legacy"] > 150


@pytest.mark.parametrize("name", PROGRAMS)
def test_nothing_of_tf1_is_left(rewrites, name):
    new = rewrites[name]
    assert not re.search(
        r"compat|Session|\bsess\b|placeholder\(|tf_keras|compare|__[a-z]+__\b(?<!__init__)(?<!__call__)(?<!__name__)(?<!__main__)",
        new,
    )
    assert "tf.GradientTape" in new
    assert len(new.splitlines()) < 2 * len(PROGRAMS[name].splitlines()) + 30


def test_the_manual_shows_the_real_output(rewrites):
    page = (ROOT / "docs" / "migrate.md").read_text("utf-8")
    assert re.findall(r"```py\n(.*?)```", page, re.DOTALL)[:2] == [
        PROGRAMS["marks"],
        rewrites["marks"],
    ]


def test_a_helper_with_variables_becomes_a_module_and_reuse_one_instance(rewrites):
    assert 'class AddLayer(tf.Module):\n    """One dense layer."""' in rewrites["helper_layers"]
    assert rewrites["helper_layers"].count("= AddLayer(") == 2
    assert rewrites["normalized"].count("= Network(") == 1


def test_ports_are_imported_only_where_keras_differs(rewrites):
    users = {name for name, text in rewrites.items() if re.search(r"from eager.*  # \w", text)}
    assert users == {"agent", "normalized"} == {n for n, t in rewrites.items() if "eager" in t}


@pytest.mark.parametrize(
    "old, new",
    [
        ("y = tf.nn.dropout(x, 0.8)", "tf.nn.dropout(x, rate=1 - 0.8)"),
        ("y = tf.nn.dropout(x, 1 - 0.25)", "rate=1 - (1 - 0.25)"),
        ("y = tf.where(x[:, 0] > 0, x, -x)", "tf.where((x[:, 0] > 0)[:, None], x, -x)"),
        ("y = tf.div(tf.to_int32(x), 2)", "tf.math.floordiv(tf.cast(x, tf.int32), 2)"),
        ("y = tf.div(x, 2)", "tf.divide(x, 2)"),
        ("y = tf.polygamma(x, x)", "tf.math.polygamma(x, x)"),
        (
            "class M:\n    def __init__(self):\n        self._y = x + 1\n"
            "    @property\n    def y(self):\n        return self._y\nm = M()\ny = m.y * 2",
            "_y = x + 1",
        ),
        ("y = tf.reduce_sum(x, reduction_indices=1, keep_dims=True)", "axis=1, keepdims=True"),
        ("y = tf.nn.in_top_k(x, [0, 1, 0], 1)", "tf.math.in_top_k([0, 1, 0], x, 1)"),
        ("y = x * tf.get_variable('w', [2])", "keras.initializers.GlorotUniform()([2])"),
        (
            "y = tf.layers.dense(x, 2, kernel_initializer=tf.random_normal_initializer())",
            "tf.random_normal_initializer(stddev=1.0)",
        ),
        (
            "start = tf.truncated_normal_initializer()\n"
            "y = tf.layers.dense(x, 2, kernel_initializer=start)",
            "lambda shape, dtype=None: keras.initializers.TruncatedNormal(",
        ),
        ("y = tf.layers.batch_normalization(x, training=True)", "BatchNormalization(momentum=1.0)"),
        (
            "y = tf.nn.softmax_cross_entropy_with_logits(labels=x * tf.Variable(1.0), logits=x)",
            "labels=tf.stop_gradient(",
        ),
        ("k = 2\ny = x * k\nk = 3", "x * k_1"),
        ("k = 2\ny = x * k\nfor k in range(5):\n    pass", "x * k_1"),
        ("for k in range(3):\n    pass\ny = x * k\nk = 9", "built_k = k"),
    ],
)
def test_tf1s_meaning_is_spelled_out(migrate, old, new):
    text, program = migrate(START + old + RUN)
    assert new in text
    assert not program.problems


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_gives_the_same_answers(migrate, runners, name):
    old, wanted = IDIOMS[name], re.findall("# Becomes: (.*)", IDIOMS[name])
    text, program = migrate(HEAD + re.sub("# Becomes.*", "", old), updates=2)
    found = rehearse(program, *runners)
    assert not program.problems and found == Rehearsal(found.compared), text
    assert found.compared and [each for each in wanted if each not in text] == []


@pytest.mark.parametrize(
    "wrong, field, says",
    [
        ("tf.math.log1p", "difference", "(9, 'it gives"),
        ("tf.reduce_sum", "difference", "shapes [(3, 2)], and [()]"),
        ("tf.absent", "crash", "AttributeError"),
    ],
)
def test_a_fault_after_the_checked_updates_is_found(
    migrate, runners, monkeypatch, wrong, field, says
):
    monkeypatch.setitem(names.NAMES, "tf.log", names.Name(wrong))
    old = """w = tf.Variable(2.0)
step, sess = tf.train.AdamOptimizer().minimize(w * w), tf.Session()
sess.run(tf.global_variables_initializer())
while True:
    sess.run(step)
print(sess.run(tf.log(x * w), {x: np.ones((3, 2))}))
"""
    _, program = migrate(START + old, updates=2)
    assert says in str(getattr(rehearse(program, *runners), field))


def test_what_one_run_drew_once_is_drawn_once(migrate):
    text, _ = migrate(
        START
        + "noisy = x + tf.random_normal([2])\na = noisy * 2\nb = noisy * 3\ny = a - b"
        + RUN
        + "sess.run(a, {x: [[1, 2]]})\nprint(sess.run([a, b], {x: [[1, 2]]}))\n"
    )
    import tensorflow as tf

    scope = {}
    exec(text.replace("@tf.function", "# "), scope)
    a, b = scope["a_and_b"](tf.ones([1, 2]))
    assert (a * 1.5).numpy() == pytest.approx(b.numpy(), rel=1e-6)


def test_code_that_never_ran_is_translated_too(migrate):
    unreached = """
def other():
    z = tf.placeholder(tf.float32)
    w = tf.Variable(1.0)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.square(w * z))
    start = tf.global_variables_initializer()
    with tf.Session() as s:
        s.run(start)
        s.run(step, {z: 2.0})
        return s.run(w)
"""
    text, _ = migrate(START + "y = x" + RUN + unreached)
    scope = {}
    exec(text, scope)
    assert scope["other"]() == pytest.approx(0.2)


def test_comments_stay_and_unused_operations_are_named(migrate):
    text, program = migrate(START + "# Doubled.\ny = x * 2  # exactly\nunused = x * 3" + RUN)
    assert "# Doubled." in text and "# exactly" in text
    assert program.dropped == [6]


@pytest.mark.parametrize(
    "old, says",
    [
        ("y = tf.colocate_with and x", "tf.colocate_with is gone from TensorFlow 2"),
        ("y = tf.distributions.Gamma(x, 1.0).mean()", "Use TensorFlow Probability"),
        (
            "y, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(2, True), x[None], dtype=x.dtype)",
            "no use_peepholes",
        ),
    ],
)
def test_what_cannot_be_translated_is_marked(migrate, old, says):
    text, program = migrate(START + old + RUN)
    (problem,) = program.problems
    assert problem.line == 4 and says in problem.message
    assert f"# TODO(tfparity): {problem.message}" in text


def test_the_table_names_only_what_exists():
    import keras
    import tensorflow as tf

    def exists(name):
        with contextlib.suppress(AttributeError):
            return eval(name, {"tf": tf, "keras": keras}) is not None

    native = {entry.native or "" for entry in names.NAMES.values()}
    assert [n for n in native if n.startswith(("tf.", "keras.")) and not exists(n)] == []
    assert names.lookup("tf.compat.v1.initializers.zeros") is names.NAMES["tf.zeros_initializer"]
    assert names.lookup("tf.contrib.seq2seq.BasicDecoder").kind == "manual"
