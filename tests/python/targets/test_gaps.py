"""The target, and not the format, says which of a runtime's gaps to work around, and how to quantize."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support.cli import ROOT, convert, opfit
from support.small_models import convnet, node, noise, op_types, port, save

from support import tflite_models


def target(folder, text):
    (folder / "npu.yaml").write_text(f"version: 2\n{text}\n")
    return folder / "npu.yaml"


def one_op(folder, op, x, result=None, constants=None, **attributes):
    constants = constants or {}
    layer = node(op, " ".join(["x", *constants]), "y", **attributes)
    ports = [port("x", x.shape, x.dtype)], [port("y", result or x.shape, x.dtype)]
    return save(folder / "source.onnx", [layer], *ports, **constants)


def evaluated(path, x):
    onnx.checker.check_model(path, full_check=True)
    return ReferenceEvaluator(str(path)).run(None, {"x": x})[0]


@pytest.mark.parametrize("format_name", ["onnx", "tflite", "openvino"])
def test_a_plain_profile_lists_every_gap_of_its_exporter(format_name):
    known = re.findall(r'= "(.+)";', (ROOT / f"src/formats/{format_name}/gaps.h").read_text())
    listed = re.findall(r"^  - ([\w-]+)  #", (ROOT / f"targets/{format_name}.yaml").read_text(), re.MULTILINE)
    assert sorted(known) == sorted(listed) != []


SMALL = np.arange(-3, 3).reshape(2, 3)


@pytest.mark.parametrize(
    ("gap", "op", "x", "details"),
    [
        ("kernel-types", "Add", SMALL.astype(np.int8), {"constants": {"c": np.int8([1, 2, 3])}}),
        ("kernel-types", "Neg", SMALL.astype(np.int16), {}),
        ("int64-mod", "Mod", SMALL, {"constants": {"c": np.int64([2, 5, -2])}, "fmod": 1}),
        ("lrn-settings", "LRN", noise(4, 4, 2, 2), {"size": 2}),
    ],
)
def test_without_a_gap_the_standard_op_is_written(tmp_path, gap, op, x, details):
    source = one_op(tmp_path, op, x, **details)
    assert op_types(convert(source, tmp_path / "usual.onnx")) != [op]
    free = convert(source, tmp_path / "free.onnx", "--target", target(tmp_path, f"extends: onnx\ngaps: {{{gap}: no}}"))
    assert op_types(free) == [op]
    np.testing.assert_array_equal(evaluated(free, x), evaluated(source, x))


def test_a_second_device_takes_a_type_that_onnx_runtime_lacks(tmp_path):
    x = noise(2, 3).astype(np.float64)
    source = one_op(tmp_path, "Tan", x)
    assert "Tan" not in op_types(convert(source, tmp_path / "usual.onnx"))
    free = convert(source, tmp_path / "free.onnx", "--target", target(tmp_path, "format: onnx\ngaps: []"))
    assert op_types(free) == ["Tan"]
    np.testing.assert_array_equal(evaluated(free, x), np.tan(x))


@pytest.mark.parametrize("opset", [11, 13, 17])
@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.float64])
def test_without_gaps_every_type_is_one_that_the_standard_allows(tmp_path, opset, dtype):
    nodes = [node(op, "x z", op) for op in ("Add", "Mul", "Max", "Less", "Equal")]
    nodes += [node("Where", "Less x z", "Where"), node("ArgMax", "x", "ArgMax"), node("Pad", "x pads", "Pad")]
    types = {"Less": bool, "Equal": bool, "ArgMax": np.int64}
    outputs = [port(layer.op_type, [None, None], types.get(layer.op_type, dtype)) for layer in nodes]
    source = save(tmp_path / "m.onnx", nodes, [port(name, [2, 3], dtype) for name in "xz"], outputs, pads=[1, 0, 0, 1])
    free = target(tmp_path, f"format: onnx\nopset: {opset}\nruntime: builtin\ngaps: []")
    opfit("convert", source, "-o", tmp_path / "free.onnx", "--target", free)
    onnx.checker.check_model(tmp_path / "free.onnx", full_check=True)


def test_a_second_device_takes_a_pad_before_a_max_pool(tmp_path):
    nodes = [node("Pad", "x pads", "padded"), node("MaxPool", "padded", "y", kernel_shape=[3, 3])]
    source = save(
        tmp_path / "m.onnx", nodes, [port("x", [1, 1, 4, 4])], [port("y", [1, 1, 4, 4])], pads=[0, 0, 1, 1] * 2
    )
    for gaps, is_kept in [("", False), ("gaps: []", True)]:
        result = convert(source, tmp_path / "out.onnx", "--target", target(tmp_path, f"format: onnx\n{gaps}"))
        assert (op_types(result) == ["Pad", "MaxPool"]) == is_kept


def test_a_device_that_divides_integers_gets_one_layer(tmp_path):
    source = one_op(tmp_path, "Div", SMALL.astype(np.int32), constants={"c": np.int32([2, 3, 5])})
    free = target(tmp_path, "extends: openvino\ngaps: {integer-division: false}")
    assert 'type="Floor"' in convert(source, tmp_path / "usual.xml").read_text()
    assert 'type="Floor"' not in convert(source, tmp_path / "free.xml", "--target", free).read_text()


def test_a_device_that_checks_only_the_taken_branch_gets_no_shapes(tmp_path):
    def branch(op):
        return helper.make_graph([node(op, "x", op)], op, [], [port(op, ["n"])])

    layer = node("If", "c", "y", then_branch=branch("Neg"), else_branch=branch("Abs"))
    source = save(tmp_path / "m.onnx", [layer], [port("c", [], bool), port("x", ["n"])], [port("y", ["n"])])
    free = target(tmp_path, "extends: tflite\ngaps: []")
    assert "SHAPE" in tflite_models.op_names(convert(source, tmp_path / "usual.tflite"))
    assert "SHAPE" not in tflite_models.op_names(convert(source, tmp_path / "free.tflite", "--target", free))


def test_a_gap_of_another_format_is_an_error(tmp_path):
    message = opfit("targets", target(tmp_path, "format: tflite\ngaps: [auto-pad]"), status=2).stderr
    assert 'line 3: "auto-pad" is not one of' in " ".join(message.split())


def quantized(folder, name, *flags):
    np.save(folder / "data.npy", noise(8, 3, 8, 6))
    opfit("convert", convnet(folder / "m.onnx"), "-o", folder / name, "--calibrate", folder / "data.npy", *flags)
    return folder / name


@pytest.mark.parametrize(("format_name", "suffix"), [("onnx", "onnx"), ("tflite", "tflite"), ("openvino", "xml")])
def test_a_profile_of_version_1_quantizes_as_its_format_does(tmp_path, format_name, suffix):
    (tmp_path / "old.yaml").write_text(f"version: 1\nformat: {format_name}\nquantization: {{saturates: true}}")
    usual = quantized(tmp_path, f"out.{suffix}").read_bytes()
    assert quantized(tmp_path, f"out.{suffix}", "--target", tmp_path / "old.yaml").read_bytes() == usual


def test_a_target_chooses_the_type_of_activations_and_the_coverage(tmp_path):
    def zero_point_types(scheme):
        path = quantized(tmp_path, "out.onnx", "--target", target(tmp_path, f"format: onnx\nquantization: {scheme}"))
        graph = onnx.load(path).graph
        types = {tensor.name: tensor.data_type for tensor in graph.initializer}
        return [types[layer.input[2]] for layer in graph.node if layer.op_type == "QuantizeLinear"]

    assert set(zero_point_types("{}")) == {onnx.TensorProto.UINT8}
    assert set(zero_point_types("{activations: int8}")) == {onnx.TensorProto.INT8}
    assert len(zero_point_types("{coverage: products}")) < len(zero_point_types("{coverage: all}"))
