"""Finds the compiled program."""

import os
import sys
from pathlib import Path

from .errors import BadInput


def program() -> Path:
    """The one that handed over to Python, or the package's own, or that of the checkout."""
    if named := os.environ.get("OPFIT_PROGRAM"):
        return Path(named)
    package = Path(__file__).resolve().parent
    for folder in (package / "bin", package.parent.parent / os.environ.get("OPFIT_BUILD", "build")):
        path = folder / ("opfit.exe" if sys.platform == "win32" else "opfit")
        if path.is_file():
            return path
    raise BadInput(f"the opfit program is missing from {package}; OPFIT_PROGRAM names one")


def environment() -> dict[str, str]:
    """For the program, so that it finds the runtimes that this Python has."""
    return {"OPFIT_PYTHON": sys.executable, **os.environ}
