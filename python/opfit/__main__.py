"""The `opfit` command: `eval` and `zoo` run here, and all else in the compiled program."""

import importlib
import io
import os
import signal
import subprocess
import sys

from .errors import BadInput, Error
from .program import environment, program

PYTHON_COMMANDS = {"eval": "opfit.accuracy", "zoo": "opfit.zoo.cli"}


def run_program(arguments: list[str]) -> int:
    if sys.platform == "win32":  # which cannot replace a process; this one waits, and leaves Ctrl-C to the program
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call([program(), *arguments], env=environment())
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program(), ["opfit", *arguments], environment())


def run(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in PYTHON_COMMANDS:
        return run_program(arguments)
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # as the program writes; into a file, Python would use a code page
    try:
        command = importlib.import_module(PYTHON_COMMANDS[arguments[0]])
    except ModuleNotFoundError as error:
        raise BadInput(f"`opfit {arguments[0]}` needs the extra opfit[eval]: {error}") from error
    return int(command.main(arguments[1:]))


def main() -> int:
    try:
        return run(sys.argv[1:])
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
