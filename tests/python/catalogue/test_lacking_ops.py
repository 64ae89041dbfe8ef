"""A profile that lacks one op, or one form of it, gets a file without it that gives the same values on LiteRT."""

import copy
from dataclasses import dataclass, field

import numpy as np
import pytest
from support.cli import convert, opfit_json
from support.onnx_importing import floats, int64s, node, save
from support.tflite_lowering import Written

from support import vendors

# What a small accelerator has. It has no QUANTIZE from float and no DEQUANTIZE, so an int8 model must stay int8.
SMALL_DEVICE = """ADD SUB MUL MAXIMUM MINIMUM RELU RELU6 LOGISTIC TANH PRELU CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV
FULLY_CONNECTED MAX_POOL_2D AVERAGE_POOL_2D MEAN CONCATENATION RESHAPE SLICE PAD TRANSPOSE DEPTH_TO_SPACE QUANTIZE"""


@dataclass
class Case:
    nodes: list
    rewrite: str | None  # None where another lowering pattern is enough
    lacks: str = ""
    limits: dict = field(default_factory=dict)
    constants: dict = field(default_factory=dict)
    shape: tuple = (1, 4, 6, 6)
    steps: int = 1
    int8_rewrite: str | None = None
    tolerance: float = 1e-5
    flags: tuple = ()


def weights(*shape):
    return {"w": floats(*shape) / 4}


def one(op, inputs="x", **attributes):
    return [node(op, inputs, **attributes)]


def resize(factor, **attributes):
    return {"nodes": one("Resize", "x,,s", **attributes), "constants": {"s": np.float32([1, 1, factor, factor])}}


