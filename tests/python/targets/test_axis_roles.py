"""A profile finds height, width and depth, and a window's settings, alike in every format."""

import re

import pytest
from support.cli import convert, opfit, opfit_json
from support.small_models import node, noise, port, save

FORMATS = {"onnx": "onnx", "tflite": "tflite", "openvino": "xml"}
SIZES = "{batch: -1, height: -1, width: -1, depth: -1, area: -1}"
WINDOW = "kernel_h: -1, kernel_w: -1, stride_h: -1, stride_w: -1, dilation_h: -1, dilation_w: -1"


def model(folder, format_name, op, shape, result, weights=None, **attributes):
    constants = {} if weights is None else {"w": noise(*weights)}
    layer = node(op, " ".join(["x", *constants]), "y", **attributes)
    source = save(folder / "source.onnx", [layer], [port("x", shape)], [port("y", result)], **constants)
    return source if format_name == "onnx" else convert(source, folder / f"model.{FORMATS[format_name]}")


def found(path, format_name, op, limits, head="version: 2"):
    """The values that `check` reports for limits that nothing meets."""
    target = path.with_name("npu.yaml")
    target.write_text(f"{head}\nformat: {format_name}\nfallback: cpu\nother_ops: allowed\nops: {{{op}: {{{limits}}}}}")
    [layer] = opfit_json("check", path, "--target", target, status=None)["unsupported"]
    return {key: float(value) for key, value in re.findall(r"(\w+) is ([\d.]+);", layer["reason"])}


def sizes(batch, depth, height, width):
    return {"batch": batch, "depth": depth, "height": height, "width": width, "area": height * width}


@pytest.mark.parametrize(("format_name", "op"), [("onnx", "Conv"), ("tflite", "CONV_2D"), ("openvino", "Convolution")])
def test_a_convolution(tmp_path, format_name, op):
    path = model(tmp_path, format_name, "Conv", [2, 3, 11, 13], [2, 7, 4, 9], [7, 3, 4, 5], strides=[2, 1])
    assert found(path, format_name, op, f"input: {SIZES}") == sizes(2, 3, 11, 13)
    assert found(path, format_name, op, f"output: {SIZES}") == sizes(2, 7, 4, 9)
    assert found(path, format_name, op, f"filter: {SIZES}") == sizes(7, 3, 4, 5)
    settings = found(path, format_name, op, f"{WINDOW}, window_area: -1, fan_in: -1")
    assert list(settings.values()) == [4, 5, 2, 1, 1, 1, 20, 60]


@pytest.mark.parametrize(("format_name", "op"), [("onnx", "Conv"), ("tflite", "CONV_2D"), ("openvino", "Convolution")])
def test_dilation_and_padding(tmp_path, format_name, op):
    settings = {"dilations": [2, 3], "pads": [2, 3, 2, 3]}
    path = model(tmp_path, format_name, "Conv", [1, 3, 11, 13], [1, 4, 11, 13], [4, 3, 3, 3], **settings)
    limits = "when: {padded: true}, dilation_h: -1, dilation_w: -1"
    assert found(path, format_name, op, limits) == {"dilation_h": 2, "dilation_w": 3}


@pytest.mark.parametrize(
    ("format_name", "op"),
    [("onnx", "ConvTranspose"), ("tflite", "TRANSPOSE_CONV"), ("openvino", "ConvolutionBackpropData")],
)
def test_a_transposed_filter_has_its_output_channels_as_batch(tmp_path, format_name, op):
    path = model(tmp_path, format_name, "ConvTranspose", [1, 3, 4, 4], [1, 7, 5, 8], [3, 7, 2, 5])
    assert found(path, format_name, op, f"filter: {SIZES}, fan_in: -1") == {**sizes(7, 3, 2, 5), "fan_in": 30}


@pytest.mark.parametrize(("format_name", "op"), [("onnx", "Conv"), ("openvino", "GroupConvolution")])
def test_a_grouped_filter(tmp_path, format_name, op):
    path = model(tmp_path, format_name, "Conv", [1, 6, 4, 5], [1, 8, 1, 1], [8, 3, 4, 5], group=2)
    assert found(path, format_name, op, f"filter: {SIZES}, fan_in: -1") == {**sizes(8, 3, 4, 5), "fan_in": 60}


