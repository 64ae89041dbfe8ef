"""Graphs whose plainest form OpenVINO's CPU plugin rejects or gets wrong, since it fuses or reorders their layers."""

from xml.etree import ElementTree

import numpy as np
import pytest
from support.ir_models import layer_types
from support.small_faults import check_as_ir, int8s, source_of
from support.small_models import noise


@pytest.mark.parametrize("filters", [1, 2])
def test_a_pointwise_convolution_with_quantized_weights_keeps_its_stride(tmp_path, filters):
    text = """(float[1,5,5,5] x) => (float[] y) {
        image = Transpose<perm = [0, 3, 1, 2]>(x)  filters = DequantizeLinear(w, fine, zero)
        sums = Conv<strides = [2, 2]>(image, filters)  y = Transpose<perm = [0, 2, 3, 1]>(sums) }"""
    check_as_ir(source_of(tmp_path, text, w=int8s(filters, 5, 1, 1)), [noise(1, 5, 5, 5)])


@pytest.mark.parametrize(("rows", "weights"), [((1, 2, 1, 1), (1, 2, 1, 1)), ((1, 1, 1, 1), (1, 1, 1, 6))])
def test_quantized_weights_are_a_batch_of_vectors(tmp_path, rows, weights):
    text = f"""(int8{list(rows)} x) => (int8[] y) {{
        real = DequantizeLinear(x, fine, zero)  matrices = DequantizeLinear(w, fine, zero)
        product = MatMul(real, matrices)  sum = Add(product, bias)  y = QuantizeLinear(sum, coarse, zero) }}"""
    check_as_ir(source_of(tmp_path, text, w=int8s(*weights), bias=noise(weights[-1])), [int8s(*rows)])


def test_scales_lie_along_the_last_axis_of_a_dynamic_shape(tmp_path):
    text = """(float[n,4,3] x) => (float[] y) {
        q = QuantizeLinear<axis = 2>(x, scales, zeros)  y = DequantizeLinear<axis = 2>(q, scales, zeros) }"""
    source = source_of(tmp_path, text, scales=np.float32([0.01, 0.02, 0.05]), zeros=np.int8([0, 3, -5]))
    check_as_ir(source, [noise(2, 4, 3)])


def test_one_channel_is_tiled_at_rank_6(tmp_path):
    """At rank 4 the plugin may take the tensor for channels last. That depends on the layers around it, so the written
    form is checked too."""
    source = source_of(tmp_path, "(float[3,1,2,3] x) => (float[] y) { y = Tile(x, repeats) }", repeats=[2, 1, 3, 3])
    result = check_as_ir(source, [noise(3, 1, 2, 3)])
    assert len(ElementTree.parse(result).findall(".//layer[@type='Tile']/output/port/dim")) == 6


def test_a_dynamic_pool_is_wider_than_its_input(tmp_path):
    text = """(float[1,2,h,4,1] x) => (float[] y) {
        tall = Pad(x, pads)
        y = MaxPool<kernel_shape = [3, 3, 2], strides = [2, 2, 2], pads = [1, 0, 0, 0, 0, 0], ceil_mode = 1>(tall) }"""
    check_as_ir(source_of(tmp_path, text, pads=[0, 0, 1] + [0] * 7), [noise(1, 2, 6, 4, 1)])


@pytest.mark.parametrize("is_then", [False, True])
@pytest.mark.parametrize(
    "reader",
    ["ConvTranspose<strides = [3, 2]>(second, w)", "Resize(second, , scales)"],
)
def test_a_dynamic_result_of_an_if_is_not_overwritten(tmp_path, reader, is_then):
    text = f"""(float[n,3,5,3] x, float[n,1,5,3] z, bool flag) => (float[] first, float[] y) {{
        image = Sin(x)
        first, second = If<
            then_branch = a () => (float[] sum, float[] same) {{ sum = Add(image, z)  same = Identity(image) }},
            else_branch = b () => (float[] bent, float[] product) {{ bent = Tanh(image)  product = Mul(image, z) }}
        >(flag)
        y = {reader} }}"""
    source = source_of(tmp_path, text, w=noise(3, 3, 1, 3), scales=np.float32([1, 1, 1, 3]))
    check_as_ir(source, [noise(2, 3, 5, 3), noise(2, 1, 5, 3), np.array(is_then)])


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
def test_a_nearest_resize_of_a_dynamic_size_keeps_its_ties(tmp_path, rounding):
    manner = f'coordinate_transformation_mode = "half_pixel_symmetric", nearest_mode = "{rounding}"'
    text = f"(float[1,2,h,3] x) => (float[] y) {{ y = Resize<{manner}>(x, , scales) }}"
    source = source_of(tmp_path, text, scales=np.float32([1, 1, 1.5, 1]))
    for height in range(2, 8):
        check_as_ir(source, [noise(1, 2, height, 3)])


def test_one_channel_is_narrower_than_a_strided_kernel(tmp_path):
    """The stride goes wrong only with AVX-512, so the written form is checked too."""
    text = """(float[n,1,h,1] x) => (float[] y) { y = Conv<strides = [1, 3], pads = [0, 2, 0, 2]>(x, w, bias) }"""
    result = check_as_ir(source_of(tmp_path, text, w=noise(3, 1, 2, 3), bias=noise(3)), [noise(2, 1, 5, 1)])
    assert "Convolution" in layer_types(result) and 'strides="1,1"' in result.read_text().replace(", ", ",")
