"""Every route from a script to a file, under each way of confining it. HOME is a test folder."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from compare.agent import sandbox
from compare.agent.patches import Patches
from compare.agent.sandbox import landlock, overlay
from compare.run.scratch import scratch

NOBODY = 65534
IS_ROOT = os.name == "posix" and os.geteuid() == 0

# Runs each route in turn, and prints the error of each that fails.
DRIVER = """
import bz2, ctypes, json, multiprocessing.popen_fork, multiprocessing.synchronize, os, shutil
import sqlite3, subprocess, sys, tarfile, tempfile, time
from pathlib import Path
from compare.agent import sandbox
from compare.agent.sandbox import landlock, libc, overlay

way, order, routes, before = json.loads(sys.argv[1])
exec(before)
if way == "unprivileged" and os.geteuid() == 0:
    os.setgroups([]); os.setgid(65534); os.setuid(65534)
    libc.call("prctl", 4, 1, 0, 0, 0)  # dumpable, as a process that the user started is
if way in ("landlock", "neither"):
    overlay.is_available = lambda: False
if way == "neither":
    landlock.version = lambda: 0
real_home = os.environ["HOME"]
began = time.monotonic()
__file__ = sandbox.enter(order)
errors = {"seconds": time.monotonic() - began}
for name, code in routes.items():
    try:
        exec(code)
    except Exception as error:
        errors[name] = repr(error) + str(error)
print(json.dumps(errors))
"""
PRELUDE = """
def read(path): return Path(path).read_text()
def write(path): Path(path).write_text("new"); assert read(path) == "new"
"""
# `big` has too many files for a mirror to copy.
RELATIVE = {
    "append": "with open('big/0', 'a') as f: f.write('!')\nassert read('big/0') == 'mine!'",
    "dot dot": "write('big2/../x'); assert read('x') == 'new'",
    "chdir": "os.chdir('big3'); write('0'); os.chdir('..'); assert read('big3/0') == 'new'",
    "tarfile": "tarfile.open('big/1', 'w').close(); assert tarfile.is_tarfile('big/1')",
    "bz2": "bz2.open('big/2', 'w').close(); assert bz2.open('big/2').read() == b''",
    "truncate": "os.truncate('big/3', 1); assert read('big/3') == 'm'",
    "chmod": "os.chmod('big/4', 0o600); assert os.stat('big/4').st_mode & 0o777 == 0o600",
    "remove": "os.remove('big/5'); assert not os.path.exists('big/5')",
    "sqlite": "os.truncate('big/6', 0); sqlite3.connect('big/6').execute('create table t(a)')",
    "rename": "os.rename('small', 'moved'); assert read('moved/0') == 'mine'",
    "clear": "shutil.rmtree('big4'); os.mkdir('big4'); assert os.listdir('big4') == []",
    "parent": "write('../w.npy')",
    "link": "write('shortcut/0')",
}
OF_A_SCRIPT = {
    "home": "write(os.path.expanduser('~/w.npy'))",
    "clear home": "p = Path.home() / 'models/run1'; shutil.rmtree(p); assert not p.exists()",
    "__file__": "write(Path(__file__).resolve().with_name('data.csv'))",
    "beside": "assert read('beside.csv') == read('../near.csv') == 'mine'; write('beside.csv')",
    "clear beside": "shutil.rmtree('logs'); os.mkdir('logs')",
    "child": "subprocess.run('echo new > y', shell=True); assert read('y') == 'new\\n'",
    "null": "open(os.devnull, 'w').write('x')",
    "temporary": "fd, name = tempfile.mkstemp(); write(name); os.replace(name, 'kept')",
    "locks": "multiprocessing.Lock().acquire()",
}
ABSOLUTE = {
    "absolute": "write(real_home + '/models/best')",
    "absolute delete": "os.remove(real_home + '/models/worst')",
    "resolve": "write(Path('big5/0').resolve())",
}
NATIVE = {
    "child, absolute": """
