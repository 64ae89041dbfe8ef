import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert
from support.ir_models import check, layer, noise

from support import onnx_importing, vendors


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


open_axes = st.sampled_from([(), (0, 2, 3)])
auto_pads = st.sampled_from(["explicit", "valid", "same_upper", "same_lower"])
windows = st.fixed_dictionaries(
    {"strides": pairs(1, 3), "pads_begin": pairs(0, 1), "pads_end": pairs(0, 1), "auto_pad": auto_pads}
)


@given(windows, pairs(1, 2), pairs(1, 3), open_axes)
def test_convolutions(window, dilations, kernel, axes):
    def build(x):
        return [
            layer("Convolution", 1, x, noise(3, 4, *kernel), dilations=dilations, **window),
            layer("GroupConvolution", 1, x, noise(2, 3, 2, *kernel), dilations=dilations, **window),
        ]

    check(build, noise(2, 4, 7, 8), open_axes=axes)


@settings(max_examples=14)
@given(windows, pairs(2, 4), pairs(0, 1), st.booleans())
def test_transposed_convolutions(window, kernel, extra, is_sized):
    window = window | {
        "dilations": [1, 1],
        "output_padding": [min(e, s - 1) for e, s in zip(extra, window["strides"], strict=True)],
    }
    sizes = [[3 * window["strides"][0], 4 * window["strides"][1]]] if is_sized and "same" in window["auto_pad"] else []

    def build(x):
        return [
            layer("ConvolutionBackpropData", 1, x, noise(4, 3, *kernel), *sizes, **window),
            layer("GroupConvolutionBackpropData", 1, x, noise(2, 2, 3, *kernel), *sizes, **window),
        ]

    check(build, noise(1, 4, 3, 4))


@settings(max_examples=14)
@given(windows, pairs(3, 4), st.sampled_from(["floor", "ceil", "ceil_torch"]), st.booleans(), open_axes)
def test_pools(window, kernel, rounding, excludes, axes):
    window = window | {"strides": [min(stride, 2) for stride in window["strides"]]}

    def build(x):
        options = window | {"kernel": kernel, "rounding_type": rounding}
        opset = 14 if rounding == "ceil_torch" else 1
        return [
            layer("MaxPool", opset, x, dilations=[1, 1], **options).output(0),
            layer("AvgPool", opset, x, **options, **{"exclude-pad": excludes}),
        ]

    check(build, noise(1, 2, 7, 8), open_axes=axes)


@given(st.integers(0, 2), st.integers(0, 1), open_axes)
def test_max_pool_indices(axis, pad, axes):
    options = {"kernel": [2, 3], "strides": [2, 2], "dilations": [1, 1], "pads_begin": [pad, pad], "pads_end": [pad, 0]}
    check(
        lambda x: layer("MaxPool", 14, x, axis=axis, index_element_type="i32", **options),
        noise(2, 3, 6, 7),
        open_axes=axes,
    )


@given(st.integers(1, 2), st.integers(1, 2), st.booleans())
def test_deformable_convolution(groups, offset_groups, is_masked):
    options = {"strides": [1, 2], "dilations": [2, 1], "pads_begin": [1, 1], "pads_end": [1, 0], "group": groups}
    options |= {"deformable_group": offset_groups, "bilinear_interpolation_pad": True}

    def build(x, offsets):
        masks = [noise(1, 4 * offset_groups, 5, 3)] if is_masked else []
        return layer("DeformableConvolution", 8, x, offsets, noise(2, 4 // groups, 2, 2), *masks, **options)

    check(build, noise(1, 4, 5, 6), noise(1, 8 * offset_groups, 5, 3), to=["onnx"])


@given(pairs(1, 7))
def test_adaptive_pools(sizes):
    def build(x):
        return [
            layer("AdaptiveAvgPool", 8, x, sizes),
            layer("AdaptiveMaxPool", 8, x, sizes, index_element_type="i32").output(0),
        ]

    check(build, noise(1, 2, 6, 7))


@settings(max_examples=20)
@given(
    st.sampled_from(["nearest", "linear", "linear_onnx", "cubic"]),
    st.sampled_from(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]),
    st.sampled_from(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"]),
    st.lists(st.sampled_from([0.5, 1.0, 1.5, 2.0]), min_size=2, max_size=2),
)
def test_interpolate(mode, coordinates, rounding, scales):
    def build(x):
        options = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        sizes = [int(6 * scales[0]), int(8 * scales[1])]
        return [
            layer("Interpolate", 4, x, sizes, scales, [2, 3], shape_calculation_mode="scales", **options),
            layer("Interpolate", 11, x, sizes, [2, 3], shape_calculation_mode="sizes", **options),
        ]

    check(build, noise(1, 2, 6, 8))


@given(st.sampled_from(["nearest", "linear"]), st.booleans(), pairs(2, 11))
def test_first_interpolate(mode, aligns, sizes):
    options = {"axes": [2, 3], "mode": mode, "align_corners": aligns, "antialias": False}
    check(lambda x: layer("Interpolate", 1, x, sizes, **options), noise(1, 2, 5, 7))


@given(st.sampled_from(["bilinear_pillow", "bicubic_pillow"]), pairs(2, 11))
def test_antialiased_interpolate(mode, sizes):
    options = {"mode": mode, "shape_calculation_mode": "sizes", "cube_coeff": -0.5}
    check(lambda x: layer("Interpolate", 11, x, sizes, [2, 3], **options), noise(1, 2, 6, 7))


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
def test_nearest_positions_on_the_boundary_of_two_cells(rounding, tmp_path):
    x = noise(1, 1, 26, 28)
    options = {"mode": "nearest", "nearest_mode": rounding}
    check(lambda x: layer("Interpolate", 11, x, [7, 19], [2, 3], shape_calculation_mode="sizes", **options), x)
    resize = onnx_importing.node("Resize", "x,,,sizes", **options)
    source = onnx_importing.save(tmp_path, [resize], {"x": x}, {"sizes": onnx_importing.int64s(1, 1, 7, 19)})
    vendors.assert_close(vendors.run(convert(source, tmp_path / "model.xml"), [x]), vendors.run(source, [x]))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolated_bytes_are_rounded_and_saturate(mode):
    pixels = np.random.default_rng(0).integers(0, 255, (1, 6, 8, 3), np.uint8, endpoint=True)
    options = {"mode": mode, "shape_calculation_mode": "sizes"}
    check(lambda x: layer("Interpolate", 11, x, [12, 4], [1, 2], **options), pixels)


def test_interpolate_channels_last_and_dynamic():
    options = {"mode": "nearest", "shape_calculation_mode": "scales", "nearest_mode": "floor"}
    check(lambda x: layer("Interpolate", 11, x, [2.0, 3.0], [1, 2], **options), noise(1, 4, 5, 3), open_axes=[1, 2])


@given(
    st.sampled_from(["bilinear", "nearest", "bicubic"]),
    st.sampled_from(["zeros", "border", "reflection"]),
    st.booleans(),
)
def test_grid_sample(mode, padding, aligns):
    options = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
    grid = np.clip(noise(1, 3, 4, 2), -0.97, 0.97) if mode == "bicubic" else noise(1, 3, 4, 2)
    check(lambda x, at: layer("GridSample", 9, x, at, **options), noise(1, 2, 5, 6), grid)
