"""The library behind one long-lived process, for tests that convert or run thousands of small models."""

import subprocess
from typing import NamedTuple

from support.cli import BUILD


class Answer(NamedTuple):
    status: int  # as the program's
    words: list  # the results, or the ops of the layers that were refused


class Batch:
    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([BUILD / "tests" / "batch"], text=True, **pipes)
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def __call__(self, *request):
        print(*request, sep="\t", file=self.process.stdin, flush=True)
        status, *words = self.process.stdout.readline().rstrip("\n").split("\t")
        assert status, f"the library crashed on {request}"
        return Answer(int(status), words)
