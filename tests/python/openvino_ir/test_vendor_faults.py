"""Layers that OpenVINO gets wrong in their plain form: how they are written, and how IR that has them is read."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import convert
from support.ir_models import layer, noise

from support import ir_models, vendors


def converted(folder, text, **constants):
    """The source and its IR, both loaded."""
    model = parser.parse_model('<ir_version: 9, opset_import: ["": 19]> net ' + text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items())
    onnx.save(model, folder / "source.onnx")
    return vendors.load(folder / "source.onnx"), vendors.load(convert(folder / "source.onnx", folder / "result.xml"))


@pytest.mark.parametrize("multiple", [2, 4, 7])
def test_negative_sizes_are_divided_downwards(tmp_path, multiple):
    text = """(float[h,w] x) => (float[] padded, int64[] down, int64[] by_size) {
        size = Shape(x)  below = Neg(size)  missing = Mod(below, multiple)  pads = Concat<axis = 0>(none, missing)
        padded = Pad(x, pads)  less = Sub(multiple, size)  down = Mod(less, multiple)  by_size = Mod(less, size) }"""
    source, result = converted(tmp_path, text, multiple=multiple, none=[0, 0])
    for shape in [(1, 2), (9, 11), (8, 28), (13, 3)]:
        vendors.assert_close(result([noise(*shape)]), source([noise(*shape)]))


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(4, 2, 1), (3, 2, 1), (2, 2, 0), (5, 3, 2)])
def test_a_ceil_mode_average_is_written_with_its_divisor(tmp_path, kernel, stride, pad):
    window = f"kernel_shape = [{kernel}, {kernel}], strides = [{stride}, {stride}], ceil_mode = 1"
    text = f"""(float[1,2,h,w] x) => (float[] counted, float[] left_out, float[] padded_first) {{
        counted = AveragePool<{window}, pads = {[pad] * 4}, count_include_pad = 1>(x)
        left_out = AveragePool<{window}, pads = {[pad] * 4}>(x)
        wider = Pad(x, pads)  padded_first = AveragePool<{window}>(wider) }}"""
    source, result = converted(tmp_path, text, pads=[0, 0, 1, 2, 0, 0, 2, 1])
    for size in range(5, 9):
        x = noise(1, 2, size, size + 3)
        vendors.assert_close(result([x]), source([x]))


@pytest.mark.parametrize("open_axes", [(), (2, 3)])
@pytest.mark.parametrize(("opset", "rounding"), [(1, "ceil"), (14, "ceil"), (14, "ceil_torch")])
def test_a_ceil_mode_average_is_read_with_openvinos_divisor(opset, rounding, open_axes):
    def pool(x, before, after, excludes):
        window = {"kernel": [4, 3], "strides": [2, 2], "pads_begin": before, "pads_end": after, "auto_pad": "explicit"}
        return layer("AvgPool", opset, x, rounding_type=rounding, **window, **{"exclude-pad": excludes}).output(0)

    def padded(x, amount):
        return layer("Pad", 1, x, [0, 0, 1, amount], [0, 0, 1, 0], 0.0, pad_mode="constant")

    def build(x):
        pads = [([1, 1], [1, 1]), ([1, 0], [0, 0]), ([0, 0], [0, 0])]
        plain = [pool(x, *each, excludes) for each in pads for excludes in (False, True)]
        return [*plain, pool(padded(x, 0), *pads[2], True), pool(padded(x, 2), *pads[0], True)]

    ir_models.check(build, noise(1, 2, 7, 8), open_axes=open_axes, to=("onnx", "tflite", "xml"))


def masked_rows():
    x = noise(1, 3, 20)
    x[0, 0], x[0, 1, ::2], x[0, 2, :8] = -np.inf, -np.inf, np.finfo(np.float32).min
    return x


def test_the_maximum_of_a_masked_row_is_infinite(tmp_path):
    text = """(float[1,n,m] x) => (float[] most, float[] least, bool[] is_masked) {
        most = ReduceMax(x, last)  flipped = Neg(x)  least = ReduceMin(flipped, last)  is_masked = IsInf(most) }"""
    _, result = converted(tmp_path, text, last=[2])
    most = masked_rows().max(2, keepdims=True)
    for got, expected in zip(result([masked_rows()]), [most, -most, np.isinf(most)], strict=True):
        np.testing.assert_array_equal(got, expected)


def test_the_maximum_of_a_masked_window_is_infinite(tmp_path):
    _, result = converted(
        tmp_path, "(float[1,3,20] x) => (float[] y) { y = MaxPool<kernel_shape = [4], strides = [4]>(x) }"
    )
    np.testing.assert_array_equal(result([masked_rows()])[0], masked_rows().reshape(1, 3, 5, 4).max(3))


def test_the_maximum_of_a_masked_row_is_read_as_finite():
    def build(x):
        return [layer("ReduceMax", 1, x, [2]).output(0), layer("ReduceMin", 1, layer("Negative", 1, x), [2]).output(0)]

    ir_models.check(build, masked_rows())


@pytest.mark.parametrize("open_axes", [(), (0,)])
@pytest.mark.parametrize(
    ("shape", "picks", "axis", "batch_dims"),
    [((1, 12, 4), (1, 12), 1, 1), ((1, 12), (1,), 1, 1), ((1, 1, 6, 2), (1, 1, 5), 2, 2), ((1, 3, 6), (1, 3, 2), 2, 2),
     ((3, 6, 2), (3, 5), 1, 1), ((1, 3, 6), (1, 5), 2, 1)],
)  # fmt: skip
def test_a_batch_of_one_is_not_gathered_as_a_batch(tmp_path, shape, picks, axis, batch_dims, open_axes):
    """OpenVINO reads out of bounds there, also where the user fixes a dynamic batch at 1."""
    x, indices = noise(*shape), np.random.default_rng(0).integers(-shape[axis], shape[axis], picks)
    build = lambda *inputs: layer("Gather", 8, *inputs, axis, batch_dims=batch_dims)  # noqa: E731
    result = convert(ir_models.save(tmp_path / "source.xml", build, [x, indices], open_axes), tmp_path / "result.xml")
    if axis == batch_dims and (open_axes or shape[:axis] == (1,) * axis):
        assert '<data batch_dims="1" />' not in result.read_text() or "GatherND" in ir_models.layer_types(result)
    expected = np.stack([np.take(x[at], indices[at], axis - batch_dims) for at in np.ndindex(shape[:batch_dims])])
    (got,) = vendors.run(result, [x, indices])
    np.testing.assert_array_equal(got, expected.reshape(shape[:axis] + picks[batch_dims:] + shape[axis + 1 :]))


@pytest.mark.parametrize("length", ["n", 1_100_000])
@pytest.mark.parametrize(("mode", "scale"), [("linear", 1 / 300), ("nearest", 1 / 64), ("linear", 0.5), ("nearest", 2)])
def test_a_long_signal_is_resized_to_its_length(tmp_path, length, mode, scale):
    manner = f'mode = "{mode}", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
    text = f"(float[1,1,{length}] x) => (float[] y) {{ y = Resize<{manner}>(x, , scales) }}"
    source, result = converted(tmp_path, text, scales=np.float32([1, 1, scale]))
    for size in (1_100_000, 901)[: 2 if length == "n" else 1]:
        x = np.sin(np.arange(size, dtype=np.float32) / 5000)[None, None]
        vendors.assert_close(result([x]), source([x]))
