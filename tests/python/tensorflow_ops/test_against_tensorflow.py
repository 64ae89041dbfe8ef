"""Each of TensorFlow's ordinary ops gives TensorFlow's answers, on the built-in engine and in every format."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.cli import convert, needs_full_sweep, opfit
from support.frameworks import framework_python
from tensorflow_ops.cases import CASES, SEEDS

from support import vendors

pytestmark = needs_full_sweep


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    folder = tmp_path_factory.mktemp("references")
    command = [framework_python("tensorflow"), "-m", "tensorflow_ops.make_references", folder]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    return folder


def arrays(path):
    return list(np.load(path).values())


@pytest.mark.parametrize("name", CASES)
def test_the_engine_matches(references, name, tmp_path):
    for seed in SEEDS:
        case = references / name / str(seed)
        opfit("run", case / "model.pb", "--data", case / "inputs.npz", "-o", tmp_path / "got.npz")
        vendors.assert_close(arrays(tmp_path / "got.npz"), arrays(case / "expected.npz"))


@pytest.mark.parametrize("extension", [".onnx", ".tflite", ".xml"])
@pytest.mark.parametrize("name", CASES)
def test_the_converted_file_matches(references, name, extension, tmp_path):
    for seed in SEEDS:
        case = references / name / str(seed)
        result = convert(case / "model.pb", tmp_path / f"result{extension}")
        vendors.assert_close(vendors.run(result, arrays(case / "inputs.npz")), arrays(case / "expected.npz"))
