"""Conditions, loops, lists and variables, as TensorFlow 1 and 2 write them, against what TensorFlow computes."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.cli import convert, needs_full_sweep
from support.every_format import EXTENSIONS
from support.frameworks import framework_python

from support import vendors

pytestmark = needs_full_sweep

EVERYWHERE = [
    "condition",
    "nested_conditions",
    "assertion",
    "counted_loop",
    "loop_that_never_runs",
    "loop_until_large",
    "growing_tensor",
    "condition_in_loop",
    "loop_in_condition",
    "nested_loops",
    "mapped_once",
    "backward_scan",
    "array_read_back",
    "growing_array",
    "partly_written_array",
    "ragged_array",
    "scattered_array",
    "padded_detections",
]
NAMES = [
    *(f"{version}_{name}" for version in ("v1", "v2") for name in EVERYWHERE),
    *(f"{form}_{name}" for form in ("v2", "frozen", "lowered") for name in ("lstm", "masked")),
    *("v1_dropout_that_keeps_all", "v1_reference_variables", "v1_resource_variables"),
    *("v1_sequences_with_lengths", "text_condition_in_loop", "text_variables", "text_functions"),
    *("v2_case", "v2_several_outputs", "v2_state"),
]


@pytest.fixture(scope="module")
def models(folder):
    subprocess.run([framework_python("tensorflow"), Path(__file__).with_name("make_structures.py"), folder], check=True)
    return folder


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("name", NAMES)
def test_the_result_agrees_with_tensorflow(models, tmp_path, name, extension):
    case = models / name
    source = case / "model.pb" if (case / "model.pb").exists() else case / "saved_model"
    flags = ["--stop-at", (case / "outputs.txt").read_text()] if (case / "outputs.txt").exists() else []
    runtime = vendors.load(convert(source, tmp_path / f"result{extension}", *flags))
    calls = np.load(case / "calls.npz")
    state = [np.zeros(4, np.float32), np.zeros((), np.int32)] if name == "v2_state" else []
    for call in range(sum(key.startswith("input") for key in calls)):
        expected = [calls[key] for key in calls if key.startswith(f"output_{call}_")]
        got = runtime([calls[f"input_{call}"], *state])
        vendors.assert_close(got[: len(expected)], expected)
        state = got[len(expected) :]
