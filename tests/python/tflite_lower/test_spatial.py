"""Convolutions, pools and resizing, at fixed and at dynamic sizes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.onnx_importing import floats, node
from support.tflite_lowering import check


def pairs(least, most):
    return st.lists(st.integers(least, most), min_size=2, max_size=2)


def check_image(folder, nodes, channels, constants=None, dynamic=False):
    resized = [[floats(2, channels, 14, 9)], [floats(1, channels, 8, 17)]] if dynamic else []
    inputs = {"x": floats(1, channels, 11, 12)}
    return check(folder, nodes, inputs, constants, resized, dynamic=(0, 2, 3) if dynamic else ())


@pytest.mark.parametrize("groups", [1, 2, 4])
@given(pairs(1, 3), pairs(1, 3), pairs(1, 2), pairs(0, 2), pairs(0, 2), st.booleans())
def test_conv_takes_in_its_activation(folder, groups, kernel, strides, dilations, before, after, dynamic):
    conv = node("Conv", "x,w,b", "sums", strides=strides, dilations=dilations, pads=before + after, group=groups)
    constants = {"w": floats(8, 4 // groups, *kernel), "b": floats(8)}
    written = check_image(folder, [conv, node("Relu", "sums")], 4, constants, dynamic)
    assert ("DEPTHWISE_CONV_2D" if groups == 4 else "CONV_2D") in written.ops
    assert "RELU" not in written.ops


def test_same_padding_needs_no_pad_at_dynamic_sizes(folder):
    conv = node("Conv", "x,w", strides=[2, 2], auto_pad="SAME_UPPER")
    written = check_image(folder, [conv], 3, {"w": floats(4, 3, 3, 3)}, dynamic=True)
    assert written.ops == ["TRANSPOSE", "CONV_2D", "TRANSPOSE"]


@given(pairs(2, 4), pairs(1, 3), pairs(0, 1), pairs(0, 1), pairs(0, 2), st.booleans())
def test_transposed_conv(folder, kernel, strides, before, after, extra, dynamic):
    extra = [cells % stride for cells, stride in zip(extra, strides, strict=True)]
    conv = node("ConvTranspose", "x,w,b", strides=strides, pads=before + after, output_padding=extra)
    assert "TRANSPOSE_CONV" in check_image(folder, [conv], 3, {"w": floats(3, 2, *kernel), "b": floats(2)}, dynamic).ops


@given(st.sampled_from(["MaxPool", "AveragePool"]), pairs(2, 3), pairs(1, 2), pairs(0, 1), pairs(0, 1), st.booleans())
def test_pool(folder, op, kernel, strides, before, after, dynamic):
    check_image(folder, [node(op, "x", kernel_shape=kernel, strides=strides, pads=before + after)], 3, None, dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("mode", "coordinates", "rounding", "op"),
    [
        ("nearest", "asymmetric", "floor", "RESIZE_NEAREST_NEIGHBOR"),
        ("nearest", "half_pixel", "round_prefer_floor", "RESIZE_NEAREST_NEIGHBOR"),
        ("linear", "pytorch_half_pixel", None, "RESIZE_BILINEAR"),
        ("linear", "asymmetric", None, "RESIZE_BILINEAR"),
        ("linear", "align_corners", None, "RESIZE_BILINEAR"),
    ],
)
def test_upsampling_is_one_op(folder, mode, coordinates, rounding, op, dynamic):
    resize = node("Resize", "x,,s", mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
    assert op in check_image(folder, [resize], 3, {"s": np.float32([1, 1, 2, 3])}, dynamic).ops
