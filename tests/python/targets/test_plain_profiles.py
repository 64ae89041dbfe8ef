"""The formats' own profiles, each ONNX opset, and the GPU delegate."""

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit, opfit_json
from support.small_models import node, noise, port

from support import small_models, tflite_models, vendors


def causes(path, target):
    return [layer["op"] for layer in opfit_json("check", path, "--target", target, status=None)["unsupported"]]


def one_tflite_op(path, op, **details):
    graph = tflite_models.Graph()
    graph.output(graph.op(op, [graph.input(np.float32, [1, 4])], np.float32, [1, 4], **details))
    return tflite_models.save(path, graph)


@pytest.mark.parametrize("op", ["FlexErf", "Mystery"])
def test_a_custom_op_does_not_fit_tflite_but_is_copied_without_a_target(op, tmp_path):
    source = one_tflite_op(tmp_path / "custom.tflite", op, custom=b"")
    assert causes(source, "tflite") == [op]
    opfit("convert", source, "-o", tmp_path / "aimed.tflite", "--target", "tflite", status=1)
    assert tflite_models.op_names(convert(source, tmp_path / "copy.tflite")) == [op]


@pytest.mark.parametrize("op", ["Mystery", "Relu"])
def test_a_foreign_domain_does_not_fit_onnx(op, tmp_path):
    nodes = [node(op, "x", "y", domain="acme")]
    assert causes(small_models.save(tmp_path / "m.onnx", nodes, [port("x", [2])], [port("y", [2])]), "onnx") == [op]


def test_a_zero_pad_before_a_max_pool_survives_the_optimiser(tmp_path):
    nodes = [node("Pad", "x pads", "padded"), node("MaxPool", "padded", "y", kernel_shape=[3, 3])]
    ports = [port("x", [1, 1, 4, 4])], [port("y", [1, 1, 4, 4])]
    source = small_models.save(tmp_path / "m.onnx", nodes, *ports, pads=[0, 0, 1, 1] * 2)
    assert causes(source, "onnx") == ["Pad"]
    inputs = [-np.abs(noise(1, 1, 4, 4))]
    result = convert(source, tmp_path / "result.onnx")
    vendors.assert_close(vendors.run(result, inputs, optimize=True), vendors.run(source, inputs))


@pytest.mark.parametrize("opset", range(11, onnx.defs.onnx_opset_version() + 1))
def test_each_opset_passes_the_checker_and_runs(opset, tmp_path):
    nodes = [
        node("Conv", "x w", "conv", pads=[1] * 4),
        node("HardSwish", "conv", "swish"),
        onnx.helper.make_node("Resize", ["swish", "", "scales"], ["large"], mode="linear"),
        node("LayerNormalization", "large gain", "normal"),
        node("Split", "normal", "left right", axis=1),
        node("Mul", "left right", "product"),
        node("ReduceMax", "product", "most", axes=[2]),
        node("Softmax", "most", "y", axis=1),
    ]
    constants = {"w": noise(4, 3, 3, 3), "scales": np.float32([1, 1, 2, 2]), "gain": noise(8)}
    source = small_models.save(
        tmp_path / "m.onnx", nodes, [port("x", [1, 3, 4, 4])], [port("y", [1, 2, 1, 8])], **constants
    )
    result = convert(source, tmp_path / "result.onnx", "--target", f"onnx-opset{opset}")
    onnx.checker.check_model(result, full_check=True)
    assert [entry.version for entry in onnx.load(result).opset_import if not entry.domain] == [opset]
    try:
        model = vendors.load(result, optimize=True)
    except Exception as error:
        if "Unsupported model IR version" not in str(error) and "under development" not in str(error):
            raise
        assert "built-in engine" in opfit("convert", source, "-o", result, "--target", f"onnx-opset{opset}").stdout
        pytest.skip(f"this ONNX Runtime does not load opset {opset}")
    inputs = [noise(1, 3, 4, 4)]
    vendors.assert_close(model(inputs), vendors.run(source, inputs))


def test_the_gpu_leaves_a_layer_to_the_cpu_until_it_is_rewritten(tmp_path):
    source = one_tflite_op(tmp_path / "m.tflite", "SOFTMAX", options=("Softmax", {"beta": 2.0}))
    assert opfit_json("check", source, "--target", "tflite-gpu", status=1)["on_cpu"] == [0]
    result = convert(source, tmp_path / "result.tflite", "--target", "tflite-gpu")
    assert causes(result, "tflite-gpu") == []
    vendors.assert_close(vendors.run(result, [noise(1, 4)]), vendors.run(source, [noise(1, 4)]))


def test_half_weights_are_widened_for_tflite_micro_and_verified_on_it(tmp_path):
    pytest.importorskip("tflite_micro")
    half = convert(small_models.convnet(tmp_path / "m.onnx"), tmp_path / "half.tflite", "--quantize", "fp16")
    assert set(causes(half, "tflite-micro")) == {"DEQUANTIZE"}
    report = opfit("convert", half, "-o", tmp_path / "result.tflite", "--target", "tflite-micro").stdout
    assert "), verified" in report
    assert "on tflite-micro" in report
