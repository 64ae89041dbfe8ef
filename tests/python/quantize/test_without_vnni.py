"""Without VNNI, x86 kernels add pairs of uint8 by int8 products in 16 bits. Results must not depend on that."""

import platform
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.cli import convert, needs_full_sweep, opfit
from support.small_models import node, port

from support import ir_models, small_models, tflite_models, vendors, without_vnni

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 kernels saturate")
needs_emulator = pytest.mark.skipif(not shutil.which(without_vnni.EMULATOR[0]), reason="needs qemu-user")

SIGNED_ZERO, UNSIGNED_ZERO = np.int8(0), np.uint8(0)

# The op, the shapes of its input and weights, the weights' axis of output channels, and its attributes.
LAYERS = {
    "conv": ("Conv", (1, 8, 6, 6), (4, 8, 3, 3), 0, {"pads": [1] * 4}),
    "three channels": ("Conv", (1, 3, 6, 6), (4, 3, 3, 3), 0, {"strides": [2, 2]}),
    "one channel": ("Conv", (1, 1, 6, 6), (4, 1, 3, 3), 0, {}),
    "signal": ("Conv", (1, 6, 9), (4, 6, 3), 0, {}),
    "groups": ("Conv", (1, 6, 6, 6), (4, 3, 3, 3), 0, {"group": 2}),
    "depthwise": ("Conv", (1, 16, 6, 6), (16, 1, 3, 3), 0, {"group": 16}),
    "depthwise signal": ("Conv", (1, 5, 9), (5, 1, 4), 0, {"group": 5}),
    "depthwise volume": ("Conv", (1, 5, 4, 4, 4), (5, 1, 3, 3, 3), 0, {"group": 5}),
    "multiplier": ("Conv", (1, 4, 6, 6), (8, 1, 3, 3), 0, {"group": 4}),
    "transposed": ("ConvTranspose", (1, 8, 4, 4), (8, 4, 3, 3), 1, {"strides": [2, 2]}),
    "transposed depthwise": ("ConvTranspose", (1, 8, 4, 4), (8, 1, 3, 3), 0, {"group": 8}),
    "dense": ("Gemm", (3, 33), (8, 33), 0, {"transB": 1}),
    "tokens": ("MatMul", (2, 3, 32), (32, 8), 1, {}),
}


def rounded(x, zero_point, scale="step"):
    return [
        node("QuantizeLinear", f"{x} {scale} {zero_point}", f"{x}_stored"),
        node("DequantizeLinear", f"{x}_stored {scale} {zero_point}", f"{x}_real"),
    ]


def quantized_layer(path, name, zero_point=UNSIGNED_ZERO, weight_zero_point=SIGNED_ZERO, largest=127):
    """A model of one quantized layer, and an input that fills its range."""
    op, shape, weight_shape, axis, attributes = LAYERS[name]
    random = np.random.default_rng(0)
    dtype = weight_zero_point.dtype
    weights = random.integers(-largest, largest + 1, weight_shape) + (128 if dtype == np.uint8 else 0)
    nodes = [
        *rounded("x", "zero"),
        node("DequantizeLinear", "w scales zeros", "w_real", axis=axis),
        node(op, "x_real w_real", "y", **attributes),
        *rounded("y", "middle", "wide_step"),
    ]
    constants = {
        "w": weights.astype(dtype),
        "scales": random.uniform(0.005, 0.01, weight_shape[axis]).astype(np.float32),
        "zeros": np.full(weight_shape[axis], weight_zero_point),
        "step": np.float32(0.01),
        "zero": zero_point,
        "wide_step": np.float32(0.2),
        "middle": np.array(128 if zero_point.dtype == np.uint8 else 0, zero_point.dtype),
    }
    limits = np.iinfo(zero_point.dtype)
    x = (random.integers(limits.min, limits.max + 1, shape) - int(zero_point)).astype(np.float32) * np.float32(0.01)
    return small_models.save(path, nodes, [port("x", shape)], [port("y_real", None)], **constants), [x]


