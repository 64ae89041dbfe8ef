"""Random graphs for each of TensorFlow's ordinary ops.

A case is named after its op. It takes a Draw (see make_references.py), and returns the graph's outputs.
"""

import functools
import inspect

import numpy as np

SEEDS = range(6)
CASES = {}


def case(*names):
    """The function gets the op as its second argument."""

    def register(function):
        for name in names:
            CASES[name] = functools.partial(lambda op, d: function(d, getattr(d.raw, op, None)), name.split()[0])
        return function

    return register


def call(op, *operands, **attributes):
    """Raw ops take only keywords, and each names its operands differently."""
    return op(**dict(zip(inspect.signature(op).parameters, operands, strict=False)), **attributes)


# Elementwise

UNARY = {
    (-4, 8): "Abs Asinh Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Neg Relu Relu6 Selu Sigmoid Sign Sin Sinh "
    "Softplus Softsign Square Tanh ZerosLike OnesLike L2Loss Softmax LogSoftmax",
    (-0.9, 0.9): "Acos Asin Atanh Tan Log1p",
    (1.1, 9): "Acosh Inv Log Reciprocal Rsqrt Sqrt",
}
for limits, ops in UNARY.items():
    case(*ops.split())(lambda d, op, limits=limits: call(op, d.input(d.shape(), *limits)))


@case("Round", "Rint")
def halves(d, op):
    return op(x=d.feed(np.round(d.array(d.shape()) * 4) / 4))


@case("IsFinite", "IsInf", "IsNan")
def special_values(d, op):
    return op(x=d.feed(d.random.choice(np.float32([0, -1, np.inf, -np.inf, np.nan]), d.shape(2))))


@case("LeakyRelu")
def leaky_relu(d, op):
    return op(features=d.input(d.shape()), alpha=d.in_turn(1.5, 0.2, -0.1))


def broadcast_shapes(d):
    shape = d.shape()
    return shape, [d.pick(1, size) for size in shape[d.between(0, len(shape)) :]]


