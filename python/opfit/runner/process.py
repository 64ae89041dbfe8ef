"""Keeps the server in a worker process, and reports how that ends."""

from __future__ import annotations

import os
import select
import signal
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from .server import Server, receive, send


def _work(folder: str, requests: BinaryIO, replies: BinaryIO) -> None:
    try:
        tempfile.tempdir = os.environ["TMPDIR"] = folder  # for what the runtimes leave lying about
        server = Server(Path(folder).resolve())
        for request in iter(lambda: receive(requests), []):
            send(replies, server.answer(request))
    finally:
        os._exit(0)  # some runtimes take long to shut down


def _watch(worker: int, requests: BinaryIO) -> str | None:
    """Says how the worker ended by itself, or ends it, hung or not, once the caller is gone."""
    stops: list[int] = []
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: stops.append(number))
    link = select.poll()
    link.register(requests, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    while not stops and not link.poll(50):
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            describe = getattr(signal, "strsignal", lambda number: signal.Signals(number).name)  # new in Python 3.8
            return f"crashed ({describe(os.WTERMSIG(status))})"
        if ended:
            return f"ended with status {os.WEXITSTATUS(status)}"
    os.kill(worker, signal.SIGKILL)
    os.waitpid(worker, 0)
    return None


def serve() -> None:
    """The runtimes get a process of their own, so that this one is left to report a crash and to clean up.

    Windows cannot fork. There this process is the worker. Its caller sees how it ends, and removes the folder that it
    gave as an argument.
    """
    # Runtimes print, so the messages go over private copies of the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory(prefix="opfit-", dir=sys.argv[1] if sys.argv[1:] else None) as folder:
        worker = 0 if sys.platform == "win32" else os.fork()
        if worker == 0:
            _work(folder, requests, replies)
        ending = _watch(worker, requests)
    if ending:
        send(replies, [b"ended", ending.encode()])