def product_of_activations(path, first, second):
    nodes = [*rounded("a", "first"), *rounded("b", "second"), node("MatMul", "a_real b_real", "y")]
    ports = [port("a", [2, 8, 32]), port("b", [2, 32, 8])]
    source = small_models.save(path, nodes, ports, [port("y", None)], step=np.float32(0.01), first=first, second=second)
    return source, [2 * small_models.noise(2, 8, 32), 2 * small_models.noise(2, 32, 8, seed=1)]


def product_of_stored_input(path):
    nodes = [
        *rounded("a", "first"),
        node("DequantizeLinear", "b step second", "b_real"),
        node("MatMul", "a_real b_real", "y"),
    ]
    ports = [port("a", [8, 32]), port("b", [32, 8], np.int8)]
    constants = {"step": np.float32(0.01), "first": UNSIGNED_ZERO, "second": SIGNED_ZERO}
    inputs = [np.full((8, 32), 2.5, np.float32), np.random.default_rng(0).integers(-128, 128, (32, 8), np.int8)]
    return small_models.save(path, nodes, ports, [port("y", None)], **constants), inputs


def dynamically_quantized(path):
    nodes = [
        node("DynamicQuantizeLinear", "x", "stored step zero"),
        node("MatMulInteger", "stored w zero w_zero", "sums"),
        node("Cast", "sums", "real", to=1),
        node("Mul", "step w_step", "factor"),
        node("Mul", "real factor", "y"),
    ]
    random = np.random.default_rng(0)
    constants = {"w": random.integers(-127, 128, (32, 8), np.int8), "w_zero": SIGNED_ZERO, "w_step": np.float32(0.01)}
    source = small_models.save(path, nodes, [port("x", [8, 32])], [port("y", None)], **constants)
    return source, [2.5 * random.random((8, 32), np.float32)]


def quantized_sources(folder):
    sources = [quantized_layer(folder / f"{name}.onnx", name) for name in LAYERS]
    for name in ("conv", "transposed", "dense"):
        sources.append(quantized_layer(folder / f"signed {name}.onnx", name, np.int8(0)))
        sources.append(quantized_layer(folder / f"shifted {name}.onnx", name, np.int8(-100)))
        for zero_point in (128, 120):
            path = folder / f"unsigned {zero_point} {name}.onnx"
            sources.append(quantized_layer(path, name, weight_zero_point=np.uint8(zero_point)))
    for index, first in enumerate([np.uint8(0), np.int8(0)]):
        sources.append(product_of_activations(folder / f"product {index}.onnx", first, np.int8(0)))
    return [*sources, product_of_stored_input(folder / "stored.onnx"), dynamically_quantized(folder / "dynamic.onnx")]


def exact_output(source, inputs):
    """With its optimiser off, ONNX Runtime computes in float or, for MatMulInteger, saturates itself."""
    return vendors.run(source, inputs, optimize=source.stem == "dynamic")[0]


def largest_errors(sources, results):
    answers = without_vnni.run([(result, inputs) for result, (_, inputs) in zip(results, sources, strict=True)])
    return {
        source.stem: float(np.abs(got[0] - exact_output(source, inputs)).max())
        for (source, inputs), got in zip(sources, answers, strict=True)
    }


@pytest.mark.parametrize("suffix", [".xml", pytest.param(".onnx", marks=[needs_emulator, needs_full_sweep])])
def test_full_range_weights_keep_their_sums(tmp_path, suffix):
    sources = quantized_sources(tmp_path)
    results = [convert(source, source.with_suffix(f".safe{suffix}")) for source, _ in sources]
    # A control: the first layer, converted for VNNI, must go wrong. That proves that the runtime does saturate here.
    fast = convert(
        sources[0][0], tmp_path / f"fast{suffix}", "--target", f"{'onnx' if suffix == '.onnx' else 'openvino'}-vnni"
    )
    errors = largest_errors(
        [*sources, (shutil.copy(sources[0][0], tmp_path / "fast source.onnx"), sources[0][1])], [*results, fast]
    )
    assert errors.pop("fast source") > 0.3
    assert {name: error for name, error in errors.items() if error > 0.2001} == {}  # one step


