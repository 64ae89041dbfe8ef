"""Tiny models on both sides of the limits that vendors' compilers have."""

import itertools

import numpy as np
from onnx import TensorProto, helper

from support.tiny_nets import Case

CASES = {}
IMAGE = (1, 8, 6, 6)
MICROSOFT = {"domain": "com.microsoft"}


def case(name, build, opset=17):
    assert name not in CASES
    CASES[name] = Case(build, opset)


def layer(name, op, *inputs, opset=17, **attributes):
    """One node. A tuple is a float input of that shape, and a function is called with the Net."""

    def operand(g, x):
        return g.x(*x) if isinstance(x, tuple) else x(g) if callable(x) else x

    case(name, lambda g: g.op(op, *[operand(g, x) for x in inputs], **attributes), opset)


def weights(*shape):
    return lambda g: g.w(*shape)


def between(low, high, *shape, dtype=np.float32):
    return lambda g: g.x(*shape or IMAGE, low=low, high=high, dtype=dtype)


def flags(g):
    return g.Less(g.x(*IMAGE), 0.0)


def floats(*values):
    return np.array(values, np.float32)


def of_rank(rank):
    return (2, 3, 2, 2, 3, 2, 2)[: rank - 1] + (4,)


def gelu(g, x, form):
    half = g.Mul(x, 0.5) if form == "half_first" else x
    curve = g.Add(g.Erf(g.Mul(x, 0.5**0.5) if form == "times" else g.Div(x, 2**0.5)), 1.0)
    if form == "half_inside":
        return g.Mul(x, g.Mul(curve, 0.5))
    return g.Mul(half, curve) if form == "half_first" else g.Mul(g.Mul(x, curve), 0.5)


def large_channel_norm(g):
    """Its squares overflow float16, so it must stay one op."""
    x = g.Transpose(g.x(*IMAGE, low=-900, high=900), perm=[0, 2, 3, 1])
    return g.Transpose(g.LayerNormalization(x, g.w(8), g.w(8)), perm=[0, 3, 1, 2])


def rms_norm(g, gain_first, reach=2):
    x = g.x(1, 6, 8, low=-reach, high=reach)
    y = g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), axes=[-1]), 1e-6))))
    return g.Mul(g.w(8), y) if gain_first else g.Mul(y, g.w(8))


def transposed_lookup(g):
    flat = g.Reshape(g.Transpose(g.x(1, 1, 1, 8), perm=[0, 3, 1, 2]), [-1])
    return g.Transpose(g.Gather(flat, np.arange(8).reshape(1, 8, 1, 1)), perm=[0, 2, 3, 1])


def dynamically_quantized(g):
    steps, scale, zero = g.DynamicQuantizeLinear(g.x(*IMAGE), outputs=3)
    sums = g.ConvInteger(steps, g.random.integers(0, 255, (4, 8, 3, 3), np.uint8), zero, np.uint8(128))
    return g.Add(g.Mul(g.Cast(sums, to=TensorProto.FLOAT), g.Mul(scale, 0.01)), g.w(1, 4, 1, 1))


def roll(g):
    """As in Swin's shifted windows."""
    x = g.x(1, 8, 8, 32)
    for axis in (1, 2):
        first, rest = g.Split(x, [2, 6], axis=axis, outputs=2)
        x = g.Concat(rest, first, axis=axis)
    return x


