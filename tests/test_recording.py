"""`tfparity record`, and that watching changes nothing."""

import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from pairs import X, Y, mse, v1
from scripts import as_json, tfparity, write_pair

from compare import InputError, check_programs

SAVED = Path(__file__).parent / "data" / "recording_v1.tfparity"


def line(rate=0.01, updates=20):
    """The rewrite of the legacy script in scripts.py, with its variables swapped."""

    def program():
        x, y = np.float32([1, 2, 3, 4]), np.float32([2.1, 3.9, 6.2, 7.8])
        made = [tf.Variable(0.0), tf.Variable(tf.random.normal([]))]
        optimizer = keras.optimizers.SGD(rate)
        for _ in range(updates):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((made[1] * x + made[0] - y) ** 2)
            optimizer.apply(tape.gradient(loss, made), made)

    return program


def test_a_recording_outlives_its_script(tmp_path):
    old, new = write_pair(tmp_path)
    done = tfparity("record", old, "-o", tmp_path / "run.tfparity")
    assert (done.returncode, done.stderr) == (0, "")
    old.unlink()
    status, result = as_json("scripts", tmp_path / "run.tfparity", new)
    assert (status, result["updates"]) == (0, {"legacy": 20, "eager": 20})
    assert str(tmp_path).encode() not in (tmp_path / "run.tfparity").read_bytes()


def test_a_recording_of_the_first_updates_checks_only_those(tmp_path):
    old, _ = write_pair(tmp_path)
    tfparity("record", old, "-o", tmp_path / "run", "--updates", 9)
    result = check_programs(tmp_path / "run", line())
    assert (result.verdict, result.summary[:19]) == ("equivalent", "The first 9 updates")


def test_a_failed_recording_leaves_the_earlier_one(tmp_path):
    old, _ = write_pair(tmp_path, {"during": "assert update < 5"})
    (tmp_path / "run.tfparity").write_text("earlier")
    done = tfparity("record", old, "-o", tmp_path / "run.tfparity")
    assert done.returncode == 2 and "failed after 5 updates" in done.stderr
    assert (tmp_path / "run.tfparity").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_too_large_a_run_is_refused_with_what_would_fit(tmp_path):
    old, _ = write_pair(tmp_path, {"before": "updates, b0 = 10**9, np.ones(25_000, 'f')"})
    wide = old.read_text().replace('Variable(0.0, name="b")', "Variable(b0[:, None])")
    old.write_text(wide)
    done = tfparity("record", old, "-o", tmp_path / "run", "--max-size", 1)
    assert done.returncode == 2 and "The first 8 updates would fit" in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_data_file_that_has_changed_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("y.txt", [2.1, 3.9, 6.2, 7.8])
    reads = {"before": "y = np.loadtxt('y.txt', np.float32)"}
    old, new = write_pair(tmp_path, reads, reads)
    tfparity("record", old, "-o", "run")
    np.savetxt("y.txt", [2.1, 3.9, 6.2, 9.9])
    result = check_programs("run", new)
    assert result.verdict == "different"
    assert "y.txt has changed since it was recorded." in result.notes


@pytest.mark.parametrize(("name", "kinds"), [("good.py", []), ("bad.py", ["randomness"])])
def test_format_2_still_opens_and_shares_its_draws(name, kinds):
    result = check_programs(SAVED.with_name("recording_v2.tfparity"), SAVED.parent / "noisy" / name)
    assert [cause.kind for cause in result.causes] == kinds
    assert result.checked["evaluations"] == 1 or kinds


def test_format_1_still_opens():
    assert check_programs(SAVED, line()).verdict == "equivalent"
    assert check_programs(SAVED, line(updates=9), updates=7).verdict == "equivalent"
    assert check_programs(SAVED, line(updates=19)).first_difference == 20
    assert check_programs(SAVED, line(rate=0.02)).causes[0].kind == "learning-rate"


@pytest.mark.parametrize("damage", ["cut", "flipped", "newer", "foreign"])
def test_damage_is_named(damage, tmp_path):
    data, path = bytearray(SAVED.read_bytes()), tmp_path / "run"
    data[len(data) // 4] ^= damage == "flipped"
    path.write_bytes(data[: len(data) // 2] if damage == "cut" else data)
    if damage in ("newer", "foreign"):
        with zipfile.ZipFile(path, "w") as archive:
            name = "recording.json" if damage == "newer" else "other"
            archive.writestr(name, json.dumps({"version": 99}))
    with pytest.raises(InputError, match="Upgrade" if damage == "newer" else "damaged"):
        check_programs(path, line())


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function, tf.function(jit_compile=True)])
def test_a_watched_run_is_bit_identical_to_a_bare_one(wrap):
    def old():
        with tf.Graph().as_default(), v1.Session() as sess:
            x, w = v1.placeholder(tf.float32, [None, 2]), v1.Variable([[0.3], [0.1]])
            train = v1.train.AdamOptimizer(0.01).minimize(mse(tf.tanh(x @ w), Y, w))
            sess.run(v1.global_variables_initializer())
            for _ in range(200):
                sess.run(train, {x: X})
            return sess.run(w).ravel().tolist()

    def new():
        w, optimizer = tf.Variable([[0.3], [0.1]]), keras.optimizers.Adam(0.01, epsilon=1e-8)

        @wrap
        def step(x):
            with tf.GradientTape() as tape:
                loss = mse(tf.tanh(x @ w), Y, w)
            optimizer.apply([tape.gradient(loss, w)], [w])

        for _ in range(200):
            step(tf.constant(X))
        return w.numpy().ravel().tolist()

    watched = check_programs(old, new).coefficients
    assert (watched["legacy"], watched["eager"]) == (old(), new())
