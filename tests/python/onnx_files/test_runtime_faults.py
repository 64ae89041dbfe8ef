"""Graphs in whose plainest form ONNX Runtime's optimiser or ONNX's shape inference goes wrong."""

import numpy as np
import onnx
import pytest
from support.cli import convert
from support.small_faults import check_as_onnx, int8s, source_of
from support.small_models import noise, op_types

from support import tflite_models, vendors


@pytest.mark.parametrize("opset", [17, 22])
def test_a_reshape_of_dequantized_values_moves_the_integers(tmp_path, opset):
    text = """(float[3,2,4,1] x) => (float[24,4] y) {
        q = QuantizeLinear(x, coarse, three)  d = DequantizeLinear(q, coarse, three)
        rows = Reshape(d, shape)  y = Gemm(rows, w, bias) }"""
    source = source_of(tmp_path, text, three=np.int8(3), shape=[24, 1], w=noise(1, 4), bias=noise(4))
    ops = op_types(check_as_onnx(source, [noise(3, 2, 4, 1)], opset))
    assert ops[ops.index("Gemm") - 1] == "DequantizeLinear"


def test_layers_do_not_share_an_int8_zero_point(tmp_path):
    """ONNX Runtime changes a zero point in place when it turns a layer's weights into uint8."""
    text = """(int8[1,4] x) => (int8[1,5] y) {
        row = DequantizeLinear(x, fine, zero)  first = DequantizeLinear(w, fine, zero)
        hidden = MatMul(row, first)  q = QuantizeLinear(hidden, coarse, zero)
        next = DequantizeLinear(q, coarse, zero)  second = DequantizeLinear(v, fine, zero)
        product = MatMul(next, second)  y = QuantizeLinear(product, coarse, zero) }"""
    result = check_as_onnx(source_of(tmp_path, text, w=int8s(4, 3) // 3, v=int8s(3, 5) // 3), [int8s(1, 4)], 17)
    zero_points = [node.input[2] for node in onnx.load(result).graph.node if node.op_type == "DequantizeLinear"]
    assert len(set(zero_points)) == len(zero_points) == 4


@pytest.mark.parametrize("before", ["Identity(real)", "Transpose<perm = [0, 3, 1, 2]>(real)"])
@pytest.mark.parametrize("pad", [0, 1])
def test_a_quantized_average_is_dilated(tmp_path, before, pad):
    text = f"""(int8[1,8,8,8] x) => (int8[] y) {{
        real = DequantizeLinear(x, fine, zero)  moved = {before}
        mean = AveragePool<kernel_shape = [1, 2], strides = [1, 3], dilations = [1, 2], pads = [0, 0, 0, {pad}]>(moved)
        y = QuantizeLinear(mean, fine, zero) }}"""
    check_as_onnx(source_of(tmp_path, text), [int8s(1, 8, 8, 8)], 19)


def test_a_ceil_mode_pool_has_no_window_beyond_its_input(tmp_path):
    """Before opset 22, ONNX's shape inference counts such a window, and so contradicts the stated shape."""
    text = """(float[1,2,h,5] x) => (float[1,2,?,2] y) {
        y = MaxPool<kernel_shape = [2, 1], strides = [3, 3], ceil_mode = 1>(x) }"""
    check_as_onnx(source_of(tmp_path, text, opset=22), [noise(1, 2, 7, 5)], 17)


@pytest.mark.parametrize(
    ("perm", "between", "mode", "sizes"),
    [
        ([0, 3, 1, 2], "Identity(moved)", "cubic", [2, 5]),
        ([0, 3, 1, 2], "Where(mask, moved, other)", "cubic", [2, 12]),
        ([0, 2, 3, 1], "Where(mask, moved, other)", "linear", [2, 10]),
        ([0, 2, 3, 1], "Exp(moved)", "cubic", [9, 9]),
    ],
)
def test_a_resize_follows_a_transpose(tmp_path, perm, between, mode, sizes):
    """The optimiser moves the Transpose past the Resize, and then has no kernel for it."""
    text = f"""(float[1,6,6,6] x, float[1,1,1,1] other, bool[1,1,1,1] mask) => (float[] y) {{
        moved = Transpose<perm = {perm}>(x)  image = {between}
        resized = Resize<mode = "{mode}">(image, , , sizes)
        y = Transpose<perm = {np.argsort(perm).tolist()}>(resized) }}"""
    inputs = [noise(1, 6, 6, 6), noise(1, 1, 1, 1), np.ones((1, 1, 1, 1), bool)]
    check_as_onnx(source_of(tmp_path, text, sizes=[1, 6, *sizes]), inputs, 18)


@pytest.mark.parametrize("perm", [[0, 1, 2, 3], [0, 1, 3, 2]])
def test_a_quantized_batch_of_rows_with_a_bias_is_one_gemm(tmp_path, perm):
    graph = tflite_models.Graph()
    x, weights = graph.input(np.int8, [1, 2, 4, 4], (0.01, -7)), graph.input(np.int8, [3, 4], (0.01, 0))
    rows = graph.op("TRANSPOSE", [x, graph.constant(perm)], np.int8, [1, 2, 4, 4], (0.01, -7))
    operands = [rows, weights, graph.constant([1680, -2516, 6006], (0.0001, 0))]
    options = ("FullyConnected", {"keepNumDims": True})
    graph.output(graph.op("FULLY_CONNECTED", operands, np.int8, [1, 2, 4, 3], (0.04, 53), options=options))
    source = tflite_models.save(tmp_path / "source.tflite", graph)
    assert "Gemm" in op_types(check_as_onnx(source, [int8s(1, 2, 4, 4), int8s(3, 4)], 24))


def test_a_dilated_convolution_reaches_past_a_broadcast_input(tmp_path):
    text = """(float[5,1] x) => (float[5,2] size, float[1,1,2] y) {
        wide = Expand(x, shape)  size = Abs(wide)  signal = Unsqueeze(size, first)
        y = Conv<dilations = [2], pads = [2, 2]>(signal, w, bias) }"""
    source = source_of(tmp_path, text, shape=[5, 2], first=[0], w=noise(1, 5, 3), bias=noise(1))
    check_as_onnx(source, [noise(5, 1)], 25)


def test_atan2_heeds_the_sign_of_zero(tmp_path):
    graph = tflite_models.Graph()
    graph.output(graph.op("ATAN2", [graph.input(np.float32, [6]), graph.input(np.float32, [6])], np.float32, [6]))
    result = convert(tflite_models.save(tmp_path / "source.tflite", graph), tmp_path / "result.onnx")
    inputs = [np.float32([-0.0, 0.0, -0.0, 0.0, 1, -1]), np.float32([-2, -2, -0.0, -0.0, -0.0, -0.0])]
    for optimize in (False, True):
        vendors.assert_close(vendors.run(result, inputs, optimize=optimize), [np.arctan2(*inputs)])


@pytest.mark.parametrize("opset", [12, 24])
def test_tf_coordinates_do_not_shift_an_axis_that_keeps_its_size(tmp_path, opset):
    text = """(float[1,2,h,2] x) => (float[] y) {
        y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "ceil">(x, none, scales) }"""
    source = source_of(tmp_path, text, opset=11, none=np.float32([]), scales=np.float32([1, 1, 1, 4]))
    check_as_onnx(source, [noise(1, 2, 5, 2)], opset)
