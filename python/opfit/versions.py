"""Says which packages this Python has, without importing them. The opfit binary has this file built in.

Each argument is a module and the packages that may hold it, with commas between them. For each that is there, and for
"python", a line gives the word "found", the module and its version.
"""

from __future__ import annotations

import platform
import sys
from contextlib import suppress
from importlib import metadata, util


def version_of(module: str, *packages: str) -> str | None:
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    spec = util.find_spec(module.partition(".")[0])
    return "unknown" if spec and spec.origin else None  # without an origin, it is any folder of that name


if __name__ == "__main__":
    print("found python", platform.python_version())
    for names in (argument.split(",") for argument in sys.argv[1:]):
        if version := version_of(*names):
            print("found", names[0], version)
