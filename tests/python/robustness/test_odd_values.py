"""Readable files whose values invite a crash, a hang or undefined arithmetic."""

import numpy as np
import pytest
from onnx import helper
from support.cli import opfit
from support.small_models import convnet, node, port, save

from support import tflite_models

LOWEST = -(2**63)
PLANE = [np.array([1, 1]), np.array([8, 8])]


def listed(count):
    return ",".join(str(2 + i) for i in range(count))


def ir_layer(path, kind, operands, **attributes):
    """An operand is an int64 array, or the shape of a float input. OpenVINO's own API would refuse these layers."""
    layers, edges, weights = [], [], b""
    output = '<output><port id="99" precision="FP32"/></output>'
    for index, operand in enumerate(operands):
        is_constant = isinstance(operand, np.ndarray)
        shape = ",".join(map(str, operand.shape if is_constant else operand))
        data = (
            f'element_type="i64" offset="{len(weights)}" size="{operand.nbytes}"'
            if is_constant
            else 'element_type="f32"'
        )
        layers.append(("Const" if is_constant else "Parameter", f'<data shape="{shape}" {data}/>{output}'))
        weights += operand.tobytes() if is_constant else b""
        edges.append((index, len(operands), index))
    data = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    ports = "".join(f'<port id="{index}"/>' for index in range(len(operands)))
    layers += [(kind, f"<data {data}/><input>{ports}</input>{output}"), ("Result", '<input><port id="0"/></input>')]
    edges.append((len(operands), len(operands) + 1, 0))
    layer = '<layer id="{0}" name="n{0}" type="{1}" version="opset4">{2}</layer>'
    edge = '<edge from-layer="{}" from-port="99" to-layer="{}" to-port="{}"/>'
    listed = "".join(layer.format(index, *each) for index, each in enumerate(layers))
    joined = "".join(edge.format(*each) for each in edges)
    path.write_text(f'<net version="11"><layers>{listed}</layers><edges>{joined}</edges></net>')
    path.with_suffix(".bin").write_bytes(weights)
    return path


def answer(model, *flags, to="onnx", status=1):
    done = opfit("convert", model, "-o", model.with_name(f"result.{to}"), "--no-verify", *flags, status=status)
    assert "internal error" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "reason"),
    [
        ("PriorBox", [np.array([2**30, 2**30]), np.array([8, 8])], {}, "no size of a box"),
        ("PriorBox", [np.array([2**12, 2**12]), np.array([8, 8])], {"min_size": 2}, "boxes"),
        ("PriorBox", PLANE, {"min_size": listed(500_000), "aspect_ratio": listed(1000)}, "boxes"),
        ("PriorBox", PLANE, {"min_size": 2, "aspect_ratio": listed(500_000)}, "aspect ratios"),
        ("DetectionOutput", [[4096, 4], [4096, 2**23], [1, 2, 4]], {"keep_top_k": 1, "normalized": "true"}, "large"),
        ("LSTMCell", [[1, 2], [1, 2**31], [1, 2**31], [2**33, 2], [2**33, 2**31]], {}, "a table"),
        ("Range", [np.array(0), np.array(5), np.array(LOWEST)], {"output_type": "i64"}, "overflows"),
    ],
)
def test_an_ir_layer_is_refused(tmp_path, kind, operands, attributes, reason):
    assert reason in answer(ir_layer(tmp_path / "odd.xml", kind, operands, **attributes))


@pytest.mark.parametrize(
    ("layer", "inputs", "constants", "to", "reason"),
    [
        (
            helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="cubic"),
            {"x": [1, 2, 4, 4]},
            {"sizes": np.array([1, 2, 1, 2**24])},
            "tflite",
            "a table",
        ),
        (node("Conv", "x w", "y"), {"x": [1, 1, 2**24, 2, 2, 2], "w": [1, 1, 2**24, 1, 1, 1]}, {}, "tflite", "deep"),
    ],
)
def test_nothing_is_listed_for_each_cell_of_a_huge_axis(tmp_path, layer, inputs, constants, to, reason):
    ports = [port(name, shape) for name, shape in inputs.items()]
    assert reason in answer(save(tmp_path / "odd.onnx", [layer], ports, [port("y", None)], **constants), to=to)


@pytest.mark.parametrize("to", ["tflite", "xml"])
@pytest.mark.parametrize("length", [2**40, 2**62])
@pytest.mark.parametrize(
    ("inputs", "operand"), [(["x", "", "to"], np.float32([1, 1, 4, 4])), (["x", "", "", "to"], np.array([1, 1, 4, 4]))]
)
def test_a_resize_of_a_huge_axis_is_refused(tmp_path, inputs, operand, length, to):
    layer = helper.make_node("Resize", inputs, ["y"])
    model = save(tmp_path / "odd.onnx", [layer], [port("x", ["n", 1, "h", length])], [port("y", None)], to=operand)
    assert "too long to resize" in answer(model, to=to)


def test_a_huge_lstm_is_lowered_without_a_table_of_its_rows(tmp_path):
    ports = [port("x", [1, 1, 2]), port("w", [1, 2**28, 2]), port("r", [1, 2**28, 2**26])]
    answer(save(tmp_path / "odd.onnx", [node("LSTM", "x w r", "y")], ports, [port("y", None)]), to="xml", status=0)
    assert (tmp_path / "result.bin").stat().st_size < 4096


@pytest.mark.parametrize("to", ["onnx", "xml"])
def test_the_padding_of_a_huge_pool_is_not_searched_for(tmp_path, to):
    pool = node("MaxPool", "x", "y", kernel_shape=[2 * 10**8], pads=[0, 10**8], strides=[2], ceil_mode=1)
    answer(save(tmp_path / "odd.onnx", [pool], [port("x", [1, 1, "n"])], [port("y", None)]), to=to, status=0)


def test_a_loop_body_with_more_outputs_than_inputs(tmp_path):
    main, condition, body = (tflite_models.Graph() for _ in range(3))
    options = ("While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2})
    main.output(main.op("WHILE", [main.input(np.bool_, [])], np.bool_, options=options))
    condition.output(condition.input(np.bool_, []))
    result = body.op("UNKNOWN", [body.input(np.bool_, [])], np.bool_, custom=b"")
    body.output(result, result)
    answer(tflite_models.save(tmp_path / "odd.tflite", main, condition, body), to="tflite", status=0)


def test_a_profile_with_a_limit_that_is_no_number(tmp_path):
    (tmp_path / "odd.yaml").write_text("format: onnx\nopset: nan\n")
    assert "line 2" in answer(convnet(tmp_path / "net.onnx"), "--target", tmp_path / "odd.yaml", status=2)
