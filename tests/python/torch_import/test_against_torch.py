"""Compares conversions with PyTorch itself. The scripts in exporting/ make the cases, in PyTorch's environment."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.cli import convert, needs_full_sweep
from support.every_format import EXTENSIONS
from support.frameworks import framework_python

from support import vendors

pytestmark = needs_full_sweep


def exported(script, folder, *arguments):
    command = [framework_python("torch"), Path(__file__).parent / "exporting" / script, folder, *arguments]
    subprocess.run(command, check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    return sorted(folder.iterdir())


def faults_of(cases):
    faults = []
    for case in cases:
        for extension in EXTENSIONS:
            # Python's floats are float64, which TFLite lacks.
            flags = ["--approximate"] if case.name.startswith("free_numbers") and extension == ".tflite" else []
            try:
                runtime = vendors.load(convert(case / "model.pt2", case / f"result{extension}", *flags))
                for inputs in case.glob("inputs_*.npz"):
                    expected = np.load(case / inputs.name.replace("inputs", "expected"))
                    vendors.assert_close(runtime(list(np.load(inputs).values())), list(expected.values()))
            except AssertionError as fault:
                faults.append(f"{case.name} as {extension}: {fault}")
    return "\n".join(faults)


@pytest.mark.parametrize("seed", range(3))
def test_ops_match_in_both_dialects(tmp_path, seed):
    cases = exported("ops.py", tmp_path, str(seed))
    assert len(cases) == 68
    assert not faults_of(cases)


def test_architectures_match(tmp_path):
    cases = exported("architectures.py", tmp_path)
    assert len(cases) == 30
    assert not faults_of(cases)
