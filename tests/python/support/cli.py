"""Calls the built program, and finds the reference models."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("OPFIT_BUILD", "build")
CORPUS = (ROOT / os.environ.get("OPFIT_CORPUS", "../shared")).resolve()
FULL_SWEEP = bool(os.environ.get("OPFIT_FULL_SWEEP"))
ENGINE = ["--on", "builtin", "--against", "builtin"]  # both sides of a comparison

needs_corpus = pytest.mark.skipif(not (CORPUS / "models").is_dir(), reason="no reference models at OPFIT_CORPUS")
needs_full_sweep = pytest.mark.skipif(not FULL_SWEEP, reason="takes minutes; ./test --full runs it")


def opfit(*arguments, status=0, **options):
    """Runs opfit and asserts its exit status, unless that is None."""
    command = [str(BUILD / "opfit"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **{"timeout": 600} | options)
    assert status is None or done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def opfit_json(*arguments, status=0, **options):
    return json.loads(opfit(*arguments, "--json", status=status, **options).stdout)


def convert(source, target, *flags):
    """Converts without opfit's own verification, so that the test's runtime is the only judge."""
    opfit("convert", source, "-o", target, "--no-verify", *flags)
    return Path(target)
