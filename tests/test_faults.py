"""Scripts and surroundings that go wrong. Each must end clearly and leave nothing behind."""

import contextlib
import errno
import hashlib
import os
import signal
import subprocess
import time

import psutil
import pytest
from scripts import COMMAND, as_json, tfparity, write_pair

from compare import InputError, files
from compare.agent.crashes import describe
from compare.agent.remedies import remedy

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture
def env(tmp_path_factory):
    """An environment with a temporary folder of its own, which must end up empty and unused."""
    folder = tmp_path_factory.mktemp("temporary")

    def left_running():
        everyone = psutil.process_iter(["environ", "status"])
        ours = [p for p in everyone if (p.info["environ"] or {}).get("TMPDIR") == str(folder)]
        return [p for p in ours if p.info["status"] != psutil.STATUS_ZOMBIE]

    yield {**os.environ, "TMPDIR": str(folder)}
    assert psutil.wait_procs(left_running(), timeout=5)[1] == []
    assert list(folder.iterdir()) == []


HANGS = "import subprocess, time; subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)']); time.sleep(99)"  # noqa: E501


@pytest.mark.parametrize(
    ("side", "does", "words"),
    [
        ("new", HANGS, "still running after 3 s"),
        ("old", HANGS, "still running after 3 s"),
        ("new", "input('rate? ')", "after 5 updates agreed: EOFError.*asks for input"),
        (
            "old",
            "sys.exit(4)",
            "legacy program failed after 5 updates agreed: it exited with status 4",
        ),
        ("new", "os._exit(4)", "rewrite failed after 5 updates agreed: it exited with status 4"),
        pytest.param("new", "os.kill(os.getpid(), 9)", "killed by SIGKILL", marks=posix),
    ],
)
def test_a_script_that_fails(side, does, words, tmp_path, env):
    pair = write_pair(tmp_path, **{side: {"during": f"if update == 5: {does}"}})
    status, result = as_json("scripts", *pair, "--timeout", 3, env=env)
    assert (status, result["verdict"]) == (2, "error")
    assert all(part in result["summary"] for part in words.split(".*"))


def test_leaving_with_status_0_is_an_ordinary_end(tmp_path, env):
    pair = write_pair(tmp_path, {"after": "sys.exit()"}, {"after": "os._exit(0)"})
    assert as_json("scripts", *pair, env=env)[0] == 0


def test_python_2_is_named(tmp_path, env):
    done = tfparity("scripts", *write_pair(tmp_path, {"after": "print 'done'"}), env=env)
    assert done.returncode == 2
    assert "print 'done'" in done.stdout and "2to3" in done.stdout
    assert "compare" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("keras.optimizers.SGD(lr=0.1)", "learning_rate"),
        ("keras.optimizers.SGD().minimize", "GradientTape"),
        ("tf.compat.v1.contrib", "--legacy-python"),
        ("'%f' % np.ones(1)", "item()"),
    ],
)
def test_remedies_match_todays_messages(code, words):
    with pytest.raises(Exception) as raised:
        exec(
            "import warnings, keras, numpy as np, tensorflow as tf\n"
            f"with warnings.catch_warnings(action='error'): {code}"
        )
    assert words in remedy(str(raised.value), legacy=True)


@pytest.mark.parametrize(
    "code",
    [
        "keras.optimizers.SGD(lr=0.1)",
        "keras.optimizers.legacy.Adam()",
        "tf.reduce_sum(keras.Input([2]))",
        "keras.backend.no_such_function",
        "from keras.layers import LocallyConnected1D",
    ],
)
def test_keras_2_is_suggested_when_keras_3_refuses(code):
    with pytest.raises(Exception) as raised:
        exec(f"import keras, tensorflow as tf\n{code}")
    assert "TF_USE_LEGACY_KERAS=1" in remedy(describe(raised.value).traceback, legacy=False)
    assert remedy("ZeroDivisionError: division by zero", legacy=False) is None


def hear_ctrl_c():
    """A test run that was started in the background ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_asleep(process):
    with contextlib.suppress(psutil.Error):
        return "time.sleep(99)" in " ".join(process.cmdline())


@posix
@pytest.mark.parametrize("command", ["scripts", "check"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_interrupted(command, number, status, tmp_path, env):
    pair = write_pair(tmp_path, new={"during": HANGS})
    words = [command, *map(str, pair if command == "scripts" else [])]
    with subprocess.Popen(
        [*COMMAND, *words],
        env=env,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=hear_ctrl_c,
    ) as running:
        while not any(command == "check" or is_asleep(each) for each in descendants(running)):
            assert running.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        (os.killpg if number == signal.SIGINT else os.kill)(running.pid, number)
        assert running.wait(20) == status
        assert running.stderr.read().strip() in (b"", b"tfparity: interrupted.")


def test_a_closed_pipe_keeps_the_verdict(tmp_path, env):
    command = [*COMMAND, "scripts", *map(str, write_pair(tmp_path, new={"before": "updates = 9"}))]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as running:
        running.stdout.close()
        assert (running.stderr.read(), running.wait()) == (b"", 1)


@posix
def test_a_full_disk(tmp_path, env):
    import resource

    old, _ = write_pair(tmp_path, {"before": "updates = 3000"})
    done = tfparity(
        *("record", old, "-o", tmp_path / "run"),
        env={**env, "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert done.returncode == 2
    assert "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.py", "old.py"]


def test_a_read_only_disk(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr("pathlib.Path.open", refuse)
    with (
        pytest.raises(InputError, match="Cannot write .*Read-only"),
        files.replacing(tmp_path / "a"),
    ):
        pass


@pytest.mark.parametrize("crowded", [False, True], ids=["copied", "linked"])
def test_the_users_files_are_safe_and_do_not_feed_the_next_run(crowded, tmp_path, env):
    work = tmp_path / "work"
    for name in [
        "out/log.txt",
        "out/model.index",
        "out/w.npy",
        "out/m.weights.h5",
        "gone/a",
        "../up/x",
    ]:
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("mine")
    for number in range(400 * crowded):
        (work / "out" / f"{number}.dat").touch()
        (work / "gone" / f"{number}.dat").touch()
    first = 'assert open("out/log.txt").read() == "mine" and not os.path.exists("out/new")'
    writes = """
        import pathlib, shutil
        {}
        open("out/log.txt", "a").write("more")
        np.save("out/w.npy", x)
        os.makedirs("out/new/deep")
        pathlib.Path("../up/x").write_text("theirs")
        pathlib.Path(__file__).with_name("old.py").write_text("theirs")
        shutil.rmtree("gone")
    """
    old = writes.format('tf.train.Saver().save(sess, "out/model")')
    new = writes.format(
        'import h5py; h5py.File("out/m.weights.h5", "w").close(); '
        'tf.train.Checkpoint(w=w).write("out/model"); tf.io.gfile.remove("gone/a")'
    )
    write_pair(
        work, {"before": first, "after": old}, {"before": f"{first}\nrate = 0.02", "after": new}
    )

    def contents():
        found = sorted(tmp_path.rglob("*"))
        return [
            (path, path.is_file() and hashlib.sha1(path.read_bytes()).digest()) for path in found
        ]

    before = contents()
    status, result = as_json("scripts", "old.py", "new.py", cwd=work, env=env)
    assert (status, result["updates"]) == (1, {"legacy": 20, "eager": 20}), result
    assert contents() == before
