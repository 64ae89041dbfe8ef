"""Calls the opfit program, for what only it knows about a model."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .errors import EvalError


def _program() -> str:
    package = Path(__file__).resolve().parents[1]
    built = package.parents[1] / os.environ.get("OPFIT_BUILD", "build") / "opfit"
    found = next((str(path) for path in (package / "bin" / "opfit", built) if path.is_file()), None)
    program = os.environ.get("OPFIT_BINARY") or found or shutil.which("opfit")
    if program is None:
        raise EvalError("cannot find the opfit program; put it on PATH, or name it in OPFIT_BINARY")
    return program


def opfit(*arguments: str | Path) -> Any:
    """What the command prints with --json."""
    done = subprocess.run([_program(), *arguments, "--json"], capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise EvalError((done.stderr or done.stdout).strip().removeprefix("error: "))
    return json.loads(done.stdout)
