import os
import subprocess
import sys

import numpy as np
import pytest
from support.cli import BUILD, CORPUS, ENGINE, convert, needs_corpus, opfit, opfit_json
from support.small_models import convnet, node, noise, port, save


def chain(path, *nodes, shape=(4, 8), **constants):
    return save(path, nodes, [port("x", shape)], [port("y", shape)], **constants)


def with_runtime(tmp_path, patch):
    """Flags that put ONNX Runtime under test, with `patch` run on each `model` before it is loaded."""
    (tmp_path / "sitecustomize.py").write_text(
        "import onnx, onnxruntime as ort\nreal = ort.InferenceSession\n"
        f"def load(path, *rest, **more):\n    model = onnx.load(path)\n    {patch}\n"
        "    return real(model.SerializeToString(), *rest, **more)\nort.InferenceSession = load\n"
    )
    return ["--via", f"env PYTHONPATH={tmp_path} OPFIT_PYTHON={sys.executable}"]


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
def test_finds_a_changed_weight_across_formats_and_layouts(tmp_path, suffix):
    faulty = convert(convnet(tmp_path / "b.onnx", seed=1), tmp_path / f"c{suffix}", "--channels-last")
    bad = opfit_json("compare", convnet(tmp_path / "a.onnx"), faulty, *ENGINE, status=1)["first_bad"]
    assert bad["op"].lower().startswith("conv") and bad["cause"] == "alone"
    assert bad["reference_layers"][0]["node"] == "conv_layer"


def test_rounding_that_adds_up_accuses_no_layer(tmp_path):
    def chaotic(name, factor):
        nodes = []
        for i in range(20):
            nodes += [node("Mul", f"{f's{i - 1}' if i else 'x'} k", f"m{i}"), node("Sin", f"m{i}", f"s{i}")]
        return chain(tmp_path / name, *nodes, node("Identity", "s19", "y"), k=factor)

    four = np.float32(4)
    result = opfit_json("compare", chaotic("a.onnx", four), chaotic("b.onnx", np.nextafter(four, 5)), *ENGINE, status=1)
    assert result["first_bad"] is None and "rounding" in result["notes"][0]


def test_finds_a_slight_fault_that_later_layers_magnify(tmp_path):
    def model(name, factor):
        nodes = [node("Mul", "x k", "slight"), node("Sub", "slight x", "rest"), node("Mul", "rest big", "y")]
        return chain(tmp_path / name, *nodes, k=np.float32(factor), big=np.float32(1e3))

    result = opfit_json("compare", model("a.onnx", 1.001), model("b.onnx", 1.00103), *ENGINE, status=1)
    assert result["first_bad"]["node"] == "slight_layer"


def test_traces_nan_back_through_inf(tmp_path):
    nodes = [node("Abs", "x", "a"), node("Div", "a zero", "d"), node("Neg", "d", "n"), node("Add", "d n", "s")]
    model = chain(tmp_path / "m.onnx", *nodes, node("Tanh", "s", "y"), zero=np.float32(0))
    found = opfit_json("compare", model, "--against", "builtin", status=None)["non_finite"]
    assert [(each["value"], each["node"]) for each in found] == [("Inf", "d_layer"), ("NaN", "s_layer")]


def test_lists_the_error_of_every_layer(tmp_path):
    a, b = convnet(tmp_path / "a.onnx"), convnet(tmp_path / "b.onnx", seed=1)
    layers = opfit_json("compare", a, b, *ENGINE, "--layers", status=1)["layers"]
    assert [(each["op"], each["error"] > 0.1, each["alone"] > 1e-5) for each in layers] == [
        ("Conv", True, True),
        ("Relu", True, False),
        ("Conv", True, False),
    ]


def test_names_the_layer_on_which_a_runtime_fails(tmp_path):
    flags = with_runtime(tmp_path, "assert all(n.op_type != 'Relu' for n in model.graph.node), 'no such kernel'")
    bad = opfit_json("compare", convnet(tmp_path / "m.onnx"), *flags, status=1)["first_bad"]
    assert (bad["node"], bad["cause"]) == ("relu_layer", "fails") and "no such kernel" in bad["detail"]


def test_a_conversion_that_fails_verification_is_searched(tmp_path):
    flags = with_runtime(tmp_path, "[setattr(n, 'op_type', 'Abs') for n in model.graph.node if n.op_type == 'Relu']")
    source = convert(convnet(tmp_path / "m.onnx"), tmp_path / "m.tflite")
    result = opfit_json("convert", source, "-o", tmp_path / "out.onnx", *flags, status=1)
    assert result["verification"]["first_bad"]["op"] == "Relu" and not (tmp_path / "out.onnx").exists()


def test_one_layer_can_be_avoided_by_name(tmp_path):
    nodes = [node("Softmax", "x", "a"), node("MatMul", "a w", "b"), node("Softmax", "b", "y")]
    model = chain(tmp_path / "m.onnx", *nodes, w=noise(8, 8))
    opfit("convert", model, "-o", tmp_path / "out.onnx", "--avoid", "a_layer", *ENGINE)
    assert opfit_json("inspect", tmp_path / "out.onnx")["ops"]["Softmax"] == 1


@needs_corpus
def test_finds_the_fusion_that_onnx_runtime_1_26_gets_wrong():
    packages = BUILD / "onnxruntime-1.26"
    if not (packages / "onnxruntime").is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", packages]
        subprocess.run([*pip, "onnxruntime==1.26.*"], check=True)
    case = CORPUS / "cases/zero_pad_then_maxpool"
    flags = ["--on", "onnxruntime", "--against", "onnxruntime"]
    environment = os.environ | {"PYTHONPATH": str(packages)}
    bad = opfit_json("compare", case / "model.onnx", *flags, env=environment, status=1)["first_bad"]
    assert bad["cause"] == "fused" and [each["op"] for each in bad["layers"]] == ["Pad", "MaxPool"]