@pytest.mark.parametrize(
    ("format_name", "op"), [("onnx", "MaxPool"), ("tflite", "MAX_POOL_2D"), ("openvino", "MaxPool")]
)
def test_a_pool(tmp_path, format_name, op):
    path = model(tmp_path, format_name, "MaxPool", [1, 3, 11, 13], [1, 3, 3, 3], kernel_shape=[2, 3], strides=[4, 5])
    assert list(found(path, format_name, op, WINDOW).values()) == [2, 3, 4, 5, 1, 1]


@pytest.mark.parametrize(
    ("op", "shape", "weights", "result", "key", "expected"),
    [
        ("Conv", [2, 3, 9], [4, 3, 1], [2, 4, 9], "input", sizes(2, 3, 1, 9)),
        ("Relu", [2, 3, 5, 7], None, [2, 3, 5, 7], "input", sizes(2, 3, 5, 7)),
        ("Relu", [3, 5, 7], None, [3, 5, 7], "input", sizes(1, 7, 3, 5)),
        ("MatMul", [2, 3, 5, 7], [7, 4], [2, 3, 5, 4], "input", sizes(2, 7, 3, 5)),
        ("Add", [2, 3, 5, 7], [3, 1, 1], [2, 3, 5, 7], "input1", sizes(1, 3, 1, 1)),
    ],
)
def test_the_op_and_the_rank_decide_where_the_channels_are(tmp_path, op, shape, weights, result, key, expected):
    assert found(model(tmp_path, "onnx", op, shape, result, weights), "onnx", op, f"{key}: {SIZES}") == expected


@pytest.mark.parametrize("head", ["version: 1", "", "version: 2\nextends: old.yaml"])
def test_version_1_still_counts_from_the_last_axis(tmp_path, head):
    (tmp_path / "old.yaml").write_text(f"version: 1\nformat: onnx\nevery_op: {{input: {SIZES}}}")
    path = model(tmp_path, "onnx", "Relu", [2, 3, 5, 7], [2, 3, 5, 7])
    limits = "" if "extends" in head else f"input: {SIZES}"
    assert found(path, "onnx", "Relu", limits, head) == sizes(2, 7, 3, 5)


def test_a_limit_applies_where_the_file_does_not_give_the_shape(tmp_path):
    layers = [node("Conv", "x w", "conv"), node("Relu", "conv", "relu"), node("Neg", "relu", "y")]
    path = save(tmp_path / "m.onnx", layers, [port("x", [1, 3, 5, 7])], [port("y", [1, 4, 5, 7])], w=noise(4, 3, 1, 1))
    assert found(path, "onnx", "Relu", f"input: {SIZES}") == sizes(1, 4, 5, 7)


def test_only_an_op_with_a_window_has_a_kernel(tmp_path):
    (tmp_path / "npu.yaml").write_text("version: 2\nformat: onnx\nops: {Relu: {kernel_h: 1}}")
    assert '"kernel_h" is not an attribute' in opfit("targets", tmp_path / "npu.yaml", status=2).stderr


@pytest.mark.parametrize(("format_name", "op"), [("onnx", "ReduceMean"), ("tflite", "MEAN")])
def test_reduced_axes_may_be_an_attribute(tmp_path, format_name, op):
    path = model(tmp_path, format_name, "ReduceMean", [2, 3, 5], [2, 1, 1], axes=[1, 2])
    assert found(path, format_name, op, "reduced_elements: -1") == {"reduced_elements": 15}


def test_the_fan_in_of_a_3d_convolution(tmp_path):
    path = model(tmp_path, "tflite", "Conv", [1, 3, 6, 6, 6], [1, 7, 5, 5, 5], [7, 3, 2, 2, 2])
    assert found(path, "tflite", "CONV_3D", "fan_in: -1") == {"fan_in": 24}
