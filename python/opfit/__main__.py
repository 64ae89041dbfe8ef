"""The `opfit` command: `eval` and `zoo` run here, and all else in the compiled program."""

import importlib
import os
import signal
import sys

from .errors import BadInput, Error
from .program import environment, program

PYTHON_COMMANDS = {"eval": "opfit.accuracy", "zoo": "opfit.zoo.cli"}


def run(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in PYTHON_COMMANDS:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(program(), ["opfit", *arguments], environment())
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
