"""The process that runs a user's script. Started by path: `python worker.py MODE ...`.

serve SIDE SCRIPT IMPORTS   waits for orders on a socket and forks for each: TensorFlow loads once
once SIDE SCRIPT IMPORTS    takes one order on standard input, where forking is not safe
run SIDE SCRIPT ARGS        runs a TF1 script unwatched
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import importlib.util
import os
import signal
import socket
import sys
from multiprocessing import reduction
from typing import IO, Any

PACKAGE = "_tfparity"


def ours(module: str) -> Any:
    """Imports a module of `compare`, under a name that no file of the user's has."""
    if PACKAGE not in sys.modules:
        agent = os.path.dirname(os.path.abspath(__file__))
        init = os.path.join(os.path.dirname(agent), "__init__.py")
        spec: Any = importlib.util.spec_from_file_location(PACKAGE, init)
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{module}")


def obey(reader: IO[bytes], writer: IO[bytes]) -> None:
    """Runs the script once, under the observer that the job names."""
    codec = ours("trace.codec")
    order = codec.read_message(reader)
    job = order["job"]
    if job.ring:  # now, since the sandbox hides it
        job = dataclasses.replace(job, ring=str(os.open(job.ring, os.O_RDWR)))

    def send(message: object) -> None:
        try:
            codec.write_message(writer, message)
        except OSError:  # the check is over
            end_now(0)

    def receive() -> object:
        try:
            return codec.read_message(reader)
        except (EOFError, OSError):
            end_now(0)

    end_now = os._exit
    send("began")
    seen_as = ours("agent.sandbox").enter(order)
    with ours("agent.patches").Patches() as patches:
        ours("agent.plots").never_wait(patches)
        where = order["script"], seen_as, order["args"], order["cells"]
        legacy = [iter(receive, None)] if job.follows else []
        run, shared_set = ours("agent.source").run_source, ours("agent.sets").SharedSet
        ours(job.observer).watch(lambda: run(*where, set=shared_set), job, send, *legacy)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    end_now(0)


def serve(control: socket.socket) -> None:
    """Each order comes with a socket. One more byte ends that run, and so does the check's end."""
    while True:
        try:
            (channel,) = reduction.recvfds(control, 1)
        except (EOFError, OSError):
            return
        child = os.fork()
        if not child:
            control.close()
            os.setsid()
            os.set_inheritable(channel, False)
            os.register_at_fork(after_in_child=lambda fd=channel: _blank(fd))  # type: ignore[misc]
            obey(os.fdopen(channel, "rb"), os.fdopen(channel, "wb", closefd=False))
        os.close(channel)
        with contextlib.suppress(OSError):
            control.recv(1)
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        with contextlib.suppress(OSError):
            control.sendall(code.to_bytes(4, "little", signed=True))


def _blank(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, descriptor, inheritable=descriptor < 3)
    os.close(null)


def main(mode: str, side: str, script: str, *args: str) -> None:
    del sys.path[0]  # this folder's modules must not stand in for the user's
    if mode == "run":
        return ours("agent.unwatched").run(script, list(args))
    inward, outward = os.dup(0), os.dup(1)
    _blank(0)
    os.dup2(2, 1)
    ours("agent.loading").prepare(side == "legacy", imports=args)
    ours("agent.watch")
    ours("agent.memory").reuse_large_blocks()
    if os.environ.pop("TFPARITY_OUTPUT") == "hide":  # only now, so that a failed load is heard
        _blank(1)
        _blank(2)
    sys.dont_write_bytecode = True
    if mode == "once":
        return obey(os.fdopen(inward, "rb"), os.fdopen(outward, "wb"))
    serve(socket.socket(fileno=inward))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
