"""What the ops become, and which forms are refused. These tests need no TensorFlow."""

import math

import numpy as np
import pytest
from support.cli import convert, opfit
from support.tensorflow_files import constant, field, node, placeholder, repeated, save_graph

from support import vendors

COMPLEX64 = field(6, 8)


def integers(*values):
    return field(1, repeated(3, values))


def convolution(name, x, weights, op="Conv2D", **attributes):
    return node(name, op, x, weights, **{"strides": integers(1, 1, 1, 1), "padding": "VALID", **attributes})


def fake_quant(name, x, low, high, **attributes):
    return node(name, "FakeQuantWithMinMaxArgs", x, min=low, max=high, **attributes)


def quantized_layers(weight_range):
    """Three layers as quantization-aware training leaves them, and a pool."""
    random = np.random.default_rng(0)
    nodes = [placeholder("x", [1, 8, 8, 4]), fake_quant("0", "x", -1.0, 1.1)]
    for i, (op, outputs) in enumerate([("Conv2D", 4), ("DepthwiseConv2dNative", 1), ("Conv2D", 4)]):
        nodes += [
            constant(f"{i}/weights", random.uniform(*weight_range, [2, 2, 4, outputs])),
            constant(f"{i}/bias", random.uniform(0, 1, 4)),
            fake_quant(f"{i}/rounded", f"{i}/weights", *weight_range, narrow_range=True),
            convolution(f"{i}/sums", str(i), f"{i}/rounded", op),
            node(f"{i}/biased", "BiasAdd", f"{i}/sums", f"{i}/bias"),
            node(f"{i}/active", "Relu6", f"{i}/biased"),
            fake_quant(str(i + 1), f"{i}/active", 0.0, 5.9),
        ]
    return nodes


@pytest.mark.parametrize("weight_range", [(-0.5, 0.5), (-0.3, 0.5)])
def test_fake_quant_gives_integer_layers_with_nothing_between(tmp_path, weight_range):
    source = save_graph(tmp_path, quantized_layers(weight_range))
    runtime = vendors.load(convert(source, tmp_path / "result.tflite"))
    assert runtime.ops() == ["QUANTIZE", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D", "DEQUANTIZE"]


def test_fake_quant_nudges_its_range_so_that_zero_is_a_level(tmp_path):
    source = save_graph(tmp_path, [placeholder("x", [5]), fake_quant("y", "x", -0.4, 2.6, num_bits=2)])
    [found] = vendors.run(convert(source, tmp_path / "result.onnx"), [np.float32([-1, 0, 0.6, 2.4, 9])])
    np.testing.assert_allclose(found, [0, 0, 1, 2, 3], atol=1e-6)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
@pytest.mark.parametrize(("op", "function"), [("Log1p", np.log1p), ("Expm1", np.expm1)])
def test_log1p_and_expm1_keep_their_precision_near_zero(tmp_path, op, function, suffix):
    sizes = np.geomspace(1e-12, 0.9, 100)
    x = np.float32([*-sizes, 0, *sizes, 20])
    source = save_graph(tmp_path, [placeholder("x", [len(x)]), node("y", op, "x")])
    [found] = vendors.run(convert(source, tmp_path / f"result{suffix}"), [x])
    np.testing.assert_allclose(found, function(np.float64(x)), rtol=3e-6)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
def test_erfc_keeps_its_precision_in_the_tail(tmp_path, suffix):
    x = np.float32([*np.linspace(-6, 9, 301), 1e30])
    source = save_graph(tmp_path, [placeholder("x", [len(x)]), node("y", "Erfc", "x")])
    [found] = vendors.run(convert(source, tmp_path / f"result{suffix}"), [x])
    np.testing.assert_allclose(found, [math.erfc(each) for each in x], rtol=1e-4, atol=2e-38)


def test_a_gelu_that_is_written_with_erfc_becomes_one_layer(tmp_path):
    nodes = [
        placeholder("x", [40]),
        constant("half", 0.5),
        constant("root", 0.5**0.5),
        node("halved", "Mul", "half", "x"),
        node("negated", "Neg", "x"),
        node("scaled", "Mul", "negated", "root"),
        node("gate", "Erfc", "scaled"),
        node("y", "Mul", "halved", "gate"),
    ]
    result = convert(save_graph(tmp_path, nodes), tmp_path / "result.tflite")
    assert vendors.load(result).ops() == ["GELU"]
    x = np.linspace(-5, 5, 40, dtype=np.float32)
    expected = [each / 2 * math.erfc(-each / 2**0.5) for each in x]
    np.testing.assert_allclose(vendors.run(result, [x])[0], expected, atol=2e-6)


def test_a_convolution_between_space_and_batch_becomes_a_dilated_one(tmp_path):
    nodes = [
        placeholder("x", [1, 8, 8, 2]),
        constant("blocks", [2, 2], dtype="int32"),
        constant("margins", [[2, 2], [2, 2]], dtype="int32"),
        constant("crops", [[0, 0], [0, 0]], dtype="int32"),
        constant("weights", np.arange(36).reshape(3, 3, 2, 2)),
        node("apart", "SpaceToBatchND", "x", "blocks", "margins"),
        convolution("sums", "apart", "weights"),
        node("y", "BatchToSpaceND", "sums", "blocks", "crops"),
    ]
    assert vendors.load(convert(save_graph(tmp_path, nodes), tmp_path / "result.tflite")).ops() == ["CONV_2D"]


IMAGE = [placeholder("x", [-1, 4, 4, 2]), constant("weights", np.ones([1, 1, 2, 2]))]
SPECTRUM = [placeholder("x", [8]), constant("length", [8], dtype="int32"), node("z", "RFFT", "x", "length")]
BOXES = [
    placeholder("x", [5, 4]),
    placeholder("scores", [5]),
    constant("most", 3, dtype="int32"),
    constant("half", 0.5),
]

REFUSALS = {
    "which of": [*IMAGE, node("y", "Squeeze", "x")],
    "along the batch and the channels": [*IMAGE, convolution("y", "x", "weights", strides=integers(2, 1, 1, 1))],
    "NCHW_VECT_C": [*IMAGE, convolution("y", "x", "weights", data_format="NCHW_VECT_C")],
    "attribute novel": [*IMAGE, convolution("y", "x", "weights", novel=1)],
    "must all be positive": [*IMAGE, convolution("y", "x", "weights", strides=integers(1, 0, 1, 1))],
    "no valid range": [*IMAGE, fake_quant("y", "x", 1.0, -1.0)],
    "computed at run time": [*IMAGE, placeholder("top", []), node("y", "FakeQuantWithMinMaxVars", "x", "top", "top")],
    "complex result leaves": [*SPECTRUM, node("y", "Identity", "z", T=COMPLEX64)],
    "not supported on complex": [*SPECTRUM, node("root", "Sqrt", "z", T=COMPLEX64), node("y", "Real", "root")],
    "soft suppression": [*BOXES, node("y", "NonMaxSuppressionV5", "x", "scores", "most", "half", "half", "half")],
    "--freeze": [placeholder("x", [1, 3, 129]), placeholder("rate", [], "int32"), node("y", "Mfcc", "x", "rate")],
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_what_cannot_be_imported_faithfully_is_refused(tmp_path, reason):
    result = tmp_path / "result.onnx"
    done = opfit("convert", save_graph(tmp_path, REFUSALS[reason]), "-o", result, "--no-verify", status=1)
    assert reason in " ".join(done.stderr.split())
    assert not result.exists()
