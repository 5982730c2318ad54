"""The interpreter that runs one side's script, and the line to each execution in it."""

import contextlib
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from multiprocessing import reduction
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from ..trace.codec import read_message, write_message
from ..trace.events import weight
from .source_files import worker_command

CAN_FORK = sys.platform == "linux"  # macOS's system libraries do not survive a fork
_BYTES_AHEAD, _BYTES_BEHIND = 32_000_000, 1_000_000  # that wait to be taken from it, and by it
_POLL_SECONDS = 0.05


def find_python(python: str | None) -> str:
    found = shutil.which(python) if python else sys.executable
    if not found:
        raise InputError(f"{python} is not a Python interpreter that can be run.")
    return os.path.abspath(found)


class _Pipe(queue.Queue[Any]):
    """A queue that is full at so many bytes."""

    def _init(self, maxsize: int) -> None:
        super()._init(maxsize)
        self._bytes = 0

    def _qsize(self) -> int:
        return self._bytes

    def _put(self, item: Any) -> None:
        super()._put(item)
        self._bytes += weight(item)

    def _get(self) -> Any:
        item = super()._get()
        self._bytes -= weight(item)
        return item


class Line:
    """Messages to and from one execution. Threads carry them, so both sides run at once."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes], timeout: float | None) -> None:
        self._timeout = timeout
        self._waited = 0.0  # for it, counted from the script's first line
        self._inbox, self._outbox = _Pipe(_BYTES_AHEAD), _Pipe(_BYTES_BEHIND)
        self._open = True
        self._began = threading.Event()
        threading.Thread(target=self._read, args=[reader], daemon=True).start()
        threading.Thread(target=self._write, args=[writer], daemon=True).start()

    @property
    def began(self) -> bool:
        return self._began.is_set()

    @property
    def has_message(self) -> bool:
        return not self._inbox.empty()

    def send(self, message: object) -> bool:
        """False if the execution is not ready for it yet."""
        with self._waiting(), contextlib.suppress(queue.Full):
            self._outbox.put(message, timeout=_POLL_SECONDS)
            return True
        return False

    def receive(self, meanwhile: object = None) -> Any:
        """Waits for a message. With `meanwhile`, returns that if none comes soon."""
        message = None
        while message is None:
            message = meanwhile
            with self._waiting(), contextlib.suppress(queue.Empty):
                message = self._inbox.get(timeout=_POLL_SECONDS)
        if isinstance(message, EOFError):
            raise message
        return message

    def close(self) -> None:
        self._open = False
        for box in (self._inbox, self._outbox):
            with contextlib.suppress(queue.Empty):
                while True:
                    box.get_nowait()
        self._outbox.put(None)

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        since = time.monotonic()
        yield
        self._waited += (time.monotonic() - since) * self.began
        if self._timeout is not None and self._waited > self._timeout:
            raise TimeoutError(f"it was still running after {self._timeout:g} s (--timeout)")

    def _read(self, reader: IO[bytes]) -> None:
        with reader, contextlib.suppress(EOFError, OSError, ValueError):
            try:
                read_message(reader)
                self._began.set()
                while self._open:
                    self._inbox.put(read_message(reader))
            finally:  # or `receive` would wait for ever
                self._inbox.put(EOFError())

    def _write(self, writer: IO[bytes]) -> None:
        with contextlib.suppress(OSError), writer:  # if it died, `receive` will say so
            for message in iter(self._outbox.get, None):
                write_message(writer, message)


class Interpreter:
    """Starts loading TensorFlow at once. Runs one execution at a time."""

    def __init__(
        self, python: str | None, side: str, script: Path, show_output: bool, *imports: str
    ) -> None:
        """It also loads `imports`, and the slow libraries that `script` seems to need."""
        mode = "serve" if CAN_FORK else "once"
        self._command = [*worker_command(find_python(python), mode, side, script), *imports]
        self._show_output = show_output
        self._process: subprocess.Popen[bytes] | None = None
        self._line: Line | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._start()

    @contextlib.contextmanager
    def execute(self, order: dict[str, Any], timeout: float | None) -> Iterator[Line]:
        process = self._process or self._start()
        if CAN_FORK:
            ours, theirs = socket.socketpair()
            with ours, theirs:
                with contextlib.suppress(OSError):
                    reduction.sendfds(self._control, [theirs.fileno()])
                line = Line(ours.makefile("rb"), ours.makefile("wb"), timeout)
        else:
            assert process.stdout and process.stdin
            line = Line(process.stdout, process.stdin, timeout)
        self._line = line
        try:
            line.send(order)
            yield line
        finally:
            self._end_execution()

    def explain_death(self) -> str:
        """Why the execution ended without finishing its trace."""
        status = self._end_execution(died=True)
        if status is None:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
            return f"{self._command[0]} could not load TensorFlow. {' '.join(said)}"
        if status < 0:
            hint = ", perhaps for lack of memory" if -status == 9 else ""
            return f"it was killed by {signal.Signals(-status).name}{hint}"
        return f"its process ended with status {status}"

    def close(self) -> None:
        self._stop()
        self._errors.close()

    def _stop(self) -> None:
        if self._process:
            if sys.platform != "win32":  # along with whatever the script started
                with contextlib.suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._process = None
            if CAN_FORK:
                self._control.close()

    def _start(self) -> subprocess.Popen[bytes]:
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "MPLBACKEND": "agg"}
        env["PYTHONHASHSEED"] = "0"  # or each side would order its sets in its own way
        env.pop("TF2_BEHAVIOR", None)  # importing TensorFlow 2 sets it, and 1.15 would turn eager
        env["TFPARITY_OUTPUT"] = "show" if self._show_output else "hide"
        stdin: Any = subprocess.PIPE
        if CAN_FORK:
            self._control, stdin = socket.socketpair()
        try:
            self._process = subprocess.Popen(
                self._command,
                stdin=stdin,
                stdout=subprocess.DEVNULL if CAN_FORK else subprocess.PIPE,
                stderr=None if self._show_output else self._errors,
                env=env,
                start_new_session=True,  # Ctrl-C is ours to handle
            )
        except OSError as error:
            raise InputError(f"{self._command[0]} cannot be run: {error.strerror}.") from None
        finally:
            if CAN_FORK:
                stdin.close()
        return self._process

    def _end_execution(self, died: bool = False) -> int | None:
        """Ends it, and whatever it started. Returns its exit status, if it ever began."""
        process, line, status = self._process, self._line, None
        self._line = None
        if not (process and line):
            return None
        if CAN_FORK and line.began:
            with contextlib.suppress(OSError):
                self._control.sendall(b".")
                status = int.from_bytes(self._control.recv(4), "little", signed=True)
        else:
            if died:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            self._stop()
            status = process.returncode if line.began else None
        line.close()
        return status
