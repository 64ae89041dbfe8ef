"""A device whose MVN takes a negative axis for the one before it."""

import shlex
import sys

import numpy as np
import pytest
from support.cli import needs_corpus, opfit, opfit_json

from support import wav2vec2

pytestmark = needs_corpus

FAULT = """
import sys
sys.modules["openvino_telemetry"] = None
import openvino, openvino.opset13 as ops

real = openvino.Core.compile_model

def compile_model(core, path, *rest):
    model = core.read_model(path)
    for op in model.get_ops():
        if op.get_type_name() == "MVN":
            axes = op.input_value(1).get_node().get_vector()
            op.input(1).replace_source_output(ops.constant(axes - (axes < 0)).output(0))
    return real(core, model, *rest)

openvino.Core.compile_model = compile_model
"""
DATA = ["--data", wav2vec2.JOB / "input.txt"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return wav2vec2.make_ir(tmp_path_factory.mktemp("ir"))


@pytest.fixture
def device(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    return ["--on", "openvino", "--via", f"env PYTHONPATH={tmp_path} OPFIT_PYTHON={sys.executable}"]


def test_compare_names_the_first_one_and_its_advice_mends_the_model(model, device, tmp_path):
    bad = opfit_json("compare", model, *device, "--against", "openvino", *DATA, status=1)["first_bad"]
    first = wav2vec2.layers(model, "MVN")[wav2vec2.mvn_axes(model).index([-1])]
    assert (bad["op"], bad["node"], bad["cause"]) == ("MVN", first.get_friendly_name(), "alone")

    advice = shlex.split(bad["avoid"])
    opfit(*advice[1:], "--no-verify", cwd=tmp_path)
    np.save(tmp_path / "clips.npy", np.stack([clip for clip, _ in wav2vec2.clips()]))
    fixed = advice[advice.index("-o") + 1]
    opfit("run", fixed, *device, "--data", "clips.npy", "-o", "logits.npy", cwd=tmp_path)
    expected = np.stack([logits for _, logits in wav2vec2.clips()])
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), expected, atol=1e-3 * np.abs(expected).max())


def test_reduce_leaves_it_alone(model, device, tmp_path):
    small = tmp_path / "small.xml"
    result = opfit_json("reduce", model, "-o", small, *device, *DATA, "--replace-weights")
    assert [each["op"] for each in result["layers"]] == ["MVN"]
    opfit("compare", small, *device, "--data", f"{small}.inputs.npz", status=1)
