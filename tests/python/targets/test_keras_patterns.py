"""Keras' dilated Conv1D and UpSampling2D, in the ops that its converter writes them as."""

import numpy as np
import pytest
from support.cli import convert, opfit_json
from support.onnx_importing import integers
from support.tflite_models import VALID, Graph, op_names, save

from support import vendors

ENCODING = (0.05, 3)


def reshaped(graph, x, shape):
    return graph.op("RESHAPE", [x, graph.constant(shape)], np.int8, shape, ENCODING)


def dilated_conv_1d(path, dilation, between=None):
    """`between` is an op that keeps the three layers from being one dilated convolution."""
    graph = Graph()
    x = graph.input(np.int8, [-1, 5 * dilation, 4], ENCODING)
    blocks = [graph.constant([dilation]), graph.constant([[0, 0]])]
    x = graph.op("SPACE_TO_BATCH_ND", [x, *blocks], np.int8, [-1, 5, 4], ENCODING)
    weights = [graph.constant(integers(np.int8, 2, 1, 3, 4) // 2, (0.004, 0))]
    weights.append(graph.constant(np.int32([40, -90]), (0.05 * 0.004, 0)))
    options = ("Conv2D", {"padding": VALID, "strideH": 1, "strideW": 1})
    x = graph.op(
        "CONV_2D", [reshaped(graph, x, [-1, 1, 5, 4]), *weights], np.int8, [-1, 1, 3, 2], ENCODING, options=options
    )
    if between:
        x = graph.op(between, [x], np.int8, [-1, 1, 3, 2], ENCODING)
    x = reshaped(graph, x, [-1, 3, 2])
    graph.output(graph.op("BATCH_TO_SPACE_ND", [x, *blocks], np.int8, [-1, 3 * dilation, 2], ENCODING))
    return save(path, graph)


def assert_same(result, source, x):
    vendors.assert_close(vendors.run(result, [x]), vendors.run(source, [x], reference=True), steps=1)


@pytest.mark.parametrize("between", [None, "RELU"])
@pytest.mark.parametrize("extension", [".onnx", ".tflite", ".xml"])
def test_dilated_conv_1d_with_a_dynamic_batch(tmp_path, extension, between):
    source = dilated_conv_1d(tmp_path / "model.tflite", 4, between)
    result = convert(source, tmp_path / f"result{extension}")
    for batch in (1, 3):
        assert_same(result, source, integers(np.int8, batch, 20, 4))


@pytest.mark.parametrize("dilation", [2, 128])
def test_dilated_conv_1d_runs_on_the_edge_tpu(tmp_path, dilation):
    source = dilated_conv_1d(tmp_path / "model.tflite", dilation)
    result = convert(source, tmp_path / "result.tflite", "--target", "edgetpu")
    assert op_names(result) == ["RESHAPE", "CONV_2D", "RESHAPE"]
    assert opfit_json("check", result, "--target", "edgetpu")["verdict"] == "fits"
    assert_same(result, source, integers(np.int8, 1, 5 * dilation, 4))


@pytest.mark.parametrize("between", [None, "RELU"])
def test_dilated_conv_1d_is_repaired_for_micro(tmp_path, between):
    micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    source = dilated_conv_1d(tmp_path / "model.tflite", 4, between)
    assert opfit_json("check", source, "--target", "tflite-micro", status=None)["verdict"] == "fixable"
    x = integers(np.int8, 1, 20, 4)
    interpreter = micro.Interpreter.from_file(
        str(convert(source, tmp_path / "result.tflite", "--target", "tflite-micro"))
    )
    interpreter.set_input(x, 0)
    interpreter.invoke()
    vendors.assert_close([interpreter.get_output(0)], vendors.run(source, [x], reference=True), steps=1)


@pytest.mark.parametrize("flags", [[], ["--batch", "1"]])
def test_upsampling_by_tiles_of_rank_5_runs_on_the_edge_tpu(tmp_path, flags):
    graph = Graph()
    x = graph.input(np.int8, [-1, 6, 5, 4], ENCODING)
    x = graph.op(
        "TILE",
        [reshaped(graph, x, [-1, 6, 1, 5, 4]), graph.constant([1, 1, 2, 1, 1])],
        np.int8,
        [-1, 6, 2, 5, 4],
        ENCODING,
    )
    x = graph.op(
        "TILE",
        [reshaped(graph, x, [-1, 12, 5, 1, 4]), graph.constant([1, 1, 1, 3, 1])],
        np.int8,
        [-1, 12, 5, 3, 4],
        ENCODING,
    )
    graph.output(reshaped(graph, x, [-1, 12, 15, 4]))
    source = save(tmp_path / "model.tflite", graph)
    result = convert(source, tmp_path / "result.tflite", "--target", "edgetpu", *flags)
    assert opfit_json("check", result, "--target", "edgetpu")["verdict"] == "fits"
    assert_same(result, source, integers(np.int8, 1, 6, 5, 4))
