"""Quantized models keep their integers and their scales, and each op has the lowest version that serves."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import TensorType
from hypothesis import given
from hypothesis import strategies as st
from support.onnx_importing import floats, int64s, integers, node
from support.tflite_lowering import between_quantizers, check


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("op", "operands", "scale", "attributes"),
    [
        ("Sigmoid", "", 1 / 150, {}),
        ("Tanh", "", 1 / 90, {}),
        ("Softmax", "", 1 / 150, {}),
        ("HardSwish", "", 0.05, {}),
        ("LeakyRelu", "", 0.05, {"alpha": 0.2}),
        ("Relu", "", 0.05, {}),
        ("Exp", "", 0.5, {}),
        ("Add", ",real", 0.1, {}),
        ("Mul", ",real", 0.2, {}),
        ("GlobalAveragePool", "", 0.02, {}),
        ("MaxPool", "", 0.05, {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}),
    ],
)
def test_op_stays_in_integers(folder, dtype, op, operands, scale, attributes):
    nodes, constants = between_quantizers(op, dtype, operands, scale, **attributes)
    assert "DEQUANTIZE" not in check(folder, nodes, {"x": integers(dtype, 1, 3, 6, 8)}, constants, steps=1).ops


def test_scale_finer_than_the_kernels_is_kept(folder):
    nodes, constants = between_quantizers("Softmax", np.int8, output_scale=1e-4)
    check(folder, nodes, {"x": integers(np.int8, 2, 400)}, constants, steps=1)


@given(st.sampled_from([np.int8, np.uint8]), st.sampled_from([1, 2, 4]), st.booleans(), st.sampled_from([0, 20]))
def test_conv_becomes_true_int8(folder, dtype, groups, per_channel, zero_point):
    nodes, constants = between_quantizers("Conv", dtype, ",weights", 0.1, group=groups, pads=[1, 1, 1, 1])
    shape = (4,) if per_channel else ()
    constants |= {
        "w": integers(np.int8, 4, 4 // groups, 3, 3) // 2,
        "w_scale": np.abs(floats(4)[:4] if per_channel else np.float32(1)) * np.float32(0.005) + np.float32(0.001),
        "w_zero": np.full(shape, zero_point, np.int8),
    }
    nodes.insert(0, node("DequantizeLinear", "w,w_scale,w_zero", "weights", axis=0))
    written = check(folder, nodes, {"x": integers(dtype, 1, 4, 5, 6)}, constants, steps=1)
    name, version = {1: ("CONV_2D", 3), 2: ("CONV_2D", 6), 4: ("DEPTHWISE_CONV_2D", 3)}[groups]
    assert written.input_types(name) == [TensorType.INT8, TensorType.INT8, TensorType.INT32]
    assert written.versions[name] == version


def test_plain_integer_ports_take_the_quantization(folder):
    nodes, constants = between_quantizers("LeakyRelu", np.int8)
    written = check(folder, nodes, {"x": integers(np.int8, 2, 9)}, constants, steps=1)
    assert written.ops == ["LEAKY_RELU"]
    assert written.graph.tensors[written.graph.inputs[0]].quantization.scale == [constants["x_scale"]]


@pytest.mark.parametrize(
    ("step", "x", "constants", "versions"),
    [
        (node("Add", "x,x"), floats(3), {}, {"ADD": 1}),
        (node("Add", "x,x"), int64s(1, 2), {}, {"ADD": 4}),
        (node("Mul", "x,x"), int64s(1, 2), {}, {"MUL": 5}),
        (node("Cast", "x", to=1), integers(np.int8, 3), {}, {"CAST": 3}),
        (node("MatMul", "x,w"), floats(2, 3), {"w": floats(3, 4)}, {"FULLY_CONNECTED": 1}),
        (node("MatMul", "x,w"), floats(2, 2, 3), {"w": floats(3, 4)}, {"FULLY_CONNECTED": 5}),
        (node("Expand", "x,s"), floats(1, 3), {"s": int64s(2, 3)}, {"BROADCAST_TO": 2}),
        (node("Transpose", "x"), floats(2, 3, 2, 3, 2), {}, {"TRANSPOSE": 4}),
        (node("Transpose", "x"), floats(2, 3) > 0, {}, {"TRANSPOSE": 3}),
    ],
)
def test_op_version(folder, step, x, constants, versions):
    assert check(folder, [step], {"x": x}, constants).versions == versions


def dynamically_quantized(product, **attributes):
    return [
        node("DynamicQuantizeLinear", "x", "stored,scale,zero"),
        node(product, "stored,w,zero,w_zero", "sums", **attributes),
        node("Cast", "sums", "real", to=1),
        node("Mul", "scale,w_scale", "scales"),
        node("Mul", "real,scales"),
    ]


def test_dynamic_matmul_uses_the_hybrid_kernel(folder):
    constants = {"w": integers(np.int8, 32, 8) // 2, "w_zero": np.int8(0), "w_scale": np.float32(0.01)}
    # Each runtime rounds the input to 8 bits in its own way.
    written = check(folder, dynamically_quantized("MatMulInteger"), {"x": floats(3, 32)}, constants, tolerance=0.03)
    assert written.input_types("FULLY_CONNECTED") == [TensorType.FLOAT32, TensorType.INT8, TensorType.FLOAT32]
    assert written.versions == {"FULLY_CONNECTED": 9}


def test_dynamic_conv_keeps_the_rounding_of_its_input(folder):
    constants = {"w": integers(np.uint8, 4, 3, 3, 3), "w_zero": np.uint8(110), "w_scale": np.float32(0.01)}
    check(folder, dynamically_quantized("ConvInteger"), {"x": floats(1, 3, 6, 6)}, constants)


def test_half_weights_stay_half(folder):
    inputs, constants = {"x": floats(2, 8).astype(np.float16)}, {"w": floats(8, 4).astype(np.float16)}
    written = check(folder, [node("MatMul", "x,w")], inputs, constants, tolerance=2e-3)
    assert written.input_types("DEQUANTIZE") == [TensorType.FLOAT16]
