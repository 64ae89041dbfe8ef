"""Limits that were read from the source of LiteRT's GPU delegate and of OpenVINO's Arm plugin."""

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit_json
from support.small_models import noise

from support import tflite_models, vendors

IMAGE = [1, 4, 6, 8]


def causes(path, target):
    return {layer["op"] for layer in opfit_json("check", path, "--target", target, status=None)["unsupported"]}


def tflite_layer(path, op, shape=IMAGE, dtype=np.float32, operands=(), result=None, options=None, version=1):
    graph = tflite_models.Graph()
    inputs = [graph.input(dtype, shape), *map(graph.constant, operands)]
    graph.output(graph.op(op, inputs, dtype, result or shape, options=options))
    model = tflite_models.load(tflite_models.save(path, graph))
    model.operatorCodes[0].version = version
    builder = tflite_models.flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


@pytest.mark.parametrize(
    ("op", "taken", "refused"),
    [
        ("TANH", {}, {"shape": [2, 3, 4, 5, 6]}),
        ("ADD", {"operands": [1.0]}, {"dtype": np.int32, "operands": [1]}),
        ("ADD", {"operands": [noise(4, 6, 8)]}, {"shape": [2, 4, 6, 8], "operands": [noise(4, 6, 8)]}),
        ("RELU", {"version": 2}, {"version": 3}),
        ("PRELU", {"operands": [noise(8)]}, {"operands": [noise(1)]}),
        ("UNPACK", {"options": ("Unpack", {"num": 1}), "result": IMAGE[1:]}, None),
        ("RELU_0_TO_1", {}, None),
        ("CEIL", None, {}),
        ("ROUND", None, {}),
        ("TOPK_V2", None, {"operands": [8]}),
        ("REVERSE_V2", None, {"operands": [[1]]}),
    ],
)
def test_the_gpu_on_both_sides_of_a_limit(tmp_path, op, taken, refused):
    for form, expected in ((taken, set()), (refused, {op})):
        if form is not None:
            assert causes(tflite_layer(tmp_path / "m.tflite", op, **form), "tflite-gpu") == expected


def onnx_model(path, signature, body):
    text = f'<ir_version: 8, opset_import: ["": 17]> net {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def ints(name, *values):
    return f"{name} = Constant<value_ints={list(values)}>() "


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (
            "(float[1,4,3,2] x) => (float[1,4,3,2] y)",
            ints("a", 1, 2, 2, 3, 2)
            + ints("b", 1, 4, 3, 2)
            + "r = Reshape(x, a) t = Transpose<perm=[0,2,1,3,4]>(r) y = Reshape(t, b)",
        ),
        ("(float[1,4,4,4] x) => (float[1,4,4,4] y)", "y = Ceil(x)"),
        ("(float[1,2,4,3] x) => (float[1,2,4,4] y)", "t = Transpose<perm=[0,1,3,2]>(x) y = MatMul(x, t)"),
        (
            "(float[1,4,3,2] x) => (float[1,4,3,2] y)",
            ints("a", -1) + ints("b", -9) + ints("c", 1) + "y = Slice(x, a, b, c, a)",
        ),
    ],
)
def test_rewrites_bring_a_layer_onto_the_gpu(tmp_path, signature, body):
    source = onnx_model(tmp_path / "m.onnx", signature, body)
    result = convert(source, tmp_path / "m.tflite", "--target", "tflite-gpu")
    assert causes(result, "tflite-gpu") == set()
    x = [noise(*(size.dim_value for size in onnx.load(source).graph.input[0].type.tensor_type.shape.dim))]
    vendors.assert_close(vendors.run(result, x), vendors.run(source, x))


def arm_layers():
    import openvino.opset9 as ops

    x = lambda *shape: ops.parameter(list(shape), np.float32)  # noqa: E731
    boxes = np.float32([[0.5, 1, 4, 5], [1, 1, 3, 2]])
    return {
        "DepthToSpace": ops.depth_to_space(x(1, 8, 3, 2), "depth_first", 2),
        "SpaceToDepth": ops.space_to_depth(x(1, 2, 4, 6), "depth_first", 2),
        "Pad": ops.pad(x(1, 2, 3, 4), [0, 0, 1, 2], [0, 0, 2, 1], "edge"),
        "Concat": ops.concat([x(1, 2, 3), ops.constant(noise(1, 2, 2))], -1),
        "GatherND": ops.gather_nd(x(2, 3, 4), np.int64([[[0], [3], [1]], [[2], [2], [0]]]), 2),
        "ROIAlign": ops.roi_align(x(1, 2, 6, 6), boxes, np.int32([0, 0]), 2, 2, 2, 1.0, "avg", "half_pixel_for_nn"),
        "MatMul": ops.matmul(x(2, 3, 4, 5), ops.constant(noise(2, 1, 5, 2)), False, False),
    }


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth", "Pad", "Concat", "GatherND", "ROIAlign", "MatMul"])
def test_what_the_arm_plugin_lacks_is_found_and_rewritten(tmp_path, op):
    import openvino

    layer = arm_layers()[op]
    source, data = tmp_path / "m.xml", layer.input_value(0).get_node()
    openvino.save_model(openvino.Model([layer], [data]), source, compress_to_fp16=False)
    assert causes(source, "openvino-arm-2022") == {op}
    result = convert(source, tmp_path / "arm.xml", "--target", "openvino-arm-2022")
    assert causes(result, "openvino-arm-2022") == set()
    x = [noise(*data.shape)]
    vendors.assert_close(vendors.run(result, x), vendors.run(source, x))
