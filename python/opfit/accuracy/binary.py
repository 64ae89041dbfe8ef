"""Calls the opfit program, for what only it knows about a model."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

from ..program import program
from .errors import EvalError


def opfit(*arguments: str | Path) -> Any:
    """What the command prints with --json."""
    done = subprocess.run([program(), *arguments, "--json"], capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise EvalError((done.stderr or done.stdout).strip().removeprefix("error: "))
    return json.loads(done.stdout)