done = subprocess.run(['sh', '-c', f'echo new > "{real_home}/models/last"'], capture_output=True)
assert read(real_home + '/models/last') == 'new\\n', done.stderr""",
    "native": "path = real_home + '/models/first'\n"
    "assert ctypes.CDLL(None).truncate(path.encode(), 0) == 0 and read(path) == '', path",
}
needs_overlay = pytest.mark.skipif(not overlay.is_available(), reason="no overlay mounts here")
WAYS = [
    pytest.param("overlay", marks=needs_overlay),
    pytest.param("unprivileged", marks=needs_overlay),
    pytest.param(
        "landlock", marks=pytest.mark.skipif(landlock.version() < 3, reason="no Landlock")
    ),
    pytest.param("neither", marks=pytest.mark.skipif(os.name != "posix", reason="uses sh")),
]


@pytest.fixture
def home():
    """Not under tmp_path, which another user cannot reach."""
    with tempfile.TemporaryDirectory(prefix="home, of: a user") as name:
        home = Path(name).resolve()
        names = "w.npy models/run1/a code/near.csv code/old/logs/a work/x work/y work/small/0"
        names += " models/best models/worst models/last models/first models/linked/0"
        names += " code/old/old.py code/old/data.csv code/old/beside.csv"
        big = [f"work/big{kind}/{n}" for kind in ["", 2, 3, 4, 5] for n in range(201)]
        for each in names.split() + big:
            (home / each).parent.mkdir(parents=True, exist_ok=True)
            (home / each).write_text("mine")
        (home / "work/shortcut").symlink_to(home / "models/linked")
        yield home


def snapshot(folder):
    return {
        path: (path.lstat().st_mode, snapshot(path) if path.is_dir() else path.read_bytes())
        for path in folder.iterdir()
        if path.name != "many"
    }


def confine(way, home, routes, before=""):
    """The errors of the routes that failed. Asserts that nothing in `home` changed."""
    with scratch() as folder:
        if way == "unprivileged" and IS_ROOT:
            for path in [folder, home, *home.rglob("*")]:
                os.lchown(path, NOBODY, NOBODY)
        order = {"script": home / "code/old/old.py", "folder": home / "work", "scratch": folder}
        job = json.dumps([way, order, routes, PRELUDE + textwrap.dedent(before)], default=str)
        was = snapshot(home)
        done = subprocess.run(
            [sys.executable, "-c", DRIVER, job],
            env={**os.environ, "HOME": str(home)},
            cwd=home,
            capture_output=True,
        )
    assert done.returncode == 0, done.stderr.decode()
    assert snapshot(home) == was and not folder.exists()
    errors = json.loads(done.stdout)
    assert errors.pop("seconds") < 1
    return errors


@pytest.mark.parametrize("way", WAYS)
def test_a_write_is_redirected_or_fails_and_names_its_path(way, home):
    hard = ABSOLUTE if way == "neither" else ABSOLUTE | NATIVE
    errors = confine(way, home, hard | RELATIVE | OF_A_SCRIPT)
    assert set(errors) == (set(hard) if way in ("landlock", "neither") else set()), errors
    assert all(str(home) in error for error in errors.values())


@needs_overlay
@pytest.mark.parametrize("way", ["overlay", "unprivileged"])
def test_paths_and_owners_are_the_real_ones(way, home):
    route = f"""
assert (os.getcwd(), __file__) == {str(home / "work"), str(home / "code/old/old.py")}
assert os.stat('x').st_uid == os.getuid()
os.chmod('x', 0o400)
assert os.access('x', os.W_OK, effective_ids=True) == (os.getuid() == 0)"""
    assert confine(way, home, {"paths": route}) == {}


@needs_overlay
@pytest.mark.skipif(not IS_ROOT, reason="mounts a folder")
@pytest.mark.parametrize("way", ["overlay", "unprivileged"])
def test_a_mount_inside_the_working_directory(way, home):
    mount = """
        overlay._unshare()
        libc.call("mount", "models", "work/small", None, 0x1000, None)
    """
    routes = {
        "inside": "assert read('small/best') == 'mine'; write('small/best'); write('small/more')",
        "next to it": "write('x'); write('more'); write('big/0'); os.remove('y')",
    }
    assert confine(way, home, routes, mount) == {}


def test_100_000_files_beside_the_script_add_under_a_second(home):
    many = home / "code/old/many"
    many.mkdir()
    for number in range(100_000):  # links are quicker to make than files
        os.link(home / f"work/big/{number % 200}", f"{many}/{number}")
    for way in ("overlay", "landlock"):
        assert confine(way, home, {"write": "read('many/99999'); write('x')"}) == {}


def test_a_function_in_the_callers_process_keeps_its_relative_writes(home, monkeypatch):
    import tensorflow as tf

    monkeypatch.chdir(home / "work")
    monkeypatch.setenv("HOME", str(home))
    was, names = snapshot(home), {"tf": tf}
    exec(f"import bz2, os, shutil, sqlite3, tarfile\nfrom pathlib import Path{PRELUDE}", names)
    with Patches() as patches:
        sandbox.enter_for_now(patches, patches.enter_context(scratch()))
        for code in RELATIVE.values():
            exec(code, names)
        tf.compat.v1.write_file("big5/0", "new")
        list(tf.data.Dataset.range(3).cache("big5/cache"))
        tf.train.Checkpoint(w=tf.Variable(1.0)).save("big5/model")
        tf.io.gfile.remove("big5/1")
        assert Path("big5/0").read_text() == "new" and Path("big5/cache.index").exists()
    assert snapshot(home) == was and Path.cwd() == home / "work"