def test_the_reference_does_not_saturate(tmp_path):
    nodes = [node("MatMulInteger", "x w", "y")]
    ports = [port("x", [8, 32], np.uint8)], [port("y", None, np.int32)]
    source = small_models.save(tmp_path / "source.onnx", nodes, *ports, w=np.full((32, 8), 127, np.int8))
    np.save(tmp_path / "x.npy", np.full((8, 32), 255, np.uint8))
    opfit("run", source, "--on", "onnxruntime:reference", "--data", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert (np.load(tmp_path / "y.npy") == 32 * 255 * 127).all()


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
@pytest.mark.parametrize("suffix", [".xml", pytest.param(".onnx", marks=[needs_emulator, needs_full_sweep])])
def test_calibrated_layers_give_the_same_with_and_without(tmp_path, suffix, mode):
    jobs = []
    for name, (op, shape, weight_shape, _, attributes) in LAYERS.items():
        random = np.random.default_rng(0)
        weights = random.uniform(-0.2, 1, weight_shape).astype(np.float32)
        nodes = [node(op, "x w", "y", **attributes)]
        source = small_models.save(tmp_path / f"{name}.onnx", nodes, [port("x", shape)], [port("y", None)], w=weights)
        x = random.random(shape, np.float32)
        np.save(tmp_path / "x.npy", x)
        flags = ["--calibrate", tmp_path / "x.npy"] if mode == "int8" else ["--quantize", mode]
        jobs.append((convert(source, source.with_suffix(f".{mode}{suffix}"), *flags), [x]))
    for (result, inputs), got in zip(jobs, without_vnni.run(jobs), strict=True):
        options = {"LP_TRANSFORMS_MODE": False} if suffix == ".xml" else {}
        vendors.assert_close(got, vendors.run(result, inputs, **options), tolerance=0.005)


def stored_weights(path):
    return max((numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer), key=np.size)


@pytest.mark.parametrize(
    ("name", "largest", "pays"), [("conv", 127, True), ("conv", 64, False), ("depthwise", 127, False)]
)
def test_only_layers_that_can_saturate_pay(tmp_path, name, largest, pays):
    source, inputs = quantized_layer(tmp_path / "source.onnx", name, np.int8(-128), largest=largest)
    as_onnx, as_ir = convert(source, tmp_path / "result.onnx"), convert(source, tmp_path / "result.xml")
    assert stored_weights(as_onnx).dtype == (np.uint8 if pays else np.int8)
    vendors.assert_close(vendors.run(as_onnx, inputs), vendors.run(source, inputs))
    assert as_ir.with_suffix(".bin").stat().st_size < stored_weights(source).size + 200
    layers = [each.get_rt_info() for each in vendors.load(as_ir).model.get_runtime_model().get_ops()]
    kernels = [
        each["runtimePrecision"].astype(str) for each in layers if each["layerType"].astype(str) == "Convolution"
    ]
    assert kernels == ["u8"]
    assert ("Clamp" in ir_models.layer_types(as_ir)) == pays


@pytest.mark.parametrize("suffix", [".xml", ".onnx"])
@pytest.mark.parametrize("name", ["conv", "groups", "transposed", "dense", "tokens"])
def test_the_safe_form_is_read_back_as_one_layer(tmp_path, name, suffix):
    source, inputs = quantized_layer(tmp_path / "source.onnx", name)
    safe = convert(source, tmp_path / f"safe{suffix}")
    direct, back = convert(source, tmp_path / "direct.tflite"), convert(safe, tmp_path / "back.tflite")
    assert tflite_models.op_names(back) == tflite_models.op_names(direct)
    np.testing.assert_allclose(vendors.run(back, inputs)[0], vendors.run(source, inputs)[0], atol=0.2001)
    plain = convert(safe, tmp_path / "plain.xml", "--target", "openvino-vnni")
    assert "Clamp" not in ir_models.layer_types(plain)
    np.testing.assert_allclose(
        vendors.run(plain, inputs, LP_TRANSFORMS_MODE=False), vendors.run(source, inputs), atol=0.2001
    )