LEAKY = one("LeakyRelu", alpha=0.1)
SHUFFLE = [
    node("Conv", "x,w", "c"),
    node("Reshape", "c,parts", "p"),
    node("Transpose", "p", "t", perm=[0, 2, 1, 3, 4]),
    node("Reshape", "t,whole", "s"),
    node("MaxPool", "s", kernel_shape=[2, 2]),
]
CASES = {
    "leaky relu": Case(LEAKY, "leaky-relu-as-prelu"),
    "leaky relu, no prelu": Case(LEAKY, "slope-as-maximum", "PRELU"),
    "leaky relu, no maximum": Case(LEAKY, "slope-as-relus", "PRELU MAXIMUM"),
    "prelu": Case(one("PRelu", "x,w"), "slope-as-relus", "PRELU", constants={"w": np.float32([[[2]], [[0.2]]] * 2)}),
    "abs": Case(one("Abs"), "abs-as-maximum"),
    "abs, no maximum": Case(one("Abs"), "abs-as-relus", "MAXIMUM"),
    "hard swish": Case(one("HardSwish"), "expand-function", int8_rewrite="hard-swish-as-product", steps=2),
    "hard sigmoid": Case(one("HardSigmoid"), "hard-sigmoid-as-ramp"),
    "gelu": Case(
        one("Gelu"), "expand-function", int8_rewrite="function-as-ramps", tolerance=1e-3, flags=("--approximate",)
    ),
    "division": Case(one("Div", "x,w"), "divide-by-reciprocal", constants={"w": np.float32(1.5)}),
    "mean": Case(one("GlobalAveragePool"), "average-pool-as-conv", "MEAN AVERAGE_POOL_2D"),
    "mean as pool": Case(one("GlobalAveragePool"), "reduce-as-pool", "MEAN"),
    "sum": Case(
        one("ReduceSum", "x,a"), "reduce-as-pool", constants={"a": int64s(2, 3)}, int8_rewrite="reduce-as-conv"
    ),
    "large max pool": Case(
        one("MaxPool", kernel_shape=[9, 9], pads=[4] * 4),
        "max-pool-as-chain",
        limits={"MAX_POOL_2D": "filter_width: {max: 5}"},
        shape=(1, 2, 12, 12),
    ),
    "padded max pool": Case(
        one("MaxPool", kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        "pad-max-pool-finitely",
        int8_rewrite="pad-before-pool",
    ),
    "padded average": Case(
        one("AveragePool", kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        "pad-before-pool",
        int8_rewrite="pool-by-regions",
    ),
    "activation on a pool": Case(
        [node("MaxPool", "x", "p", kernel_shape=[2, 2]), node("Relu", "p")],
        None,
        limits={"MAX_POOL_2D": "fused_activation_function: {one_of: [NONE]}"},
    ),
    "depthwise": Case(
        one("Conv", "x,w", group=80),
        "groups-as-block-diagonal",
        "DEPTHWISE_CONV_2D",
        constants=weights(80, 1, 3, 3),
        shape=(1, 80, 4, 4),
    ),
    "transposed conv": Case(
        one("ConvTranspose", "x,w", strides=[2, 2], pads=[1] * 4),
        "transposed-conv-as-depth-to-space",
        "TRANSPOSE_CONV",
        constants=weights(4, 3, 4, 4),
    ),
    "depth to space": Case(
        one("DepthToSpace", blocksize=2), "depth-to-space-as-transposed-conv", "DEPTH_TO_SPACE TRANSPOSE"
    ),
    "dense": Case(one("MatMul", "x,w"), "matmul-as-conv", "FULLY_CONNECTED", constants=weights(6, 5), shape=(1, 7, 6)),
    "batched product": Case(one("MatMul", "x,w"), "matmul-per-batch", constants=weights(3, 6, 5), shape=(3, 7, 6)),
    "shuffle": Case(
        SHUFFLE,
        "select-in-weights-before",
        "TRANSPOSE",
        constants=weights(6, 4, 1, 1) | {"parts": int64s(1, 2, 3, 6, 6), "whole": int64s(1, 6, 6, 6)},
    ),
    "gather": Case(
        one("Gather", "x,i", axis=1), "select-by-conv", constants={"i": int64s(*[3, 0, 2] * 4)}, shape=(5, 4)
    ),
    "reflection": Case(
        one("Pad", "x,p", mode="reflect"), "pad-as-slices", constants={"p": int64s(0, 0, 2, 2, 0, 0, 2, 2)}
    ),
    "pad value": Case(
        one("Pad", "x,p,v"),
        "pad-by-adding-border",
        "CONCATENATION",
        constants={"p": int64s(0, 0, 1, 1, 0, 0, 1, 1), "v": np.float32(1)},
    ),
    "tile": Case(one("Tile", "x,r"), "tile-as-concat", constants={"r": int64s(1, 1, 2, 3)}),
    "nearest": Case(rewrite="resize-as-copies", **resize(3)),
    "nearest by 4": Case(rewrite="resize-in-steps", **resize(4)),
    "wide logistic": Case(
        one("Sigmoid"), "halve-channels", limits={"LOGISTIC": "input: {elements: {max: 5000}}"}, shape=(1, 40, 400)
    ),
}


def profile_for(case, folder):
    ops = [op for op in SMALL_DEVICE.split() if op not in case.lacks.split()]
    lines = [f"  {op}: {{{case.limits.get(op, '')}}}" for op in ops]
    path = folder / "device.yaml"
    path.write_text("\n".join(["version: 1", "name: device", "format: tflite", "source: made up", "ops:", *lines]))
    return path, set(ops)


def quantized(case, folder):
    """The case in the QDQ form, with one encoding for the input and another for all that is computed."""
    constants = {"zero": np.int8(0), "x_scale": np.float32(0.04), "x_zero": np.int8(-9), "w_scale": np.float32(1 / 60)}
    constants |= case.constants | {"scale": np.float32(0.03), "shift": np.int8(-30)}
    nodes = [node("DequantizeLinear", "stored,x_scale,x_zero", "x")]
    if "w" in constants:
        constants["w_stored"] = np.round(constants.pop("w") * 60).astype(np.int8)
        nodes.append(node("DequantizeLinear", "w_stored,w_scale,zero", "w"))
    for layer in map(copy.deepcopy, case.nodes):
        result = layer.output[0]
        layer.output[0] = f"{result}_real"
        nodes += [layer, node("QuantizeLinear", f"{result}_real,scale,shift", f"{result}_stored")]
        nodes.append(node("DequantizeLinear", f"{result}_stored,scale,shift", result))
    return save(folder, nodes[:-1], {"stored": np.zeros(case.shape, np.int8)}, constants)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("name", CASES)
def test_is_legalized_and_keeps_its_values(name, dtype, tmp_path):
    case = CASES[name]
    source = save(tmp_path, case.nodes, {"x": 2 * floats(*case.shape)}, case.constants)
    if dtype == "int8":
        source = quantized(case, tmp_path)
    flags = ["--channels-last"] if len(case.shape) == 4 else []
    plain = convert(source, tmp_path / "plain.tflite", *flags)
    profile, ops = profile_for(case, tmp_path)
    converted = tmp_path / "converted.tflite"
    report = opfit_json("convert", source, "-o", converted, "--target", profile, "--no-verify", *flags, *case.flags)

    assert set(Written(converted).ops) <= ops
    if rewrite := (dtype == "int8" and case.int8_rewrite) or case.rewrite:
        assert rewrite in str(report["rewrites"])
    reference = vendors.load(plain, reference=True)
    shape = tuple(reference.interpreter.get_input_details()[0]["shape"])
    x = 2 * floats(*shape) if dtype == "float32" else np.random.default_rng(0).integers(-128, 128, shape, np.int8)
    for runtime in (vendors.load(converted), vendors.load(converted, reference=True)):
        vendors.assert_close(runtime([x]), reference([x]), case.tolerance, case.steps)


@pytest.mark.parametrize("name", ["leaky relu, no prelu", "hard swish", "padded max pool", "padded average"])
def test_rewritten_in_float_and_then_calibrated(name, tmp_path):
    case = CASES[name]
    source = save(tmp_path, [node("Add", "half,half", "x"), *case.nodes], {"half": floats(*case.shape)}, case.constants)
    profile, ops = profile_for(case, tmp_path)
    flags = ["--target", profile, "--calibrate", tmp_path / "in.npz", "--io-type", "int8"]
    converted = convert(source, tmp_path / "converted.tflite", *flags)
    assert set(Written(converted).ops) <= ops

    runtime = vendors.load(converted)
    scale, zero_point = runtime.interpreter.get_input_details()[0]["quantization"]
    stored = np.clip(np.round(floats(*case.shape) / 2 / scale) + zero_point, -128, 127)  # well inside the ranges seen
    expected = vendors.run(source, [np.float32((stored - zero_point) * scale)])
    inner_step = 2 * scale  # that of x; a corner's average multiplies half of it by 9 / 4
    scale, zero_point = runtime.interpreter.get_output_details()[0]["quantization"]
    got = (runtime([stored.astype(np.int8)])[0].astype(np.float32) - zero_point) * np.float32(scale)
    np.testing.assert_allclose(got, expected[0], rtol=0, atol=2 * inner_step + scale)


def test_a_max_pool_padded_with_minus_infinity_is_calibrated(tmp_path):
    case = CASES["padded max pool"]
    source = save(tmp_path, case.nodes, {"x": floats(*case.shape)})
    written = Written(convert(source, tmp_path / "m.tflite", "--calibrate", tmp_path / "in.npz", "--io-type", "int8"))
    assert set(written.ops) <= {"TRANSPOSE", "PAD", "PADV2", "MAX_POOL_2D"}
