"""The reference cases and models give ONNX Runtime's numbers on the engine."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.cli import CORPUS, needs_corpus, opfit

from support import vendors

pytestmark = needs_corpus

CASES = sorted(path.parent for path in CORPUS.glob("cases/*/model.onnx"))
MODELS = sorted(CORPUS.glob("models/onnx/*.onnx"))


def run_on_engine(model, data, folder):
    opfit("run", model, "--data", data, "-o", folder / "out.npz")
    return np.load(folder / "out.npz")


def with_unsigned_weights(path, folder):
    """The same model. With signed weights, ONNX Runtime's sums saturate on processors that lack VNNI."""
    model = onnx.load(path)
    names = {node.input[i] for node in model.graph.node if node.op_type == "QLinearConv" for i in (3, 5)}
    for tensor in model.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).view(np.uint8) ^ 128, tensor.name))
    onnx.save(model, folder / path.name)
    return folder / path.name


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_case(case, tmp_path):
    got = run_on_engine(case / "model.onnx", case / "inputs.npz", tmp_path)
    expected = np.load(case / "expected.npz")
    assert sorted(got) == sorted(expected)
    vendors.assert_close([got[name] for name in expected], list(expected.values()))


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_model(model, tmp_path):
    manifest = json.loads((CORPUS / "models/manifest.json").read_text())
    entry = next(entry for entry in manifest["models"] if entry["file"] == f"onnx/{model.name}")
    random = np.random.default_rng(0)
    inputs = {
        port["name"]: random.uniform(*port["range"], port["shape"]).astype(port["dtype"]) for port in entry["inputs"]
    }
    np.savez(tmp_path / "in.npz", **inputs)

    got = run_on_engine(model, tmp_path / "in.npz", tmp_path)
    # Quantized and 16-bit models round between layers, each runtime in its own way.
    tolerance = 1e-3 if entry["precision"] == "fp32" else 0.05
    expected = vendors.run(with_unsigned_weights(model, tmp_path), inputs.values())
    vendors.assert_close([got[port["name"]] for port in entry["outputs"]], expected, tolerance)