def add_functions():
    plain = "Abs Atan Ceil Celu Cos Cosh Elu Erf Exp Floor HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Neg"
    for op in f"{plain} Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu".split():
        layer(op, op, IMAGE)
    for op in ["Acos", "Asin", "Asinh", "Atanh", "Log", "Reciprocal", "Sqrt", "Tan"]:
        layer(op, op, between(0.1, 0.9))
    layer("Mish", "Mish", IMAGE, opset=21)
    layer("Gelu", "Gelu", IMAGE, opset=21)
    layer("Gelu_tanh", "Gelu", IMAGE, opset=21, approximate="tanh")
    layer("QuickGelu", "QuickGelu", IMAGE, **MICROSOFT)
    layer("FastGelu", "FastGelu", IMAGE, **MICROSOFT)
    layer("Softplus_large", "Softplus", between(-30, 30))
    layer("Clip_attributes", "Clip", between(-9, 9), opset=9, min=0.0, max=6.0)
    layer("Clip_attributes_signed", "Clip", between(-9, 9), opset=9, min=-1.0, max=2.0)
    layer("Clip", "Clip", between(-9, 9), 0.0, 6.0)
    layer("Clip_infinite", "Clip", IMAGE, 0.5, float("inf"))
    layer("Clip_upper", "Clip", IMAGE, None, 0.5)
    layer("Clip_computed", "Clip", IMAGE, between(-1, 0, 1), 1.0)
    case("Log_compressed", lambda g: g.Log(g.Add(1.0, g.Mul(g.x(*IMAGE, low=0), 2.0**20))))
    case("Dropout", lambda g: g.Relu(g.Dropout(g.Neg(g.x(*IMAGE)))))
    for form in ("half_last", "half_first", "half_inside", "times"):
        case(f"gelu_{form}", lambda g, form=form: gelu(g, g.x(1, 6, 8), form))
    case("gelu_other_factor", lambda g: g.Mul(g.Mul(x := g.x(1, 6, 8), g.Add(g.Erf(g.Div(x, 3.0)), 1.0)), 0.5))


def add_arithmetic():
    for op in ("Add", "Sub", "Mul", "Min", "Max", "Sum", "Mean", "Equal", "Less", "Greater", "GreaterOrEqual"):
        layer(op, op, IMAGE, (8, 1, 1))
    for op in ("Sum", "Max", "Mean"):
        layer(f"{op}_of_three", op, IMAGE, IMAGE, IMAGE)
    for op in ("And", "Or", "Xor"):
        layer(op, op, flags, flags)
    layer("Not", "Not", flags)
    layer("Where", "Where", flags, IMAGE, 0.5)
    layer("Div", "Div", IMAGE, between(1, 2))
    layer("Pow", "Pow", IMAGE, 3.0)
    layer("Pow_computed", "Pow", between(1, 2), IMAGE)
    layer("Pow_integer", "Pow", IMAGE, np.int64(2))
    layer("PRelu", "PRelu", IMAGE, weights(8, 1, 1))
    layer("Mod_float", "Mod", IMAGE, 0.75, fmod=1)
    for dtype in (np.int32, np.int64):
        whole, divisor, name = between(-90, 90, dtype=dtype), between(2, 9, dtype=dtype), dtype.__name__
        for op in ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less"]:
            layer(f"{op}_{name}", op, whole, divisor)
        for op in ["Abs", "Neg", "Sign", "ReduceMax", "ReduceSum", "ArgMax", "Transpose"]:
            layer(f"{op}_{name}", op, whole)
        layer(f"Where_{name}", "Where", flags, whole, whole)
        layer(f"Clip_{name}", "Clip", whole, dtype(0), dtype(9))
        layer(f"CumSum_{name}", "CumSum", whole, np.int64(3))
        layer(f"Concat_{name}", "Concat", whole, whole, axis=1)
        layer(f"Cast_from_{name}", "Cast", whole, to=TensorProto.FLOAT)
    for to in ("INT32", "INT64", "UINT8", "BOOL", "FLOAT16", "DOUBLE"):
        layer(f"Cast_to_{to.lower()}", "Cast", between(0, 90), to=getattr(TensorProto, to))
    layer("Cast_from_uint8", "Cast", between(0, 255, dtype=np.uint8), to=TensorProto.FLOAT)
    layer("Cast_from_bool", "Cast", flags, to=TensorProto.FLOAT)
    layer("Add_float64", "Add", between(0, 1, dtype=np.float64), np.array(1.0))
    layer("Add_float16", "Add", between(0, 1, dtype=np.float16), np.float16(1))
    layer("Mod_large", "Mod", lambda g: g.fed(np.arange(60001, 62001, 7)), np.int64(80))
    for to in ("INT32", "INT64"):
        whole = lambda g, to=to: g.Cast(g.x(*IMAGE, low=-4, high=4), to=getattr(TensorProto, to))  # noqa: E731
        layer(f"Cast_truncating_{to.lower()}", "Cast", whole, to=TensorProto.FLOAT)
    layer("Cast_from_int8", "Cast", between(-90, 90, dtype=np.int8), to=TensorProto.FLOAT)
    layer("Add_scalars", "Add", (), ())
    layer("BitwiseAnd", "BitwiseAnd", between(0, 90, dtype=np.int32), np.int32(7), opset=21)


