"""Single layers on both sides of each of Vela's limits. Each case adds one layer to a graph."""

import itertools
from functools import partial

import numpy as np

from support.tflite_models import SAME, VALID

IMAGE = [1, 8, 8, 4]


def scaled(dtype, scale=0.05):
    return {np.int8: (scale, 0), np.uint8: (scale, 128), np.int16: (scale / 256, 0)}.get(dtype)


def layer(g, op, shape=IMAGE, out=None, operands=(), options=None, dtype=np.int8, inputs=1, to=None, scale=0.05):
    tensors = [g.input(dtype, shape, scaled(dtype)) for _ in range(inputs)] + [g.constant(each) for each in operands]
    to = to or dtype
    g.output(g.op(op, tensors, to, shape if out is None else out, scaled(to, scale), options=options))


def slide(size, kernel, stride, padding, dilation=1):
    return -(-(size if padding == SAME else size - (kernel - 1) * dilation) // stride)


def weights(g, shape, channels, dtype=np.int8, value=1, constant=True):
    stored = np.uint8 if dtype == np.uint8 else np.int8
    quantization = (0.01, 0)
    filters = (
        g.constant(np.full(shape, value, stored), quantization) if constant else g.input(stored, shape, quantization)
    )
    bias = np.zeros(channels, np.int64 if dtype == np.int16 else np.int32)
    return filters, g.constant(bias, (0.01 * scaled(dtype)[0], 0))


def conv(
    g, op, size=(16, 16), kernel=3, stride=(1, 1), dilation=1, padding=SAME, batch=1, depth=4, groups=1, **details
):
    dtype = details.get("dtype", np.int8)
    x = g.input(dtype, [batch, *size, depth], scaled(dtype))
    fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    fields |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
    if op == "CONV_2D":
        shape, options = [8, kernel, kernel, depth // groups], ("Conv2D", fields)
    else:
        shape, options = [1, kernel, kernel, 8], ("DepthwiseConv2D", fields | {"depthMultiplier": 8 // depth})
    out = [batch, *(slide(each, kernel, step, padding, dilation) for each, step in zip(size, stride, strict=True)), 8]
    g.output(g.op(op, [x, *weights(g, shape, 8, **details)], dtype, out, scaled(dtype), options=options))


def conv_after_pad(g, stride):
    x = g.input(np.int8, [1, 16, 16, 4], scaled(np.int8))
    x = g.op("PAD", [x, g.constant([[0, 0], [1, 2], [1, 2], [0, 0]])], np.int8, [1, 19, 19, 4], scaled(np.int8))
    size = slide(19, 7, stride, VALID)
    options = ("Conv2D", {"padding": VALID, "strideH": stride, "strideW": stride})
    inputs = [x, *weights(g, [8, 7, 7, 4], 8)]
    g.output(g.op("CONV_2D", inputs, np.int8, [1, size, size, 8], scaled(np.int8), options=options))


def transposed_conv(g, size, kernel, stride, padding, surplus=0):
    sizes = zip(size, kernel, stride, strict=True)
    out = [1, *(each * step + (max(k - step, 0) if padding == VALID else 0) + surplus for each, k, step in sizes), 4]
    filters, bias = weights(g, [4, *kernel, 4], 4)
    inputs = [g.constant(out), filters, g.input(np.int8, [1, *size, 4], scaled(np.int8)), bias]
    options = ("TransposeConv", {"padding": padding, "strideH": stride[0], "strideW": stride[1]})
    g.output(g.op("TRANSPOSE_CONV", inputs, np.int8, out, scaled(np.int8), options=options))


def dense(g, rows=1, depth=8, dtype=np.int8, **details):
    inputs = [g.input(dtype, [rows, depth], scaled(dtype)), *weights(g, [2, depth], 2, dtype, **details)]
    g.output(g.op("FULLY_CONNECTED", inputs, dtype, [rows, 2], scaled(dtype), options=("FullyConnected", {})))


def pool(g, op, size, kernel, stride, padding):
    fields = {"padding": padding, "strideH": stride, "strideW": stride}
    fields |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
    out = [1, *(slide(each, k, stride, padding) for each, k in zip(size, kernel, strict=True)), 2]
    layer(g, op, [1, *size, 2], out, options=("Pool2D", fields))


def reduce(g, op, shape, axes, dtype=np.int8):
    out = [1 if axis in axes or axis - len(shape) in axes else size for axis, size in enumerate(shape)]
    layer(g, op, shape, out, [axes], ("Reducer", {"keepDims": True}), dtype)


def resize(g, op, size, new, mode):
    table = "ResizeBilinear" if op == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    layer(g, op, [1, *size, 2], [1, *new, 2], [new], (table, {mode: True} if mode else {}))


def strided_slice(g, strides, dtype=np.int8):
    shape = [4] * len(strides)
    operands = [[0 if step > 0 else 3 for step in strides], [4 if step > 0 else -5 for step in strides], strides]
    layer(g, "STRIDED_SLICE", shape, [4 // abs(step) for step in strides], operands, ("StridedSlice", {}), dtype)


def transpose(g, shape, perm, dtype=np.int8):
    layer(g, "TRANSPOSE", shape, [shape[axis] for axis in perm], [list(perm)], dtype=dtype)


def pad(g, op, axis, dtype=np.int8):
    amounts = [[1, 1] if each == axis else [0, 0] for each in range(4)]
    out = [size + 2 * (each == axis) for each, size in enumerate([2, 4, 4, 4])]
    layer(g, op, [2, 4, 4, 4], out, [amounts], ("MirrorPad", {}) if op == "MIRROR_PAD" else None, dtype)


def gather(g, axis):
    inputs = [g.input(np.int8, [4, 4], scaled(np.int8)), g.input(np.int32, [4])]
    g.output(g.op("GATHER", inputs, np.int8, [4, 4], scaled(np.int8), options=("Gather", {"axis": axis})))


def elementwise_cases():
    unary = "ABS ELU EXP GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_N1_TO_1 RSQRT SQRT SIN SQUARE TANH"
    for op, dtype in itertools.product(unary.split(), [np.int8, np.uint8, np.int16, np.float32]):
        options = {"LEAKY_RELU": ("LeakyRelu", {"alpha": 0.1}), "GELU": ("Gelu", {})}.get(op)
        if op != "HARD_SWISH" or dtype in (np.int8, np.uint8):
            yield partial(layer, op=op, dtype=dtype, options=options)
    binary = "ADD SUB MUL DIV MAXIMUM MINIMUM POW"
    for op, dtype in itertools.product(binary.split(), [np.int8, np.int16, np.int32]):
        yield partial(layer, op=op, dtype=dtype, inputs=2)
    for shape in [], [5], [3, 4, 4, 2], [2, 2, 2, 2, 2], [-1, 4, 4, 2], [1, -1, 4, 2], [1, 70000]:
        yield partial(layer, op="ADD", shape=shape, inputs=2)
    yield partial(layer, op="MAXIMUM", inputs=2, scale=0.1)
    yield partial(layer, op="PRELU", inputs=2)
    yield partial(layer, op="SQUARED_DIFFERENCE", inputs=2)
    for dtype, to in (np.uint8, np.int8), (np.int8, np.int16), (np.float32, np.int8):
        yield partial(layer, op="QUANTIZE", dtype=dtype, to=to)
    yield partial(layer, op="DEQUANTIZE", to=np.float32)
    for dtype, to in (np.int8, np.int32), (np.int32, np.int64), (np.int32, np.float32):
        yield partial(layer, op="CAST", dtype=dtype, to=to)


def window_cases():
    for op in "CONV_2D", "DEPTHWISE_CONV_2D":
        for stride, padding, kernel in itertools.product([(3, 3), (4, 4), (1, 5), (16, 1)], [SAME, VALID], [1, 7]):
            yield partial(conv, op=op, stride=stride, padding=padding, kernel=kernel)
        for details in {"dilation": 5}, {"batch": 2}, {"dtype": np.int16}, {"dtype": np.uint8}:
            yield partial(conv, op=op, **details)
        yield partial(conv, op=op, stride=(4, 4), dilation=2, padding=VALID)
    yield partial(conv, op="CONV_2D", groups=2)
    for stride, padding in itertools.product([(1, 1), (2, 2), (3, 3), (1, 2), (2, 1)], [SAME, VALID]):
        yield partial(transposed_conv, size=(4, 4), kernel=(3, 3), stride=stride, padding=padding)
    yield partial(transposed_conv, size=(1, 4), kernel=(1, 3), stride=(1, 2), padding=SAME)
    yield partial(transposed_conv, size=(4, 4), kernel=(3, 3), stride=(2, 2), padding=SAME, surplus=-1)
    for details in {"rows": 5}, {"constant": False}, {"constant": False, "dtype": np.int16}, {"dtype": np.int16}:
        yield partial(dense, **details)
    for value in 127, -128:
        yield partial(dense, depth=65536, value=value)
    for op, padding in itertools.product(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [SAME, VALID]):
        for kernel, stride in (8, 1), (9, 1), (5, 4), (4, 4), (16, 16):
            yield partial(pool, op=op, size=(16, 16), kernel=(kernel, kernel), stride=stride, padding=padding)
        for size in (256, 1), (257, 1), (1, 300):
            yield partial(pool, op=op, size=size, kernel=size, stride=1, padding=padding)
    sizes = [((4, 4), new) for new in [(2, 2), (4, 4), (6, 6), (7, 7), (8, 8), (8, 16), (12, 12), (32, 32), (64, 64)]]
    sizes += [((1, 1), (5, 7)), ((1, 4), (1, 8)), ((1, 4), (1, 7)), ((1, 4), (2, 8))]
    modes = [None, "alignCorners", "halfPixelCenters"]
    for op, (size, new), mode in itertools.product(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], sizes, modes):
        yield partial(resize, op=op, size=size, new=new, mode=mode)


def reduction_cases():
    for op, axes in itertools.product(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_PROD"], [[0], [1], [1, 2], [3], [-1]]):
        yield partial(reduce, op=op, shape=IMAGE, axes=axes)
    for shape, axes in (
        ([2, 4, 4, 2], [1]),
        ([1, 6, 8], [2]),
        ([3, 6, 8], [2]),
        ([1, 4096, 2], [1]),
        ([1, 4097, 2], [1]),
    ):
        yield partial(reduce, op="MEAN", shape=shape, axes=axes)
    yield partial(reduce, op="MEAN", shape=[1, 257, 256, 1], axes=[1, 2], dtype=np.int16)
    for op in "SUM", "REDUCE_MAX":
        yield partial(reduce, op=op, shape=IMAGE, axes=[3], dtype=np.int32)
    for op, (depth, axis) in itertools.product(["ARG_MAX", "ARG_MIN"], [(127, 3), (128, 3), (4, 1), (4, -1)]):
        out = [1, 4, depth if axis == 1 else 4]
        options = ("ArgMax" if op == "ARG_MAX" else "ArgMin", {"outputType": 2})
        yield partial(layer, op=op, shape=[1, 4, 4, depth], out=out, operands=[axis], options=options, to=np.int32)
    for shape in [1, 10], [2, 4, 4, 3], [1, 257, 256, 2]:
        yield partial(layer, op="SOFTMAX", shape=shape, options=("Softmax", {"beta": 1.0}), scale=1 / 256)
    for op in "LOG_SOFTMAX", "L2_NORMALIZATION":
        yield partial(layer, op=op)
    for dtype in np.int8, np.int16:
        yield partial(layer, op="BATCH_MATMUL", shape=[2, 4, 4], inputs=2, dtype=dtype, options=("BatchMatMul", {}))


def movement_cases():
    for rank in 1, 2, 3, 4, 5:
        for axis in range(rank):
            yield partial(strided_slice, strides=[2 if each == axis else 1 for each in range(rank)])
    yield partial(strided_slice, strides=[1, -1, 1, 1])
    for perm, dtype in itertools.product(list(itertools.permutations(range(4)))[1:8], [np.int8, np.int32]):
        yield partial(transpose, shape=[1, 3, 4, 5], perm=perm, dtype=dtype)
    for shape in [1, 257, 256, 2], [2, 257, 256, 2], [2, 256, 256, 2], [1, 1, 65537, 2]:
        yield partial(transpose, shape=shape, perm=(0, 3, 1, 2))
    yield partial(transpose, shape=[1, 4, 4, 2, 3], perm=(0, 1, 2, 4, 3))
    for op, axis in itertools.product(["PAD", "MIRROR_PAD"], range(4)):
        yield partial(pad, op=op, axis=axis)
    for dtype in np.int8, np.int32, np.float32:
        same = partial(layer, dtype=dtype)
        yield partial(strided_slice, strides=[1, 2, 2, 1], dtype=dtype)
        yield partial(pad, op="PAD", axis=1, dtype=dtype)
        yield partial(same, op="RESHAPE", out=[1, 256], operands=[[1, 256]])
        yield partial(same, op="SLICE", out=[1, 4, 4, 2], operands=[[0, 1, 1, 1], [1, 4, 4, 2]])
        yield partial(same, op="TILE", out=[1, 16, 8, 8], operands=[[1, 2, 1, 2]])
        yield partial(same, op="CONCATENATION", out=[2, 8, 8, 4], inputs=2, options=("Concatenation", {"axis": 0}))
        yield partial(same, op="PACK", out=[2, *IMAGE], inputs=2, options=("Pack", {"valuesCount": 2}))
        yield partial(same, op="REVERSE_V2", operands=[[1]])
    yield partial(layer, op="SPACE_TO_DEPTH", out=[1, 4, 4, 16], options=("SpaceToDepth", {"blockSize": 2}))
    yield partial(layer, op="DEPTH_TO_SPACE", out=[1, 16, 16, 1], options=("DepthToSpace", {"blockSize": 2}))
    yield partial(layer, op="SPACE_TO_BATCH_ND", out=[4, 4, 4, 4], operands=[[2, 2], [[0, 0], [0, 0]]])
    yield partial(layer, op="SHAPE", out=[4], to=np.int32, options=("Shape", {"outType": 2}))
    for axis in 0, 1:
        yield partial(gather, axis=axis)


CASES = [*elementwise_cases(), *window_cases(), *reduction_cases(), *movement_cases()]

ABORTING = [
    ("ethos-u55", partial(layer, op="HARD_SWISH", dtype=np.float32)),
    ("ethos-u55", partial(conv, op="CONV_2D", constant=False)),
    ("ethos-u55", partial(conv_after_pad, stride=4)),
    ("ethos-u65", partial(dense, depth=65537)),
    ("ethos-u85", partial(layer, op="ADD", dtype=np.int64, inputs=2)),
]

# The Ethos-U55 refuses each of these as it stands.
FIXABLE = [
    partial(conv, op="CONV_2D", stride=(4, 4), kernel=7),
    partial(conv, op="CONV_2D", stride=(4, 4), dilation=2, padding=VALID),
    partial(conv, op="DEPTHWISE_CONV_2D", stride=(4, 4)),
    partial(reduce, op="MEAN", shape=IMAGE, axes=[3]),
    partial(reduce, op="MEAN", shape=[2, 4, 4, 2], axes=[1]),
    partial(strided_slice, strides=[1, 1, 1, 2]),
    partial(strided_slice, strides=[1, -1, 1, 1]),
    partial(layer, op="ARG_MAX", out=[1, 8, 4], operands=[1], options=("ArgMax", {"outputType": 2}), to=np.int32),
]


def describe(case):
    return f"{case.func.__name__} {case.keywords}"
