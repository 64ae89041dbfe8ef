import numpy as np
import openvino as ov
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert
from support.ir_models import check, layer, layer_types, noise, save
from support.small_models import op_types

from support import vendors

UNPADDED = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}


def grid(levels, zero, scale):
    return np.float32(-zero) * scale, np.float32(levels - 1 - zero) * scale


def fake_quantize(x, inner, outer, levels=256):
    return layer("FakeQuantize", 1, x, *inner, *outer, levels=levels)


def widened(stored):
    return layer("Convert", 1, stored, destination_type="f32")


@settings(max_examples=14)
@given(st.sampled_from([2, 16, 255, 256, 1024]), st.floats(0, 1), st.booleans(), st.booleans(), st.booleans())
def test_fake_quantize(levels, place, is_on_grid, per_channel, ranges_differ):
    scale = np.float32(3 / levels) * (np.float32([1, 0.7, 0.3]).reshape(1, 3, 1) if per_channel else np.float32(1))
    outer = grid(levels, round(place * (levels - 1)) + (0 if is_on_grid else 0.3), scale)
    inner = (np.float32([-1, -0.3, 0.2]).reshape(3, 1), np.float32(1.1)) if ranges_differ else outer

    def inspect(path):
        if path.suffix == ".onnx":
            assert ("QuantizeLinear" in op_types(path)) == (is_on_grid and levels > 2)
        else:
            assert "FakeQuantize" in layer_types(path)

    check(lambda x: fake_quantize(x, inner, outer, levels), noise(2, 3, 9), inspect=inspect, tolerance=3e-4)


@pytest.mark.parametrize(("element", "low", "high"), [("i8", -128, 127), ("u8", 0, 255), ("i4", -8, 7), ("u4", 0, 15)])
@pytest.mark.parametrize("blocks", [1, 4])
def test_compressed_weights_stay_small(element, low, high, blocks):
    random = np.random.default_rng(0)

    def stored(*shape):
        values = random.integers(low, high + 1, shape).ravel().tolist()
        return widened(ov.op.Constant(getattr(ov.Type, element), ov.Shape(shape), values))

    def build(x):
        shifted = layer("Subtract", 1, stored(63, blocks, 128 // blocks), stored(63, blocks, 1))
        weights = layer("Multiply", 1, shifted, np.abs(noise(63, blocks, 1)) + 0.1)
        matrix = layer("Reshape", 1, weights, [63, 128], special_zero=False)
        return layer("MatMul", 1, x, matrix, transpose_a=False, transpose_b=True)

    def inspect(path):
        assert (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size < 63 * 128 * 1.5

    # OpenVINO may quantize inputs to 8 bits unasked, so use values that 8 bits hold exactly.
    check(build, np.sign(noise(2, 128)), inspect=inspect)


@pytest.mark.parametrize("groups", [1, 2, 16])
def test_int8_convolution_runs_on_integer_kernels(tmp_path, groups):
    def build(x):
        lead = (16,) if groups == 1 else (groups, 16 // groups)
        weights = np.random.default_rng(0).integers(-60, 60, (*lead, 16 // groups, 3, 3)).astype(np.int8)
        real = layer("Multiply", 1, widened(weights), np.abs(noise(*lead, 1, 1, 1)) / 100 + 0.001)
        rounded = fake_quantize(x, *[grid(256, 100, np.float32(0.03))] * 2)
        return layer("Convolution" if groups == 1 else "GroupConvolution", 1, rounded, real, **UNPADDED)

    def kernels(path):
        infos = [op.get_rt_info() for op in vendors.load(path).model.get_runtime_model().get_ops()]
        return [info["runtimePrecision"].astype(str) for info in infos if info["layerType"] == "Convolution"]

    x = noise(1, 16, 6, 6)
    source = save(tmp_path / "source.xml", build, [x])
    result = convert(convert(source, tmp_path / "between.onnx"), tmp_path / "result.xml")
    vendors.assert_close(vendors.run(result, [x]), vendors.run(source, [x]), 1e-3)
    assert kernels(result) == kernels(source)
    assert set(kernels(result)) <= {"u8", "i8"}


def test_integers_between_fake_quantize_and_dequantization_are_one_round_trip():
    def build(x):
        steps = fake_quantize(x, grid(256, 77, np.float32(0.02)), (0.0, 255.0))
        stored = layer("Convert", 1, steps, destination_type="u8")
        return layer("Multiply", 1, layer("Subtract", 1, widened(stored), widened(np.uint8(77))), 0.02)

    def inspect(path):
        assert op_types(path) == ["QuantizeLinear", "DequantizeLinear"]

    check(build, noise(3, 7), to=["onnx"], inspect=inspect)


def test_half_weights_stay_half(tmp_path):
    x = noise(1, 8, 5, 5)
    source = save(
        tmp_path / "source.xml", lambda x: layer("Convolution", 1, x, noise(8, 8, 3, 3), **UNPADDED), [x], half=True
    )
    result = convert(source, tmp_path / "result.xml")
    assert result.with_suffix(".bin").stat().st_size == 8 * 8 * 9 * 2
    assert 'name="decompression"' in result.read_text()
    vendors.assert_close(vendors.run(result, [x]), vendors.run(source, [x]))