@case("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference")
@case("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
def binary(d, op):
    dtype = d.in_turn("float32", "int32", "float32")
    return call(
        op,
        *(d.feed(np.round(d.array(shape, -3, 3, dtype)), "all" if 1 in shape else ()) for shape in broadcast_shapes(d)),
    )


@case("Div", "FloorDiv", "FloorMod", "Mod", "TruncateMod")
def division(d, op):
    (first, second), dtype = broadcast_shapes(d), d.in_turn("float32", "int32", "int64")
    return op(
        x=d.input(first, -20, 20, dtype), y=d.feed((d.array(second, 1, 5, dtype) * d.pick(1, -1)).astype(dtype), "all")
    )


@case("RealDiv", "Pow")
def positive_operands(d, op):
    return call(op, *(d.input(shape, 0.5, 3, fixed="all" if 1 in shape else ()) for shape in broadcast_shapes(d)))


@case("Atan2", "DivNoNan", "MulNoNan")
def with_zeros(d, op):
    shape = d.shape(2)
    return call(op, *(d.feed(d.array(shape, -2, 2, "int32").astype("float32")) for _ in range(2)))


@case("Xdivy", "Xlogy")
def zero_beats_infinity(d, op):
    x = d.array(d.shape(2), 0, 2, "int32").astype("float32")
    return op(x=d.feed(x), y=d.feed(x * 3))


@case("Pow of integers")
def integer_functions(d, op):
    tf, x = d.tf, d.input(d.shape(), -5, 5, d.in_turn("int32", "int64"))
    return x**2, tf.abs(x), -x, tf.sign(x), tf.square(x), tf.nn.relu(x)


@case("Cast to half precision")
def half_precision(d, op):
    x = d.tf.cast(d.feed(np.round(d.array([2, 4]) * 4), [1]), "float16")
    return d.tf.cast(d.tf.nn.relu(d.tf.matmul(x, np.round(d.array([4, 3])).astype("float16")) + 1), "float32")


@case("Equal as an operator")
def operator_equality(d, op):
    x, y = (d.input([3, 4], 0, 1, "int32") for _ in range(2))
    return [each(x=x, y=y, incompatible_shape_error=False) for each in (op, d.raw.NotEqual)]


@case("LogicalAnd", "LogicalOr")
def logical(d, op):
    return call(op, *(d.input(shape, dtype="bool", fixed="all") for shape in broadcast_shapes(d)))


@case("LogicalNot", "Where")
def of_booleans(d, op):
    return call(op, d.input(d.shape(), dtype="bool"))


@case("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def bitwise(d, op):
    return call(op, *(d.input(shape, -99, 99, "int32", "all") for shape in broadcast_shapes(d)))


@case("AddN")
def add_n(d, op):
    shape = d.shape()
    return op(inputs=[d.input(shape) for _ in range(d.between(1, 4))])


@case("BiasAdd")
def bias_add(d, op):
    shape, layout = d.shape(3, 5), d.in_turn("NCHW", "NHWC")
    return op(value=d.input(shape), bias=d.array([shape[1 if layout == "NCHW" else -1]]), data_format=layout)


@case("BiasAddV1")
def old_bias_add(d, op):
    shape = d.shape(2)
    return op(value=d.input(shape), bias=d.array(shape[-1:]))


@case("ClipByValue")
def clip(d, op):
    shape = d.shape()
    bounds = d.in_turn([], shape)
    return call(op, d.input(shape), d.array(bounds, -1, 0), d.array(bounds, 0, 1))


@case("Select", "SelectV2")
def select(d, op):
    size = d.between(2, 4)
    shape = [size] * d.between(2, 3)
    return call(op, d.input(d.in_turn([size], shape, []), dtype="bool"), d.input(shape), d.input(shape))


@case("Cast")
def cast(d, op):
    x = d.input(d.shape(), 0, 3, d.in_turn("float32", "int32", "bool"))
    return [op(x=x, DstT=to) for to in ("float32", "int32", "int64", "uint8", "bool")]


# Movement and sizes


@case("Reshape")
def reshape(d, op):
    x = d.input([*d.shape(1, 2), 6])
    sizes = d.tf.shape(x)
    return op(tensor=x, shape=d.in_turn([-1, 3, 2], [sizes[0], -1], [d.tf.reduce_prod(sizes[:-1]) * 2, 3]))


@case("Squeeze")
def squeeze(d, op):
    axes = d.in_turn([1], [], [-1, 1])
    return op(input=d.input([2, 1, d.between(2, 4), 1], fixed=() if axes else "all"), axis=axes)


@case("ExpandDims")
def expand_dims(d, op):
    shape = d.shape(0, 3)
    return op(input=d.input(shape), axis=d.between(-len(shape) - 1, len(shape)))


@case("Transpose")
def transpose(d, op):
    shape = d.shape(2, 5)
    return op(x=d.input(shape), perm=d.random.permutation(len(shape)))


@case("Transpose by tensordot", "ListDiff", "InvertPermutation")
def computed_axes(d, op):
    free, places = d.raw.ListDiff(x=d.tf.range(4), y=[d.between(0, 3)])
    order = d.raw.InvertPermutation(x=d.random.permutation(3).astype("int32"))
    return d.tf.transpose(
        d.tf.reduce_sum(d.input([2, 3, 4, 5]), d.raw.ListDiff(x=d.tf.range(4), y=free)[0]), order
    ) + d.tf.cast(d.tf.reduce_sum(places), "float32")


@case("Concat", "ConcatV2")
def concat(d, op):
    shape = d.shape()
    axis = d.between(0, len(shape) - 1)
    parts = [d.input([*shape[:axis], d.between(1, 3), *shape[axis + 1 :]]) for _ in range(d.between(2, 3))]
    return (
        op(concat_dim=axis, values=parts) if op is d.raw.Concat else op(values=parts, axis=axis - d.pick(0, len(shape)))
    )


@case("Pack")
def pack(d, op):
    shape = d.shape(0, 3)
    return op(values=[d.input(shape) for _ in range(d.between(1, 3))], axis=d.between(-len(shape) - 1, len(shape)))


@case("Unpack")
def unpack(d, op):
    shape = d.shape()
    axis = d.between(-len(shape), len(shape) - 1)
    return op(value=d.input(shape), num=shape[axis], axis=axis)


@case("Split")
def split(d, op):
    return op(axis=d.between(-2, 1), value=d.input([6, 12]), num_split=d.between(1, 3))


@case("SplitV")
def split_v(d, op):
    return op(value=d.input([7, 7]), size_splits=d.in_turn([1, 2, 4], [3, -1, 1]), axis=d.between(-2, 1), num_split=3)


@case("Slice")
def plain_slice(d, op):
    shape = d.shape()
    begin = [d.between(0, size - 1) for size in shape]
    sizes = [d.pick(-1, d.between(1, size - start)) for size, start in zip(shape, begin, strict=True)]
    return op(input=d.input(shape), begin=d.feed(np.int32(begin), "all") if d.seed >= 4 else begin, size=sizes)


@case("StridedSlice")
def strided_slice(d, op):
    shape = d.between(4, 6, 3)
    x = d.input(shape)

    def items():
        def bound():
            return d.pick(None, d.between(-7, 7))

        found = [
            d.pick(d.between(-4, 3), *[slice(bound(), bound(), d.pick(1, 1, 2, -1, -2))] * 2)
            for _ in range(d.between(1, 3))
        ]
        for extra in (..., None):
            if d.flag():
                found.insert(d.between(0, len(found)), extra)
        return tuple(found) if np.empty(shape)[tuple(found)].size else items()

    masked_index = op(input=x, begin=[2], end=[3], strides=[1], begin_mask=1, end_mask=1, shrink_axis_mask=1)
    return [x[items()] for _ in range(8)], masked_index, x[: d.tf.shape(x)[0] // 2]


@case("TensorStridedSliceUpdate")
def strided_slice_update(d, op):
    x, start = d.input([4, 5]), d.between(0, 2)
    return op(
        input=x,
        begin=[start, 0],
        end=[0, 0],
        strides=[1, -2],
        value=d.input([3]),
        begin_mask=2,
        end_mask=2,
        shrink_axis_mask=1,
    )


@case("Pad", "PadV2", "MirrorPad")
def pad(d, op):
    shape = d.shape()
    operands = d.input(shape), d.between(0, 1, (len(shape), 2))
    if op is d.raw.MirrorPad:
        return call(op, *operands, d.in_turn("REFLECT", "SYMMETRIC"))
    return call(op, *operands) if op is d.raw.Pad else call(op, *operands, d.input([]) if d.seed >= 4 else 1.5)


def some_axes(d, rank, fewest=1):
    return [int(axis) - d.pick(0, rank) for axis in d.random.permutation(rank)[: d.between(fewest, rank)]]


@case("ReverseV2")
def reverse(d, op):
    shape = d.shape()
    return op(tensor=d.input(shape), axis=some_axes(d, len(shape)))


@case("Roll")
def roll(d, op):
    shape = d.shape()
    axes = some_axes(d, len(shape))
    return op(input=d.input(shape), shift=d.between(-7, 7, len(axes)), axis=axes)


@case("Tile")
def tile(d, op):
    shape = d.shape()
    return op(input=d.input(shape), multiples=d.between(1, 3, len(shape)))


@case("BroadcastTo", "BroadcastArgs")
def broadcast(d, op):
    large, small = broadcast_shapes(d)
    x, y = d.input(large), d.input(small, fixed="all")
    return d.raw.BroadcastTo(input=y, shape=d.raw.BroadcastArgs(s0=d.raw.Shape(input=y), s1=d.raw.Shape(input=x))) + x


@case("Fill", "Shape", "ShapeN", "Size", "Rank")
def sizes(d, op):
    x, y, dtype = d.input(d.shape()), d.input(d.shape()), d.in_turn("int64", "int32")
    filled = d.raw.Fill(dims=d.raw.Shape(input=x, out_type=dtype), value=d.input([]))
    return filled, d.raw.ShapeN(input=[x, y], out_type=dtype), d.raw.Size(input=x, out_type=dtype), d.raw.Rank(input=y)


@case("Range")
def number_range(d, op):
    length = d.raw.Shape(input=d.input(d.shape()))[0]
    as_float = d.tf.cast(length, "float32")
    return (
        call(op, 1, length * 3, d.between(1, 3)),
        call(op, length, -2, -d.between(1, 3)),
        call(op, 0.25, as_float, 0.5),
    )


@case("LinSpace")
def lin_space(d, op):
    return op(start=d.input([]), stop=d.input([]), num=d.in_turn(1, 4, 7))


# Indexing


@case("Gather")
def gather(d, op):
    shape = d.shape(1, 3)
    return op(params=d.input(shape), indices=d.input(d.shape(0, 2), 0, shape[0] - 1, d.pick("int32", "int64")))


@case("GatherV2")
def gather_v2(d, op):
    shape, batch_dims = d.shape(3, 3), d.in_turn(1, 0, 2)
    axis = d.between(batch_dims, 2)
    indices = d.input(shape[:batch_dims] + d.shape(1, 1), 0, shape[axis] - 1, "int32")
    return op(params=d.input(shape), indices=indices, axis=axis - d.pick(0, 3), batch_dims=batch_dims)


@case("GatherV2 with negative batch_dims")
def gather_negative_batch(d, op):
    return op(params=d.input([3, 5, 2]), indices=d.input([3, 4], 0, 4, "int64"), axis=1, batch_dims=-1)


def coordinates(d, shape, distinct):
    """Indices into the first axes of `shape`, and updates for them."""
    depth = d.between(1, len(shape))
    cells = d.random.choice(np.prod(shape[:depth]), 2 if distinct else 5, replace=not distinct)
    indices = np.stack(np.unravel_index(cells, shape[:depth]), -1).astype("int32")
    return d.feed(indices, [-1]), d.input([len(cells), *shape[depth:]], fixed=range(1, 1 + len(shape) - depth))


@case("GatherNd")
def gather_nd(d, op):
    shape = d.shape()
    indices, updates = coordinates(d, shape, False)
    return op(params=d.input(shape), indices=indices) + updates


@case("ScatterNd")
def scatter_nd(d, op):
    shape = d.shape()
    return call(op, *coordinates(d, shape, False), shape)


@case("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "TensorScatterMin", "TensorScatterMax")
def tensor_scatter(d, op):
    shape = d.shape()
    return call(op, d.input(shape, fixed="all"), *coordinates(d, shape, op is d.raw.TensorScatterUpdate))


@case("SparseToDense")
def sparse_to_dense(d, op):
    indices = d.feed(np.int32([[0, 1], [1, 0], [2, d.between(0, 3)]]), [-1])
    return call(op, indices, [3, 4], d.input(d.in_turn([3], [])), 0.5)


@case("SegmentSum")
def segment_sum(d, op):
    return op(data=d.input([6, 3], fixed=[1]), segment_ids=d.feed(np.sort(d.array([6], 0, 4, "int32"))))


@case("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMin", "UnsortedSegmentMax")
def unsorted_segments(d, op):
    found = op(data=d.input([6, 3], fixed=[1]), segment_ids=d.input([6], -1, 3, "int32"), num_segments=5)
    return d.tf.clip_by_value(found, -99, 99)


@case("OneHot")
def one_hot(d, op):
    shape = d.shape(1, 3)
    return call(op, d.input(shape, -1, 5, d.pick("int32", "int64")), 5, 2.0, -1.0, axis=d.between(-1, len(shape)))


@case("ReverseSequence")
def reverse_sequence(d, op):
    batch, time = d.in_turn((1, 0), (0, 1), (0, 2))
    return op(input=d.input([4, 4, 4]), seq_lengths=d.input([4], 0, 4, "int32"), seq_dim=time, batch_dim=batch)


@case("LowerBound", "UpperBound")
def search_sorted(d, op):
    rows = d.feed(np.sort(np.round(d.array([2, 7]))))
    return op(sorted_inputs=rows, values=d.feed(np.round(d.array([2, 4]))), out_type=d.in_turn("int64", "int32"))


@case("MatrixBandPart")
def band_part(d, op):
    return op(input=d.input(d.shape(2)), num_lower=d.in_turn(-1, 0, 1), num_upper=d.between(-1, 2))


@case("MatrixDiag", "MatrixDiagV3")
def diagonal(d, op):
    x = d.input(d.shape(1, 3))
    return op(diagonal=x) if op is d.raw.MatrixDiag else d.tf.linalg.diag(x)


@case("MatrixDiagPart", "MatrixDiagPartV3")
def diagonal_part(d, op):
    x = d.input(d.shape(2))
    return op(input=x) if op is d.raw.MatrixDiagPart else d.tf.linalg.diag_part(x)


@case("MatrixSetDiag", "MatrixSetDiagV3")
def set_diagonal(d, op):
    shape = d.shape(2)
    operands = d.input(shape, fixed=[-2, -1]), d.input([*shape[:-2], min(shape[-2:])], fixed=[-1])
    return call(op, *operands) if op is d.raw.MatrixSetDiag else d.tf.linalg.set_diag(*operands)


# Reductions and products


@case("Sum", "Mean", "Prod", "Min", "Max", "EuclideanNorm", "All", "Any")
def reduce(d, op):
    shape = d.shape()
    numbers = "float32" if op is d.raw.EuclideanNorm else d.in_turn("float32", "float32", "int32")
    x = d.input(shape, dtype="bool" if op in (d.raw.All, d.raw.Any) else numbers)
    return [
        op(input=x, axis=np.int32(some_axes(d, len(shape), fewest)), keep_dims=d.flag())
        for fewest in (1, int(op is d.raw.EuclideanNorm))
    ]


@case("ArgMax", "ArgMin")
def arg_reduce(d, op):
    shape = d.shape()
    return op(input=d.input(shape), dimension=some_axes(d, len(shape))[0], output_type=d.in_turn("int32", "int64"))


@case("ArgMax of booleans")
def first_true(d, op):
    return op(input=d.input([3, 6], dtype="bool"), dimension=d.between(-2, 1))


@case("Cumsum", "Cumprod")
def cumulative(d, op):
    shape = d.shape()
    axis = some_axes(d, len(shape))[0]
    x = d.input(shape, fixed=[axis] if op is d.raw.Cumprod else ())
    return op(x=x, axis=axis, exclusive=d.flag(), reverse=d.flag())


@case("TopKV2")
def top_k(d, op):
    shape = d.shape()
    k = d.between(1, shape[-1])
    return op(input=d.feed(np.round(d.array(shape))), k=d.feed(np.int32(k)) if d.seed >= 4 else k)


@case("Multinomial")
def multinomial(d, op):
    """One class is so much likelier than the rest that the draws are certain."""
    return op(
        logits=d.feed(np.eye(5, dtype="float32")[d.between(0, 4, 3)] * 60),
        num_samples=d.between(1, 4),
        output_dtype=d.in_turn("int32", "int64"),
    )


@case("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def product(d, op):
    (rows, depth, columns), flips = d.between(1, 5, 3), (d.flag(), d.flag())
    batches = {d.raw.MatMul: ([], []), d.raw.BatchMatMul: ([2, 3], [2, 3])}.get(
        op, d.in_turn(([2, 1], [3]), ([2], []), ([], [3]))
    )
    left = d.input(batches[0] + [rows, depth][:: -1 if flips[0] else 1], fixed=[1] if 1 in batches[0] else ())
    right = d.pick(d.input, d.array)(batches[1] + [depth, columns][:: -1 if flips[1] else 1])
    return call(op, left, right, *(["float32"] if op is d.raw.BatchMatMulV3 else []), *flips)


@case("Einsum")
def einsum(d, op):
    sizes = dict(zip("abcde.", d.between(2, 4, 6), strict=True))
    equations = d.in_turn(
        ["abc,cde->abde", "ab->b"], ["aecd,abcd->acbe", "a,b->ab"], ["...ab,bc->...ac", "acbe,aecd->abcd"]
    )
    return [
        op(
            inputs=[
                d.input([sizes[letter] for letter in term.replace("...", ".")])
                for term in equation.split("->")[0].split(",")
            ],
            equation=equation,
        )
        for equation in equations
    ]


# Windows


def in_layout(d, op, x, spatial, rank=2, **attributes):
    """Calls `op(x, **attributes)` in either layout. `x` and the result have their channels last.

    TensorFlow's CPU kernels lack channels-first, so the expected values always come from channels-last.
    `spatial` has the attributes that need an entry for the batch and the channels added.
    """

    def build(first):
        def spread(name, values):
            extra = [0, 0] if name == "explicit_paddings" else [1]
            return extra * 2 + values if first else extra + values + extra

        layout = ("NC{}" if first else "N{}C").format("DHW"[-rank:])
        lists = {name: spread(name, values) for name, values in spatial.items()}
        if not first:
            return op(x, data_format=layout, **lists, **attributes)
        y = op(d.tf.transpose(x, [0, rank + 1, *range(1, rank + 1)]), data_format=layout, **lists, **attributes)
        return d.tf.transpose(y, [0, *range(2, rank + 2), 1])

    d.reference = [build(False)]
    return build(d.flag())


def window(d, rank, paddings, dilates=True):
    padding = d.in_turn(*paddings)
    dilated = dilates and d.between(0, 2) == 0
    spatial = {"strides": [1] * rank if dilated else d.between(1, 3, rank)}
    if dilates:
        spatial["dilations"] = d.between(1, 2, rank) if dilated else [1] * rank
    if padding == "EXPLICIT":
        spatial["explicit_paddings"] = d.between(0, 1, 2 * rank)
    return spatial, padding


@case("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(d, op):
    rank = 3 if op is d.raw.Conv3D else 2
    spatial, padding = window(d, rank, ["SAME", "VALID", "EXPLICIT"][: 5 - rank], op is d.raw.Conv2D)
    groups, channels = d.between(1, 2) if op is d.raw.Conv2D else 1, d.between(1, 3)
    if op is d.raw.DepthwiseConv2dNative:
        spatial["strides"] = spatial["strides"][:1] * 2
    weights = d.array([*d.between(1, 3, rank), channels, groups * d.between(1, 3)])
    x = d.input([2, *d.between(5, 8, rank), channels * groups], fixed=[-1])
    return in_layout(d, lambda x, **rest: op(input=x, filter=weights, **rest), x, spatial, rank, padding=padding)


@case("DepthwiseConv2dNative dilated")
def dilated_depthwise(d, op):
    """TensorFlow's CPU kernel refuses `dilations`, so the reference dilates with SpaceToBatchND."""
    x, weights, padding = d.input([2, 8, 9, 3], fixed=[-1]), d.array([3, 2, 3, 2]), d.in_turn("SAME", "VALID")
    d.reference = [d.tf.nn.depthwise_conv2d(x, weights, [1] * 4, padding, dilations=[2, 3])]
    return op(input=x, filter=weights, strides=[1] * 4, padding=padding, dilations=[1, 2, 3, 1])


@case("FusedPadConv2D", "FusedResizeAndPadConv2D")
def padded_convolution(d, op):
    """The batch is 1: for later images, TensorFlow's fused kernel differs from the ops that it stands for."""
    options = {} if op is d.raw.FusedPadConv2D else {"size": d.between(5, 12, 2), "resize_align_corners": d.flag()}
    options |= {"paddings": [[0, 0], *d.between(0, 2, (2, 2)), [0, 0]], "strides": [1, *d.between(1, 2, 2), 1]}
    x, mode = d.input([1, 5, 6, 3], fixed=[3]), d.in_turn("REFLECT", "SYMMETRIC")
    return op(input=x, filter=d.array([3, 2, 3, 2]), mode=mode, padding=d.pick("SAME", "VALID"), **options)


@case("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(d, op):
    rank = 2 if op is d.raw.Conv2DBackpropInput else 3
    spatial, padding = window(d, rank, ["SAME", "VALID", "EXPLICIT"][: 5 - rank], False)
    kernel, strides = np.array(d.between(2, 4, rank)), np.array(spatial["strides"])
    x = d.input([2, *d.between(3, 5, rank), 3], fixed=[-1])
    margins = np.reshape(spatial.get("explicit_paddings", [0] * 2 * rank), (-1, 2)).sum(1)
    beyond = (1 if padding == "SAME" else kernel - margins) + d.random.integers(strides)
    sizes = d.tf.unstack((d.tf.shape(x)[1:-1] - 1) * strides + beyond)
    weights, batch = d.array([*kernel, 2, 3]), d.tf.shape(x)[0]

    def transposed(x, data_format, **rest):
        shape = [batch, 2, *sizes] if data_format[1] == "C" else [batch, *sizes, 2]
        return op(input_sizes=shape, filter=weights, out_backprop=x, data_format=data_format, **rest)

    return in_layout(d, transposed, x, spatial, rank, padding=padding)


@case("Conv2DBackpropInput dilated")
def dilated_transposed_convolution(d, op):
    x, weights, rate = d.input([2, 5, 6, 3], fixed=[3]), d.array([3, 2, 2, 3]), d.between(2, 3)
    padding, sizes = d.in_turn(("SAME", [5, 6]), ("VALID", [5 + 2 * rate, 6 + rate]))
    d.reference = [d.tf.nn.atrous_conv2d_transpose(x, weights, [2, *sizes, 2], rate, padding)]
    return call(op, [2, *sizes, 2], weights, x, [1] * 4, padding, dilations=[1, rate, rate, 1])


@case("Conv2DBackpropInput to a size that is an input")
def transposed_to_given_size(d, op):
    sizes = d.feed(np.int32([2, d.between(7, 8), d.between(9, 10), 2]), "all")
    return call(op, sizes, d.array([3, 3, 2, 3]), d.input([2, 4, 5, 3], fixed=[3]), [1, 2, 2, 1], "SAME")


@case("Conv3D dilated")
def dilated_3d(d, op):
    x, weights, padding = d.input([1, 6, 7, 8, 2], fixed=[4]), d.array([2, 3, 2, 2, 3]), d.in_turn("SAME", "VALID")
    spread = np.zeros([3, 3, 4, 2, 3], "float32")
    spread[::2, :, ::3] = weights
    d.reference = [call(op, x, spread, [1] * 5, padding)]
    return call(op, x, weights, [1] * 5, padding, dilations=[1, 2, 1, 3, 1])


@case("MaxPool", "MaxPoolV2", "AvgPool", "MaxPool3D", "AvgPool3D")
def pool(d, op):
    rank = 3 if op in (d.raw.MaxPool3D, d.raw.AvgPool3D) else 2
    spatial, padding = window(d, rank, ["SAME", "VALID", "EXPLICIT"][: 3 if op is d.raw.MaxPool else 2], False)
    x = d.input([2, *d.between(5, 8, rank), 3], fixed=[-1])
    return in_layout(
        d, functools.partial(call, op), x, {**spatial, "ksize": d.between(2, 3, rank)}, rank, padding=padding
    )


@case("MaxPoolWithArgmax")
def pool_with_indices(d, op):
    x = d.feed(np.round(d.array([2, *d.between(4, 7, 2), 3]) * 2), [-1])
    return op(
        input=x,
        ksize=[1, *d.between(2, 3, 2), 1],
        strides=[1, *d.between(1, 2, 2), 1],
        padding=d.in_turn("SAME", "VALID"),
        include_batch_in_index=d.flag(),
    )


@case("ExtractImagePatches")
def patches(d, op):
    sizes = [1, *d.between(2, 3, 2), 1]
    strides, rates = d.in_turn((sizes, [1] * 4), ([1, 1, 2, 1], [1, 2, 1, 1]))
    return op(
        images=d.input([2, 7, 8, 2], fixed=[-1]),
        ksizes=sizes,
        strides=strides,
        rates=rates,
        padding=d.pick("SAME", "VALID"),
    )


@case("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(d, op):
    layout, training = d.pick("NHWC", "NCHW"), d.in_turn(False, True, True)
    shape = d.shape(4, 4)
    axis = layout.index("C")
    statistics = [d.array([shape[axis]], 0.001, 0.05) for _ in range(4)]
    share = 0.25 if d.seed >= 4 else 1.0
    results = call(
        op,
        d.input(shape, -0.1, 0.1, fixed=[axis]),
        *statistics,
        epsilon=d.in_turn(1e-3, 1e-4),
        exponential_avg_factor=share,
        data_format=layout,
        is_training=training,
    )
    return list(results[: 3 if training else 1])


@case("FusedBatchNormV3 as layer normalization")
def layer_norm(d, op):
    tf, x = d.tf, d.input([2, d.between(2, 5), 8], fixed=[2])
    rows = tf.shape(x)[0] * tf.shape(x)[1]
    flat, ones, zeros = tf.reshape(x, [1, rows, 8, 1]), tf.fill([rows], 1.0), tf.fill([rows], 0.0)
    y = call(op, flat, ones, zeros, [], [], epsilon=1e-3, data_format="NCHW").y
    return tf.reshape(y, tf.shape(x)) * d.array([8]) + d.array([8])


@case("BatchNormWithGlobalNormalization")
def old_batch_norm(d, op):
    x, (mean, variance, offset, scale), scales = d.input([2, 3, 3, 4]), d.array([4, 4], 0.1, 2), d.in_turn(True, False)
    d.reference = [d.tf.nn.batch_norm_with_global_normalization(x, mean, variance, offset, scale, 0.01, scales)]
    return d.stand_in(
        "BatchNormWithGlobalNormalization",
        [x, mean, variance, offset, scale],
        1,
        variance_epsilon=0.01,
        scale_after_normalization=scales,
    )


@case("LRN")
def lrn(d, op):
    return op(
        input=d.input([2, 3, 3, 12], fixed=[-1]),
        **d.in_turn({"depth_radius": 2, "bias": 2, "alpha": 0.1, "beta": 0.75}, {}),
    )


# Recurrent cells


@case("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2")
def lstm(d, op):
    states = [d.input([2, 4], -5, 5, fixed=[1]) for _ in range(2)]
    weights = [d.array([7, 16], -1, 1), *d.array([3, 4]), d.array([16])]
    options = d.in_turn({"use_peephole": True, "cell_clip": 0.7}, {}, {"cell_clip": -1.0})
    if op is not d.raw.BlockLSTMV2 and options:
        options["forget_bias"] = 0.5
    if op is d.raw.LSTMBlockCell:
        return list(call(op, d.input([2, 3], fixed=[1]), *states, *weights, **options))
    x = d.input([5, 2, 3], fixed=[2])
    results = call(op, 3 if d.seed >= 4 else d.tf.shape(x, "int64")[0], x, *states, *weights, **options)
    return [results.cs, results.h] if d.seed >= 4 else list(results)


@case("GRUBlockCell")
def gru(d, op):
    weights = [d.array(shape, -1, 1) for shape in ([7, 8], [7, 4], [8], [4])]
    return list(call(op, d.input([2, 3], fixed=[1]), d.input([2, 4], fixed=[1]), *weights))


# Images


@case("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
def resize(d, op):
    is_dynamic = op in (d.raw.ResizeBilinear, d.raw.ResizeNearestNeighbor)
    x = d.input([2, *d.between(2, 9, 2), 3], fixed=[3] if is_dynamic else [1, 2, 3])
    mode = d.in_turn({"align_corners": True}, {}, {} if op is d.raw.ResizeArea else {"half_pixel_centers": True})
    sizes = [d.between(1, 14, 2), d.between(1, 14, 2), d.tf.shape(x)[1:3] * 2 if is_dynamic else [5, 5]]
    return [op(images=x, size=size, **mode) for size in sizes]


@case("ResizeBilinear of bytes")
def resize_bytes(d, op):
    x = d.input([1, 5, 6, 3], 0, 255, "uint8", [3])
    return [
        each(images=x, size=d.feed(np.int32(d.between(2, 12, 2)), "all")) for each in (op, d.raw.ResizeNearestNeighbor)
    ]


@case("CropAndResize of the whole image")
def crop_to_the_edges(d, op):
    """A position that is rounded to just beyond the edge reads the extrapolation value."""
    x = d.input([1, *d.between(5, 40, 2), 1], fixed=[3])
    return [call(op, x, d.feed(np.float32([[0, 0, 1, 1]]), [1]), [0], d.between(2, 30, 2)) for _ in range(6)]


@case("CropAndResize")
def crop_and_resize(d, op):
    boxes, images = d.input([5, 4], -0.2, 1.2, fixed=[1]), d.input([5], 0, 1, "int32")
    method, outside = d.in_turn(("nearest", 3.0), ("bilinear", 0.0), ("bilinear", -1.0))
    return call(op, d.input([2, 6, 7, 3], fixed=[3]), boxes, images, d.between(1, 5, 2), method, outside)


@case("DepthToSpace", "SpaceToDepth")
def blocks(d, op):
    return in_layout(d, functools.partial(call, op), d.input([2, 6, 12, 36], fixed=[3]), {}, block_size=d.between(2, 3))


@case("SpaceToBatchND", "BatchToSpaceND")
def batch_blocks(d, op):
    sizes = d.between(1, 3, d.between(1, 2))
    return call(op, d.input([int(np.prod(sizes)), 4, 4, 2]), sizes, [d.pick([0, 2], [1, 1]) for _ in sizes])


@case("SpaceToBatch", "BatchToSpace")
def square_batch_blocks(d, op):
    size = d.between(2, 3)
    return call(op, d.input([size * size, 4, 4, 2]), [[0, 2], [1, 1]], size)


@case("SpaceToBatchND around a convolution")
def atrous_convolution(d, op):
    x = d.input([2, *d.between(7, 10, 2), 3], fixed=[3])
    return d.tf.nn.atrous_conv2d(x, d.array([3, 3, 3, 2]), d.between(2, 3), d.in_turn("SAME", "VALID"))


# Detection


def boxes_of(d, shape):
    corners = d.array([*shape, 2], -0.1, 0.5)
    return np.concatenate([corners, corners + d.array([*shape, 2], 0.3, 0.7)], -1)


@case(*(f"NonMaxSuppression{version}" for version in ("", "V2", "V3", "V4", "V5")))
def suppression(d, op):
    boxes, scores = boxes_of(d, [20]), d.array([20], 0, 1)
    boxes[:2], scores[:3] = [[5, 5, 6, 7], [5, 5, 6, 6]], [3, 2, 0.25]  # on both thresholds
    operands = [d.feed(boxes, [1]), d.feed(scores), d.in_turn(30, 30, 4), d.in_turn(0.3, 0.5)]
    if op in (d.raw.NonMaxSuppression, d.raw.NonMaxSuppressionV2):
        return call(op, *operands)
    extra = {d.raw.NonMaxSuppressionV4: [d.flag()], d.raw.NonMaxSuppressionV5: [0.0, d.flag()]}.get(op, [])
    return call(op, *operands, 0.25, *extra)


@case("Where as in a detector")
def detector_tail(d, op):
    """With the highest threshold, no box is left."""
    tf, boxes, scores = d.tf, d.feed(boxes_of(d, [20]), [1]), d.input([20], 0, 1)
    keeps = scores > d.in_turn(0.5, 2.0, 0.1)
    boxes, scores = tf.boolean_mask(boxes, keeps), tf.boolean_mask(scores, keeps)
    chosen = tf.image.non_max_suppression(boxes, scores, tf.minimum(8, tf.shape(boxes)[0]), 0.5)
    best = tf.nn.top_k(tf.gather(scores, chosen), tf.shape(chosen)[0])
    found = tf.gather(tf.gather(boxes, chosen), best.indices)
    return tf.pad(found, [[0, 8 - tf.shape(found)[0]], [0, 0]]), tf.size(chosen)


@case("CombinedNonMaxSuppression")
def combined_suppression(d, op):
    boxes = d.feed(boxes_of(d, [2, 12, d.in_turn(3, 1)]), [1, 2, 3])
    scores = d.input([2, 12, 3], 0, 1, fixed=[1, 2])
    return call(op, boxes, scores, d.between(2, 5), d.pick(5, 50), 0.4, 2.0 if d.seed == 4 else 0.3, d.flag(), d.flag())


@case("TFLite_Detection_PostProcess")
def ssd_postprocess(d, op):
    """TensorFlow has no kernel for it, so the reference decodes and suppresses with ordinary ops."""
    tf, most, regular = d.tf, d.between(3, 30), d.in_turn(False, True, False)
    codes, scores = d.input([1, 20, 4], fixed="all"), d.input([1, 20, 4], 0, 1, fixed="all")
    anchors = d.array([20, 4], 0.3, 0.7)
    centres = codes[..., :2] / [10, 9] * anchors[:, 2:] + anchors[:, :2]
    halves = tf.exp(codes[..., 2:] / [5, 4]) * anchors[:, 2:] / 2
    boxes, own = tf.concat([centres - halves, centres + halves], -1)[:, :, None], scores[..., 1:]
    best = tf.reduce_max(own, -1, keepdims=True)
    found = tf.image.combined_non_max_suppression(
        boxes, own if regular else best, most, most, 0.4, 0.3, clip_boxes=False
    )
    is_match = tf.reduce_any(tf.equal(found[1][0, :, None, None], own), 1)
    classes = tf.cast(tf.argmax(tf.cast(is_match, "int32"), -1), "float32")[None]
    d.reference = [found[0], classes, found[1], tf.cast(found[3], "float32")]
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    return d.stand_in(
        "TFLite_Detection_PostProcess",
        [codes, scores, anchors],
        4,
        max_detections=most,
        max_classes_per_detection=1,
        num_classes=3,
        use_regular_nms=regular,
        nms_iou_threshold=0.4,
        nms_score_threshold=0.3,
        **scales,
    )


# Signals


def complex_input(d, shape, fixed=()):
    return d.tf.complex(d.input(shape, fixed=fixed), d.input(shape, fixed=fixed))


def parts(d, z):
    return d.tf.math.real(z), d.tf.math.imag(z)


@case("Complex", "Real", "Imag", "ComplexAbs", "Angle", "Conj")
def complex_numbers(d, op):
    z = complex_input(d, d.shape())
    return parts(d, d.tf.math.conj(z)), d.tf.abs(z), d.tf.math.angle(z)


@case("Complex arithmetic")
def complex_arithmetic(d, op):
    tf, shape = d.tf, [4, d.between(2, 4)]
    z, other, real = complex_input(d, shape), complex_input(d, shape), tf.cast(d.input(shape, 1, 2), "complex64")
    results = [
        z * other,
        z / (other + 5),
        z / real,
        real * tf.exp(1j * real),
        tf.add_n([z, -other, z - real]),
        z + other,
    ]
    results += [
        tf.raw_ops.Add(x=z, y=tf.zeros_like(z)),
        tf.reduce_sum(z, -1),
        tf.reduce_mean(z, 0),
        tf.where(d.array(shape, dtype="bool"), z, other),
    ]
    return [parts(d, each) for each in results], tf.cast(z, "float32")


@case("Complex movement")
def complex_movement(d, op):
    tf, shape = d.tf, [4, d.between(2, 4)]
    z, other = complex_input(d, shape), complex_input(d, shape)
    results = [z[::-1, 1], tf.concat([z, other], -1), tf.stack([z, other], -1), tf.transpose(z), tf.reshape(z, [-1])]
    results += [
        tf.squeeze(tf.expand_dims(z, -1), -1),
        tf.pad(z, [[0, 1], [1, 0]]),
        tf.gather(z, [1, 0], axis=-1),
        tf.tile(z, [1, 2]),
    ]
    results += [
        *tf.split(z, 2),
        *tf.unstack(z, 4),
        tf.reverse(z, [-1]),
        tf.slice(z, [1, 0], [2, -1]),
        tf.broadcast_to(z, [2, *shape]),
        tf.fill([2], z[0, 0]),
    ]
    sizes = (
        tf.raw_ops.Shape(input=z),
        tf.raw_ops.ShapeN(input=[z, other]),
        tf.raw_ops.Size(input=z),
        tf.raw_ops.Rank(input=z),
    )
    return [parts(d, each) for each in results], sizes


@case("FFT", "IFFT", "FFT2D", "IFFT2D")
def fft(d, op):
    return parts(d, op(input=complex_input(d, d.shape(2, 3))))


@case("RFFT", "RFFT2D")
def rfft(d, op):
    lengths = d.between(2, 9, 1 if op is d.raw.RFFT else 2)
    return parts(d, op(input=d.input([2, *(length + d.between(0, 2) for length in lengths)]), fft_length=lengths))


@case("IRFFT", "IRFFT2D")
def irfft(d, op):
    lengths = d.between(2, 9, 1 if op is d.raw.IRFFT else 2)
    spectrum = (d.tf.signal.rfft if op is d.raw.IRFFT else d.tf.signal.rfft2d)(d.input([2, *lengths], fixed="all"))
    return op(
        input=spectrum * d.tf.cast(d.input([2, *[1] * len(lengths)], fixed="all"), "complex64"), fft_length=lengths
    )


@case("RFFT in stft")
def stft(d, op):
    signal = d.tf.signal
    spectrum = signal.stft(d.input([2, d.between(100, 140)]), *d.in_turn((32, 8), (25, 10), (24, 12)), pad_end=d.flag())
    mels = d.tf.matmul(d.tf.abs(spectrum), signal.linear_to_mel_weight_matrix(5, 17))
    return signal.mfccs_from_log_mel_spectrograms(d.tf.math.log(mels + 0.1)), signal.inverse_stft(spectrum, 32, 8)


@case("AudioSpectrogram")
def spectrogram(d, op):
    return op(
        input=d.input([d.between(100, 200), d.between(1, 2)]),
        window_size=d.pick(30, 32, 45),
        stride=d.between(5, 40),
        magnitude_squared=d.in_turn(True, False),
    )


@case("Mfcc")
def mfcc(d, op):
    chosen = {
        "lower_frequency_limit": 100,
        "upper_frequency_limit": 7600,
        "filterbank_channel_count": 20,
        "dct_coefficient_count": 10,
    }
    return op(
        spectrogram=d.input([2, 3, d.pick(129, 257)], 0, 9, fixed=[2]),
        sample_rate=d.pick(16000, 22050),
        **d.in_turn(chosen, {}),
    )


# Quantization


@case("Dequantize")
def dequantize(d, op):
    x, mode, results = d.input([4, 5]), d.in_turn("MIN_FIRST", "MIN_COMBINED", "SCALED"), []
    for dtype, first in ((d.tf.quint8, 0), (d.tf.qint8, -128)):
        for low, high in [(-1.3, 0.4), (0.2, 1.7), (-d.random.random(), 1)]:
            stored = d.tf.constant(np.array(d.between(first, first + 255, (4, 5)), dtype.as_numpy_dtype), dtype)
            results.append(x + op(input=stored, min_range=low, max_range=high, mode=mode, narrow_range=d.flag()))
    return results


@case("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(d, op):
    x, weights, results = d.input([5, 3], -7, 7, fixed=[1]), d.array([5, 3], -7, 7), []
    for low, high in [(-6, 6), (0, 5.3), (0.5, 3), (-3, -1), (-d.random.random(), 2)]:
        if op is d.raw.FakeQuantWithMinMaxVarsPerChannel:
            low, high = np.float32([low, low * 0.7, -1]), np.float32([high, high * 0.7, 1])
        options = {"min": low, "max": high, "num_bits": d.in_turn(4, 8, d.pick(8, 10)), "narrow_range": d.flag()}
        results += [op(inputs=x, **options), op(inputs=weights, **options) + x]
    return results
