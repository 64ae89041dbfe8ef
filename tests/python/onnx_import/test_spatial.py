import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.onnx_importing import check, floats, int64s, node, refusal

many = settings(max_examples=20)
open_axes = st.sampled_from([(), (0, 2), (0, 2, 3)])


def lists(low, high, count):
    return st.lists(st.integers(low, high), min_size=count, max_size=count)


def padding(data, rank, most=1):
    mode = data.draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    return {"pads": data.draw(lists(0, most, 2 * rank))} if mode == "NOTSET" else {"auto_pad": mode}


@many
@given(st.data(), st.integers(1, 3), st.integers(1, 2), open_axes)
def test_conv(folder, data, rank, groups, dynamic):
    x = floats(2, 4, *data.draw(lists(5, 8, rank)))
    weights = {"w": floats(6, 4 // groups, *data.draw(lists(1, 3, rank))), "b": floats(6)}
    pads = padding(data, rank)
    dilations = data.draw(lists(1, 2, rank)) if "pads" in pads else None
    conv = node("Conv", "x,w,b", group=groups, strides=data.draw(lists(1, 3, rank)), dilations=dilations, **pads)
    check(folder, [conv], {"x": x}, weights, dynamic=dynamic)


@many
@given(st.data(), st.integers(1, 2), st.integers(1, 2), st.booleans(), open_axes)
def test_conv_transpose(folder, data, rank, groups, has_shape, dynamic):
    sizes, kernel, strides = (data.draw(lists(*bounds, rank)) for bounds in [(3, 5), (2, 4), (1, 2)])
    attributes = padding(data, rank)
    attributes["output_padding"] = [data.draw(st.integers(0, stride - 1)) for stride in strides]
    if has_shape:
        full = [(size - 1) * stride + k for size, stride, k in zip(sizes, strides, kernel, strict=True)]
        attributes["output_shape"] = [size - data.draw(st.integers(0, 1)) for size in full]
        attributes.pop("pads", None)
    layer = node("ConvTranspose", "x,w,b", group=groups, strides=strides, **attributes)
    weights = {"w": floats(4, 3, *kernel), "b": floats(3 * groups)}
    check(folder, [layer], {"x": floats(1, 4, *sizes)}, weights, dynamic=dynamic)


@settings(max_examples=40)
@given(st.data(), st.sampled_from(["MaxPool", "AveragePool", "LpPool"]), st.integers(1, 3), open_axes)
def test_pool(folder, data, op, rank, dynamic):
    attributes = padding(data, rank)
    attributes |= {"kernel_shape": data.draw(lists(2, 3, rank)), "strides": data.draw(lists(1, 2, rank))}
    if "pads" in attributes:
        attributes |= {"ceil_mode": data.draw(st.integers(0, 1)), "dilations": data.draw(lists(1, 2, rank))}
    extra = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op]
    attributes[extra] = data.draw(st.integers(1, 3) if op == "LpPool" else st.integers(0, 1))
    if attributes.get("ceil_mode") and attributes.get("count_include_pad"):
        del attributes["dilations"]  # refused, as runtimes disagree on the divisor
    pool = node(op, "x", "y,indices" if op == "MaxPool" else "y", **attributes)
    check(folder, [pool], {"x": floats(2, 2, *data.draw(lists(5, 8, rank)))}, dynamic=dynamic)


@given(lists(2, 4, 2), open_axes)
def test_unpool_undoes_pool(folder, halves, dynamic):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [node("MaxPool", "x", "p,i", **window), node("Shape", "x", "s"), node("MaxUnpool", "p,i,s", **window)]
    check(folder, nodes, {"x": floats(2, 3, *(2 * half for half in halves))}, dynamic=dynamic)


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"]
ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


@settings(max_examples=60)
@given(
    st.data(),
    st.sampled_from(["nearest", "linear", "cubic"]),
    st.sampled_from(COORDINATES),
    st.sampled_from(["sizes", "scales", "scales at run time"]),
    open_axes,
)
def test_resize(folder, data, mode, coordinates, given_as, dynamic):
    sizes = data.draw(lists(4, 9, 2))
    scales = np.float32([1, 1, *(data.draw(st.sampled_from([0.5, 0.75, 1, 1.5, 2, 4])) for _ in sizes)])
    if coordinates == "align_corners" and given_as == "scales":
        assume(all((scales[2:] * sizes) % 1 == 0))
    rounding = data.draw(st.sampled_from(ROUNDINGS))
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    if mode == "cubic":
        attributes |= {"exclude_outside": data.draw(st.integers(0, 1)), "cubic_coeff_a": -0.5}
    inputs, constants = {"x": floats(1, 2, *sizes)}, {}
    if given_as == "sizes":
        constants["to"] = int64s(1, 2, *data.draw(lists(1, 12, 2)))
    else:
        (constants if given_as == "scales" else inputs)["to"] = scales
    resize = node("Resize", "x,,,to" if given_as == "sizes" else "x,,to", **attributes)
    check(folder, [resize], inputs, constants, dynamic=dynamic)


@many
@given(st.data(), st.integers(1, 5), st.sampled_from([(), (0,)]))
def test_nearest_on_any_axes(folder, data, rank, dynamic):
    scales = np.float32([data.draw(st.sampled_from([0.5, 1, 1, 1.7, 2])) for _ in range(rank)])
    x = floats(*data.draw(lists(2, 4, rank)))
    check(folder, [node("Resize", "x,,s")], {"x": x}, {"s": scales}, dynamic=dynamic)


@many
@given(st.sampled_from([("Upsample", 9), ("Resize", 10)]), st.sampled_from(["nearest", "linear"]), st.data())
def test_old_resize(folder, form, mode, data):
    scale = data.draw(st.sampled_from([1.5, 2, 3] if form[0] == "Upsample" else [0.4, 0.75, 1.5, 2]))
    inputs, scales = {"x": floats(1, 2, *data.draw(lists(3, 8, 2)))}, {"s": np.float32([1, 1, scale, scale])}
    check(folder, [node(form[0], "x,s", mode=mode)], inputs, scales, opset=form[1], dynamic=data.draw(open_axes))


@many
@given(st.sampled_from(["nearest", "linear"]), lists(1, 7, 2), open_axes)
def test_crop_and_resize(folder, mode, sizes, dynamic):
    inputs = {"x": floats(1, 2, 8, 9), "roi": np.float32([0, 0, -0.13, 0.21, 1, 1, 0.83, 1.17])}
    attributes = {"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    check(folder, [node("Resize", "x,roi,,to", **attributes)], inputs, {"to": int64s(1, 2, *sizes)}, dynamic=dynamic)


def test_corners_of_a_fractional_size_are_refused(folder):
    resize = node("Resize", "x,,s", mode="linear", coordinate_transformation_mode="align_corners")
    assert "give sizes" in refusal(folder, [resize], {"x": floats(1, 1, 5, 5)}, {"s": np.float32([1, 1, 0.5, 0.5])})


@given(lists(1, 3, 2), lists(1, 2, 2), lists(0, 1, 4))
def test_col2im(folder, block, strides, pads):
    count = np.prod([(6 + pads[i] + pads[i + 2] - block[i]) // strides[i] + 1 for i in range(2)])
    layer = node("Col2Im", "x,image,block", strides=strides, pads=pads)
    constants = {"image": int64s(6, 6), "block": int64s(*block)}
    check(folder, [layer], {"x": floats(2, 3 * block[0] * block[1], count)}, constants, dynamic=[0])


@given(lists(1, 3, 2), st.integers(1, 2), st.integers(1, 2), st.integers(1, 2))
def test_deform_conv(folder, kernel, stride, groups, offset_groups):
    out = [(size + 2 - k) // stride + 1 for size, k in zip([5, 6], kernel, strict=True)]
    taps = offset_groups * kernel[0] * kernel[1]
    inputs = {"x": floats(2, 4, 5, 6), "offset": floats(2, 2 * taps, *out), "mask": floats(2, taps, *out)}
    attributes = {"strides": [stride] * 2, "pads": [1] * 4, "group": groups, "offset_group": offset_groups}
    weights = {"w": floats(6, 4 // groups, *kernel), "b": floats(6)}
    check(folder, [node("DeformConv", "x,w,offset,b,mask", **attributes)], inputs, weights, opset=22)


@given(st.integers(2, 3), st.integers(0, 1), st.data())
def test_affine_grid(folder, rank, align_corners, data):
    size = {"size": int64s(2, 1, *data.draw(lists(2, 5, rank)))}
    check(folder, [node("AffineGrid", "x,size", align_corners=align_corners)], {"x": floats(2, rank, rank + 1)}, size)