def add_ranks():
    for rank in (5, 6):
        x, name = of_rank(rank), f"rank{rank}"
        for op in ["Relu", "Sigmoid", "Sqrt", "Exp", "Abs", "Tanh", "Softmax", "Transpose", "ArgMax"]:
            layer(f"{op}_{name}", op, between(0, 2, *x))
        for op in ["Add", "Mul", "Div", "Pow", "Max", "Less"]:
            layer(f"{op}_{name}", op, between(1, 2, *x), between(1, 2, *x[:-2], 1, 4))
        for op in ("ReduceMean", "ReduceMax"):
            layer(f"{op}_{name}", op, x, axes=[1, 3])
        layer(f"Where_{name}", "Where", lambda g, x=x: g.Less(g.x(*x), 0.0), x, x)
        layer(f"Clip_{name}", "Clip", x, 0.0, 1.0)
        layer(f"Cast_{name}", "Cast", between(0, 9, *x, dtype=np.int32), to=TensorProto.FLOAT)
        layer(f"Concat_{name}", "Concat", x, x, axis=2)
        layer(f"Slice_{name}", "Slice", x, [1, 1], [3, 3], [1, -1])
        layer(f"Split_{name}", "Split", x, axis=-1, outputs=2)
        layer(f"Pad_{name}", "Pad", x, [0, 1] + [0] * (2 * rank - 3) + [1])
        layer(f"Tile_{name}", "Tile", x, [1, 2] + [1] * (rank - 2))
        layer(f"Expand_{name}", "Expand", (*x[:-1], 1), list(x))
        layer(f"Gather_{name}", "Gather", x, [2, 0, 1], axis=1)
        layer(f"GatherElements_{name}", "GatherElements", x, between(0, 2, *x, dtype=np.int64), axis=1)
        layer(f"MatMul_{name}", "MatMul", x, (*x[:-2], 4, 3))
        layer(f"CumSum_{name}", "CumSum", x, np.int64(1))
        layer(f"TopK_{name}", "TopK", x, [2], outputs=2)
        layer(f"LayerNorm_{name}", "LayerNormalization", x, weights(4), weights(4))
        layer(f"InstanceNorm_{name}", "InstanceNormalization", x, weights(3), weights(3))
    for op in ("Neg", "Log", "Floor", "Sign", "Elu", "HardSigmoid", "LogSoftmax", "Reciprocal"):
        layer(f"{op}_rank5", op, between(0.5, 2, *of_rank(5)))
    layer("Mul_rank5_by_vector", "Mul", (1, 4, 6, 3, 3), weights(3))
    layer("Mul_rank5_by_pair", "Mul", (1, 3, 4, 4, 2), weights(2))
    layer("Gather_rank5_first_axis", "Gather", (3, 4, 6, 3, 3), [2, 0])
    layer("Reshape_to_rank5_int64", "Reshape", between(0, 9, 4, 54, dtype=np.int64), [1, 4, 6, 3, 3])
    for name, x, shape, perm, result in [
        ("windows", (1, 8, 8, 4), [1, 2, 4, 2, 4, 4], [0, 1, 3, 2, 4, 5], [4, 16, 4]),
        ("windows_of_batch", (2, 8, 8, 4), [2, 2, 4, 2, 4, 4], [0, 1, 3, 2, 4, 5], [8, 16, 4]),
        ("patches", (1, 3, 8, 8), [1, 3, 2, 4, 2, 4], [0, 2, 4, 3, 5, 1], [1, 4, 48]),
        ("pixel_shuffle", IMAGE, [1, 2, 2, 2, 6, 6], [0, 1, 4, 2, 5, 3], [1, 2, 12, 12]),
        ("pixel_unshuffle", IMAGE, [1, 8, 3, 2, 3, 2], [0, 1, 3, 5, 2, 4], [1, 32, 3, 3]),
        ("unshuffle_of_batch", (2, 8, 6, 6), [2, 8, 3, 2, 3, 2], [0, 1, 3, 5, 2, 4], [2, 32, 3, 3]),
        ("reversal", (2, 8, 6, 6), [2, 8, 3, 2, 3, 2], [5, 4, 3, 2, 1, 0], [6, 6, 16]),
        ("channel_shuffle", IMAGE, [1, 2, 4, 6, 6], [0, 2, 1, 3, 4], list(IMAGE)),
        ("rank7", (1, 8, 8, 8), [1, 2, 4, 2, 4, 2, 4], [0, 1, 3, 5, 2, 4, 6], [8, 64]),
    ]:
        case(name, lambda g, x=x, s=shape, p=perm, r=result: g.Reshape(g.Transpose(g.Reshape(g.x(*x), s), perm=p), r))

    def inside(name, middle):
        case(f"inner_{name}", lambda g: g.Reshape(middle(g, g.Reshape(g.x(2, 6, 6, 4), list(of_rank(6)))), [2, -1]))

    inside("arithmetic", lambda g, x: g.Mul(g.Relu(g.Add(x, g.w(3, 1, 2, 1, 4))), x))
    inside("picks", lambda g, x: g.Add(g.Gather(x, np.int64(1), axis=3), g.Gather(x, np.int64(0), axis=3)))
    inside("stack", lambda g, x: g.Concat(g.Unsqueeze(x, [2]), g.Unsqueeze(g.Neg(x), [2]), axis=2))
    inside("attention", lambda g, x: g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 2, 3, 5, 4]))), x))
    inside("gather", lambda g, x: g.Gather(x, g.x(2, 2, low=0, high=2.9, dtype=np.int64), axis=1))
    inside("norm", lambda g, x: g.LayerNormalization(x, g.w(3, 4), axis=-2))
    inside("update", lambda g, x: g.ScatterND(x, [[1, 2]], g.Reshape(g.x(4, 12), [1, 2, 2, 3, 4])))


