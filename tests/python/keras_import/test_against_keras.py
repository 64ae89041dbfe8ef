"""Seeded models that Keras 2 and 3 save and run, converted and run on the vendors' runtimes."""

import os
import subprocess

import numpy as np
import pytest
from support.cli import ROOT, convert, needs_full_sweep
from support.every_format import EXTENSIONS
from support.frameworks import framework_python
from support.keras_cases import APPLICATIONS, CASES, ONLY_ARCHIVED

from support import vendors

pytestmark = needs_full_sweep


def save_with_keras(folder, names):
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0", "KERAS_BACKEND": "tensorflow"}
    command = [framework_python("tensorflow"), "-m", "support.save_keras_cases", folder, *names]
    subprocess.run(command, check=True, env=environment, cwd=ROOT / "tests/python")
    return folder


@pytest.fixture(scope="module")
def cases(folder):
    return save_with_keras(folder, CASES)


@pytest.fixture(scope="module")
def applications(folder):
    return save_with_keras(folder, APPLICATIONS)


def check(source, result):
    arrays = np.load(source.with_suffix(".npz"))
    inputs, outputs = ([arrays[key] for key in arrays if key.startswith(role)] for role in ("input", "output"))
    vendors.assert_close(vendors.run(convert(source, result), inputs), outputs)


@pytest.mark.parametrize(("container", "extension"), [(".h5", ".onnx"), *((".keras", each) for each in EXTENSIONS)])
@pytest.mark.parametrize("name", CASES)
def test_layers_match_keras(cases, tmp_path, name, container, extension):
    if container == ".h5" and name in ONLY_ARCHIVED:
        pytest.skip("Keras cannot save it as .h5")
    check(cases / (name + container), tmp_path / f"result{extension}")


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("name", APPLICATIONS)
def test_applications_match_keras(applications, tmp_path, name, extension):
    check(applications / f"{name}.keras", tmp_path / f"result{extension}")
