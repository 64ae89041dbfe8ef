"""Finds a Python that has a training framework. Those are too large for the tests' own environment."""

import fcntl
import functools
import os
import subprocess
import sys
from pathlib import Path

from .cli import BUILD, ROOT


@functools.cache
def framework_python(framework: str) -> Path:
    """`framework` is "tensorflow", which includes Keras 2 and 3, or "torch".

    OPFIT_TENSORFLOW_PYTHON or OPFIT_TORCH_PYTHON names the interpreter. Otherwise the first call makes an environment
    in the build folder, from scripts/packages/python-FRAMEWORK.txt.
    """
    if chosen := os.environ.get(f"OPFIT_{framework.upper()}_PYTHON"):
        return Path(chosen)
    packages = ROOT / "scripts/packages" / f"python-{framework}.txt"
    folder = BUILD / f"{framework}-environment"
    python, installed = folder / "bin/python", folder / "installed.txt"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not installed.exists() or installed.read_text() != packages.read_text():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", "--requirement", packages], check=True)
            installed.write_text(packages.read_text())
    return python