def add_windows():
    kernel, spread = weights(8, 8, 3, 3), {"strides": [2, 2]}
    layer("Conv", "Conv", IMAGE, kernel, weights(8), pads=[1, 1, 1, 1])
    layer("Conv_dilated", "Conv", IMAGE, kernel, dilations=[2, 1], **spread)
    layer("Conv_groups", "Conv", IMAGE, weights(8, 2, 3, 3), group=4, auto_pad="SAME_LOWER", **spread)
    layer("Conv_depthwise", "Conv", IMAGE, weights(16, 1, 3, 3), group=8)
    layer("Conv_computed", "Conv", IMAGE, (4, 8, 3, 3))
    layer("Conv_1d", "Conv", (1, 8, 20), weights(4, 8, 3), dilations=[2])
    layer("Conv_3d", "Conv", (1, 4, 4, 5, 5), weights(4, 4, 2, 3, 3))
    layer("Conv_3d_dilated", "Conv", (1, 4, 4, 5, 5), weights(4, 4, 2, 2, 2), dilations=[2, 2, 2])
    case("ConvInteger", dynamically_quantized)
    layer("FusedConv", "FusedConv", IMAGE, kernel, activation="Relu", **MICROSOFT)
    layer("ConvTranspose", "ConvTranspose", IMAGE, kernel, pads=[1, 1, 1, 1], output_padding=[1, 1], **spread)
    layer("ConvTranspose_groups", "ConvTranspose", IMAGE, weights(8, 4, 2, 2), group=2, **spread)
    layer("ConvTranspose_depthwise", "ConvTranspose", IMAGE, weights(8, 1, 4, 4), group=8, **spread)
    layer("ConvTranspose_dilated", "ConvTranspose", IMAGE, kernel, dilations=[2, 1], pads=[4, 1, 4, 1])
    layer("ConvTranspose_dilated_strided", "ConvTranspose", IMAGE, kernel, dilations=[2, 2], **spread)
    layer("ConvTranspose_dilated_depthwise", "ConvTranspose", IMAGE, weights(8, 1, 3, 3), group=8, dilations=[5, 1])
    layer("ConvTranspose_1d", "ConvTranspose", (1, 8, 10), weights(8, 4, 4), strides=[2])
    layer("ConvTranspose_3d", "ConvTranspose", (1, 4, 3, 3, 3), weights(4, 4, 2, 2, 2), strides=[2, 2, 2])
    for op in ("MaxPool", "AveragePool", "LpPool"):
        layer(op, op, IMAGE, kernel_shape=[3, 3], pads=[1, 1, 1, 1], **spread)
        layer(f"{op}_ceil", op, IMAGE, kernel_shape=[3, 3], ceil_mode=1, opset=21, **spread)
        layer(f"{op}_dilated", op, IMAGE, kernel_shape=[2, 2], dilations=[2, 2], opset=21)
        layer(f"{op}_1d", op, (1, 8, 10), kernel_shape=[2], strides=[2])
        layer(f"{op}_3d", op, (1, 4, 4, 4, 4), kernel_shape=[2, 2, 2])
    layer("AveragePool_counting", "AveragePool", IMAGE, kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1)
    for depth in (16, 64):
        layer(f"AveragePool_depth{depth}", "AveragePool", (1, depth, 16, 16), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    layer("MaxPool_indices", "MaxPool", IMAGE, kernel_shape=[2, 2], outputs=2)
    for op, x in itertools.product(("GlobalAveragePool", "GlobalMaxPool"), (IMAGE, (1, 8, 9), (1, 4, 3, 3, 3))):
        layer(f"{op}_rank{len(x)}", op, x)


def add_resizes():
    def resize(name, x, sizes, mode, coordinates, **more):
        more |= {"mode": mode, "coordinate_transformation_mode": coordinates}
        layer(f"Resize_{mode}_{name}", "Resize", x, None, None, [*x[:2], *sizes], **more)

    for coordinates in ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"):
        resize(f"{coordinates}_3", IMAGE, (3, 3), "linear", coordinates)
        resize(f"{coordinates}_17", IMAGE, (17, 17), "linear", coordinates)
        for size in (12, 17):
            for rounding in ("floor", "round_prefer_floor", "round_prefer_ceil", "ceil"):
                name = f"{coordinates}_{rounding}_{size}"
                resize(name, IMAGE, (size, size), "nearest", coordinates, nearest_mode=rounding)
        resize(coordinates, IMAGE, (12, 17), "cubic", coordinates)
    for mode, coordinates in (("nearest", "asymmetric"), ("linear", "half_pixel")):
        rounding = {"nearest_mode": "floor"}
        resize("1d", (1, 8, 6), (12,), mode, coordinates, **rounding)
        resize("3d", (1, 4, 3, 3, 3), (6, 6, 6), mode, coordinates, **rounding)
        resize("one_cell", (1, 8, 1, 1), (5, 5), mode, coordinates, **rounding)
        layer(f"Resize_{mode}_fraction", "Resize", IMAGE, None, floats(1, 1, 1.6, 1.6), mode=mode)
        layer(f"Resize_{mode}_channels", "Resize", IMAGE, None, floats(1, 2, 2, 1), mode=mode)
        layer(f"Upsample_{mode}", "Upsample", IMAGE, floats(1, 1, 2, 2), mode=mode, opset=9)
        layer(f"Resize_{mode}_opset10", "Resize", IMAGE, floats(1, 1, 2, 2), mode=mode, opset=10)
    resize("antialias", IMAGE, (3, 3), "linear", "half_pixel", antialias=1, opset=21)
    grid = between(-1.1, 1.1, 1, 4, 4, 2)
    for mode in ("bilinear", "nearest", "bicubic"):
        layer(f"GridSample_{mode}", "GridSample", IMAGE, grid, mode=mode)
    for border in ("border", "reflection"):
        layer(f"GridSample_{border}", "GridSample", IMAGE, grid, padding_mode=border, align_corners=1)
    boxes = lambda g: g.fed(floats([0, 1, 4, 5], [1, 1, 3, 4]))  # noqa: E731
    for name, ratio, coordinates in (("", 2, "output_"), ("_half_pixel", 2, ""), ("_adaptive", 0, "output_")):
        form = {"sampling_ratio": ratio, "coordinate_transformation_mode": f"{coordinates}half_pixel"}
        layer(f"RoiAlign{name}", "RoiAlign", IMAGE, boxes, [0, 0], output_height=2, output_width=2, **form)


def add_reductions():
    for op in ["Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]:
        layer(f"Reduce{op}", f"Reduce{op}", between(0.5, 1.5), axes=[1])
    layer("ReduceSum", "ReduceSum", IMAGE, [2, 3], keepdims=0)
    layer("ReduceMean_all", "ReduceMean", IMAGE, keepdims=0)
    layer("ArgMin", "ArgMin", IMAGE, axis=1)
    layer("ArgMax_last", "ArgMax", IMAGE, axis=1, select_last_index=1)
    layer("Hardmax", "Hardmax", IMAGE)
    layer("TopK", "TopK", (1, 40), [5], outputs=2)
    layer("TopK_inner", "TopK", IMAGE, [3], axis=1, outputs=2)
    layer("TopK_smallest", "TopK", (1, 40), [5], largest=0, outputs=2)
    layer("CumSum", "CumSum", IMAGE, np.int64(1))
    layer("CumSum_reverse", "CumSum", IMAGE, np.int64(1), reverse=1, exclusive=1)
    for op in ("Softmax", "LogSoftmax"):
        layer(op, op, IMAGE)
        layer(f"{op}_channels", op, IMAGE, axis=1)
    layer("Softmax_opset9", "Softmax", IMAGE, axis=2, opset=9)
    layer("LayerNorm", "LayerNormalization", (1, 6, 8), weights(8), weights(8))
    layer("LayerNorm_two_axes", "LayerNormalization", IMAGE, weights(6, 6), axis=2)
    case("LayerNorm_of_large_channels", large_channel_norm)
    layer("LayerNorm_computed", "LayerNormalization", (1, 6, 8), (8,), (8,))
    layer("RMSNorm", "RMSNormalization", (1, 6, 8), weights(8), opset=23)
    case("RMSNorm_gain_first", lambda g: rms_norm(g, gain_first=True, reach=900))
    case("RMSNorm_gain_last", lambda g: rms_norm(g, gain_first=False))
    layer("InstanceNorm", "InstanceNormalization", IMAGE, weights(8), weights(8))
    layer("InstanceNorm_1d", "InstanceNormalization", (2, 8, 9), weights(8), weights(8))
    layer("GroupNorm", "GroupNormalization", IMAGE, weights(8), weights(8), num_groups=2, opset=21)
    layer("LpNorm", "LpNormalization", IMAGE, axis=1)
    layer("LpNorm_1", "LpNormalization", IMAGE, axis=1, p=1)
    layer("LRN", "LRN", IMAGE, size=3)
    statistics = [weights(8), weights(8), np.ones(8, np.float32)]
    for x in (IMAGE, (2, 8), (1, 8, 2, 3, 3)):
        layer(f"BatchNorm_rank{len(x)}", "BatchNormalization", x, weights(8), *statistics)
    layer("BatchNorm_default", "BatchNormalization", IMAGE, lambda g: g.default(g.w(8)), *statistics)


def add_products():
    layer("MatMul", "MatMul", (1, 6, 8), weights(8, 4))
    layer("MatMul_broadcast", "MatMul", (2, 1, 6, 8), (3, 8, 4))
    layer("MatMul_vector", "MatMul", (6, 8), (8,))
    layer("Gemm", "Gemm", (2, 8), weights(4, 8), weights(4), transB=1)
    layer("Gemm_scaled", "Gemm", (2, 8), weights(8, 4), weights(4), alpha=0.5, beta=2.0)
    layer("Gemm_computed", "Gemm", (8, 2), (8, 4), (2, 4), transA=1)
    for equation, a, b in [
        ("ij,jk->ik", (3, 4), (4, 5)),
        ("bhid,bhjd->bhij", (1, 2, 3, 4), (1, 2, 5, 4)),
        ("bhij,bhjd->bhid", (1, 2, 3, 4), (1, 2, 4, 5)),
        ("bhwc,hkc->bhwk", (1, 2, 3, 4), (2, 5, 4)),
        ("bhwc,wkc->bhwk", (1, 2, 3, 4), (3, 5, 4)),
        ("bqc,bchw->bqhw", (1, 3, 4), (1, 4, 2, 5)),
        ("bmchw,bnmc->bmhwn", (1, 2, 4, 3, 3), (1, 5, 2, 4)),
        ("i,j->ij", (3,), (4,)),
    ]:
        layer(f"Einsum_{equation}", "Einsum", a, b, equation=equation)
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for name, ways, more in (("", 1, {}), ("_both_ways", 2, {"direction": "bidirectional"})):
            cell = [weights(ways, 4 * gates, 8), weights(ways, 4 * gates, 4), weights(ways, 8 * gates)]
            layer(f"{op}{name}", op, (3, 1, 8), *cell, hidden_size=4, **more)
    lstm = ["LSTM", (3, 1, 8), weights(1, 16, 8), weights(1, 16, 4)]
    layer("LSTM_activations", *lstm, hidden_size=4, activations=["Sigmoid", "Tanh", "Tanh"])
    layer("LSTM_reverse", *lstm, hidden_size=4, direction="reverse")
    layer("LSTM_state", *lstm, None, None, (1, 1, 4), (1, 1, 4), hidden_size=4, outputs=3)
    gru = ["GRU", (3, 2, 8), weights(1, 12, 8), weights(1, 12, 4), weights(1, 24)]
    layer("GRU_state", *gru, None, (1, 2, 4), hidden_size=4, linear_before_reset=1, outputs=2)
    layer("STFT", "STFT", (1, 64, 1), np.int64(8), np.hanning(16).astype(np.float32), np.int64(16))
    case("Gemm_as_transform", lambda g: g.Reshape(g.Gemm(g.Flatten(g.x(1, 8, 1)), g.w(8, 16), g.w(16)), [1, 8, 2]))
    layer("DFT", "DFT", (1, 16, 1))


def add_movement():
    for mode in ("constant", "reflect", "edge", "wrap"):
        layer(f"Pad_{mode}", "Pad", IMAGE, [0, 0, 1, 2, 0, 0, 2, 1], mode=mode, opset=21)
        layer(f"Pad_{mode}_channels", "Pad", IMAGE, [0, 1, 0, 0, 0, 2, 0, 0], mode=mode, opset=21)
    layer("Pad_reflect_rank3", "Pad", (1, 1, 20), [0, 0, 4, 0, 0, 4], mode="reflect")
    layer("Pad_value", "Pad", IMAGE, [0, 0, 1, 1, 0, 0, 1, 1], 1.5)
    layer("Pad_crop", "Pad", IMAGE, [0, 0, -1, 1, 0, 0, 1, -2])
    layer("Pad_axes", "Pad", IMAGE, [1, 2], None, [3], opset=21)
    layer("Pad_attributes", "Pad", IMAGE, pads=[0, 0, 1, 1, 0, 0, 1, 1], opset=9)
    layer("Slice_steps", "Slice", IMAGE, [0, 1], [6, 6], [2, 3], [2, 2])
    layer("Slice_backwards", "Slice", IMAGE, [-1], [-99], [3], [-1])
    layer("Split", "Split", IMAGE, [3, 5], axis=1, outputs=2)
    layer("Split_uneven", "Split", IMAGE, axis=1, num_outputs=3, outputs=3, opset=21)
    case("Split_rolling", roll)
    layer("Flatten", "Flatten", IMAGE)
    layer("Squeeze", "Squeeze", IMAGE, [0])
    layer("Reshape_allowzero", "Reshape", IMAGE, [8, 36], allowzero=1)
    layer("Tile", "Tile", IMAGE, [2, 1, 1, 2])
    layer("Expand", "Expand", (8, 1, 1), list(IMAGE))
    layer("Expand_bool", "Expand", flags, [2, 8, 6, 6])
    layer("Trilu", "Trilu", IMAGE)
    layer("SpaceToDepth", "SpaceToDepth", IMAGE, blocksize=2)
    for mode in ("DCR", "CRD"):
        layer(f"DepthToSpace_{mode}", "DepthToSpace", IMAGE, blocksize=2, mode=mode)
    places = between(0, 5.9, 1, 8, 6, 2, dtype=np.int64)
    layer("Gather", "Gather", IMAGE, [5, -1, 3], axis=2)
    layer("Gather_scalar", "Gather", IMAGE, np.int64(1), axis=1)
    layer("Gather_table", "Gather", weights(6, 8), between(0, 5.9, 1, 4, dtype=np.int64))
    layer("GatherElements", "GatherElements", IMAGE, places, axis=3)
    case("Gather_transposed", transposed_lookup)
    layer("GatherND", "GatherND", (6, 6, 4), between(0, 5.9, 3, 2, dtype=np.int64))
    layer("OneHot", "OneHot", between(0, 5.9, 4, dtype=np.int64), np.int64(6), floats(0, 1))
    for reduction in ("none", "add", "max"):
        more = {"reduction": reduction, "opset": 21}
        layer(f"ScatterND_{reduction}", "ScatterND", (6, 6, 4), [[1, 2], [3, 4]], (2, 4), **more)
        layer(f"ScatterElements_{reduction}", "ScatterElements", (2, 6), [[1], [3]], (2, 1), axis=1, **more)


def add_folding():
    def choice(g, condition):
        x, result = g.x(*IMAGE), helper.make_tensor_value_info("y", TensorProto.FLOAT, IMAGE)
        branch = lambda op: helper.make_graph([helper.make_node(op, [x], ["y"], op)], op, [], [result])  # noqa: E731
        return g.If(condition, then_branch=branch("Relu"), else_branch=branch("Neg"))

    def rows(g, x):
        return g.Concat(g.ReduceProd(g.Slice(g.Shape(x), [0], [3])), [-1], axis=0)

    case("folded_constants", lambda g: g.Add(g.x(*IMAGE), g.Erf(g.Cosh(g.w(8, 1, 1)))))
    case("folded_shape", lambda g: g.Erf(g.Reshape(x := g.x(*IMAGE), rows(g, x))))
    case("folded_bound", lambda g: g.Clip(g.x(*IMAGE), g.Neg(1.0), g.Constant(value_float=1.0)))
    case("folded_fill", lambda g: g.Add(x := g.x(*IMAGE), g.ConstantOfShape(g.Shape(x))))
    case("folded_branch", lambda g: choice(g, np.array(True)))
    case("If", lambda g: choice(g, g.fed(np.array(True))))
    case("dynamic_batch", lambda g: g.Relu(g.fed(g.w(*IMAGE), ["batch", *IMAGE[1:]])))
    case("NonZero", lambda g: g.NonZero(flags(g)))
    layer("NonMaxSuppression", "NonMaxSuppression", between(0, 9, 1, 6, 4), between(0, 1, 1, 2, 6), [3], floats(0.5))


for add in (
    add_functions,
    add_arithmetic,
    add_ranks,
    add_windows,
    add_resizes,
    add_reductions,
    add_products,
    add_movement,
    add_folding,
):
    add()


def masked_softmax(g, factor):
    hidden = g.Sub(1.0, g.fed(np.float32([1, 1, 1, 1, 1, 0, 0, 0])))
    return g.Softmax(g.Add(g.x(1, 2, 8, 8), g.Mul(hidden, factor)), axis=-1)


def small(g):
    return g.x(1, 8, 4, 4, low=-0.01, high=0.01)


# Float16 holds their inputs and results, but not their constants.
HUGE_CONSTANTS = {
    "factor": Case(lambda g: g.Mul(small(g), -1e6)),
    "factors": Case(lambda g: g.Mul(small(g), np.float32([2e6, -3, 0, -7e4]))),
    "factor_after_conv": Case(lambda g: g.Mul(g.Conv(small(g), g.w(8, 8, 1, 1)), -1e6)),
    "divisor": Case(lambda g: g.Div(g.x(1, 8, 4, 4, low=-6e4, high=6e4), -1e6)),
    "dividend": Case(lambda g: g.Div(1e6, g.x(1, 8, 4, 4, low=100, high=1e3))),
    "mask": Case(lambda g: masked_softmax(g, -1e5)),
}
# Hexagon would shift, and so round these negative quotients down.
DIVISIONS = {
    "divided_row": Case(lambda g: g.Div(g.fed(np.arange(-9, 9, dtype=np.int32)), np.int32(4))),
    "divided_number": Case(lambda g: g.Div(g.fed(np.int32([-7])), np.int32(2))),
}
MASKS = {f"mask{-factor:.0e}": Case(lambda g, c=factor: masked_softmax(g, c)) for factor in (-1e9, -1e30, -3.4e38)}
