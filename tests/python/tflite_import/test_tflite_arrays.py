"""Elementwise, movement, indexing and reduction ops against LiteRT."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tflite_importing import check, check_op, randoms, sample, shapes
from support.tflite_models import Activation, Graph, tensor_type

few = settings(max_examples=3)
UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQUARE"
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
BINARY = ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]


@few
@given(shapes(), randoms)
def test_unary(shape, random):
    graph = Graph()
    x, positive = graph.input(np.float32, shape), graph.input(np.float32, shape)
    for op in [*UNARY.split(), "TANH", "LOG_SOFTMAX", "L2_NORMALIZATION", "ZEROS_LIKE"]:
        graph.output(graph.op(op, [x], np.float32))
    for op in ("LOG", "SQRT", "RSQRT"):
        graph.output(graph.op(op, [positive], np.float32))
    for op, options in [
        ("LEAKY_RELU", ("LeakyRelu", {"alpha": 0.3})),
        ("GELU", ("Gelu", {"approximate": False})),
        ("GELU", ("Gelu", {"approximate": True})),
        ("SOFTMAX", ("Softmax", {"beta": 0.7})),
        ("FAKE_QUANT", ("FakeQuant", {"min": -1.3, "max": 2.0, "numBits": 5})),
    ]:
        graph.output(graph.op(op, [x], np.float32, options=options))
    graph.output(graph.op("BUCKETIZE", [x], np.int32, options=("Bucketize", {"boundaries": [-1.0, 0.0, 2.5]})))
    graph.output(graph.op("POW", [positive, x], np.float32), graph.op("ATAN2", [x, positive], np.float32))
    graph.output(graph.op("PRELU", [x, positive], np.float32), graph.op("ADD_N", [x, x, positive], np.float32))
    check(graph, [3 * sample(random, shape), np.abs(sample(random, shape)) + np.float32(0.1)], tolerance=1e-5)


@given(shapes(), st.sampled_from([np.float32, np.int32]), randoms)
def test_binary(shape, dtype, random):
    other = [size if random.random() < 0.6 else 1 for size in shape][random.integers(len(shape)) :]
    graph = Graph()
    operands = [graph.input(dtype, shape), graph.input(dtype, other)]
    graph.output(*(graph.op(op, operands, np.bool_ if op in COMPARISONS else dtype) for op in BINARY + COMPARISONS))
    graph.output(graph.op("ADD", operands, dtype, options=("Add", {"fusedActivationFunction": Activation.RELU6})))
    divisor = sample(random, other, dtype)
    check(graph, [sample(random, shape, dtype), np.where(divisor == 0, 3, divisor).astype(dtype)])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@few
@given(shapes(4, 4), randoms)
def test_quantized(dtype, shape, random):
    middle = 128 if dtype is np.uint8 else 0
    graph = Graph()
    x, y = graph.input(dtype, shape, (0.03, middle + 5)), graph.input(dtype, shape, (0.02, middle - 9))
    free = (0.05, middle + 3)
    graph.output(*(graph.op(op, [x, y], dtype, (), free) for op in ("ADD", "SUB", "MUL", "PRELU")))
    graph.output(*(graph.op(op, [x], dtype, (), free) for op in ("RELU", "RELU6", "QUANTIZE", "HARD_SWISH")))
    graph.output(graph.op("LOGISTIC", [x], dtype, (), (1 / 256, middle - 128)))
    graph.output(graph.op("TANH", [x], dtype, (), (1 / 128, middle)))
    graph.output(graph.op("MEAN", [x, graph.constant([1, 2])], dtype, (), free, options=("Reducer", {})))
    graph.output(graph.op("RESHAPE", [x, graph.constant([-1])], dtype, (), free))
    graph.output(graph.op("PAD", [x, graph.constant([[0, 0], [1, 0], [0, 2], [0, 0]])], dtype, (), (0.03, middle + 5)))
    graph.output(graph.op("DEQUANTIZE", [x], np.float32), graph.op("CAST", [x], np.float32))
    if dtype is np.uint8:
        graph.output(graph.op("CONCATENATION", [x, y], dtype, (), free, options=("Concatenation", {"axis": -1})))
    check(graph, [sample(random, shape, dtype), sample(random, shape, dtype)], steps=1)


@given(shapes(), st.booleans(), randoms)
def test_reductions(shape, keep, random):
    graph = Graph()
    x, flags = graph.input(np.float32, shape), graph.input(np.bool_, shape)
    axes = graph.constant(random.integers(-len(shape), len(shape), 2).tolist())
    axis = graph.constant(int(random.integers(-len(shape), len(shape))))
    options = ("Reducer", {"keepDims": keep})
    for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        graph.output(graph.op(op, [x, axes], np.float32, options=options))
    graph.output(*(graph.op(op, [flags, axes], np.bool_, options=options) for op in ("REDUCE_ANY", "REDUCE_ALL")))
    for op, table, dtype in [("ARG_MAX", "ArgMax", np.int64), ("ARG_MIN", "ArgMin", np.int32)]:
        graph.output(graph.op(op, [x, axis], dtype, options=(table, {"outputType": tensor_type(dtype)})))
    graph.output(graph.op("CUMSUM", [x, axis], np.float32, options=("Cumsum", {"exclusive": keep, "reverse": True})))
    best = [graph.tensor(np.float32), graph.tensor(np.int32)]
    graph.output(*graph.add("TOPK_V2", [x, graph.constant(min(2, shape[-1]))], best))
    check(graph, [sample(random, shape), sample(random, shape, np.bool_)])


@given(shapes(2, 4), randoms)
def test_movement(shape, random):
    rank = len(shape)
    axis = int(random.integers(-rank, rank))
    graph = Graph()
    x = graph.input(np.float32, shape)
    pads = graph.constant(random.integers(0, min(shape), (rank, 2)).tolist())
    for op, operands, options in [
        ("RESHAPE", [], ("Reshape", {"newShape": [-1, shape[0]]})),
        ("SQUEEZE", [], ("Squeeze", {})),
        ("EXPAND_DIMS", [graph.constant(axis)], None),
        ("TRANSPOSE", [graph.constant(random.permutation(rank).tolist())], None),
        ("CONCATENATION", [x], ("Concatenation", {"axis": axis})),
        ("PACK", [x], ("Pack", {"axis": axis, "valuesCount": 2})),
        ("SLICE", [graph.constant([size // 2 for size in shape]), graph.constant([-1] * (rank - 1) + [1])], None),
        ("PADV2", [pads, graph.constant(2.5)], None),
        ("PADV2", [pads, graph.input(np.float32, [])], None),
        ("MIRROR_PAD", [pads], ("MirrorPad", {"mode": 0})),
        ("MIRROR_PAD", [pads], ("MirrorPad", {"mode": 1})),
        ("REVERSE_V2", [graph.constant([axis])], None),
        ("TILE", [graph.constant(random.integers(1, 3, rank).tolist())], None),
        ("BROADCAST_TO", [graph.constant([2, *shape])], None),
        ("MATRIX_DIAG", [], None),
    ]:
        graph.output(graph.op(op, [x, *operands], np.float32, options=options))

    def parts(count):
        return [graph.tensor(np.float32) for _ in range(count)]

    count, along = shape[axis], graph.constant(axis)
    graph.output(*graph.add("UNPACK", [x], parts(count), ("Unpack", {"num": count, "axis": axis})))
    graph.output(*graph.add("SPLIT", [along, x], parts(count), ("Split", {"numSplits": count})))
    graph.output(*graph.add("SPLIT_V", [x, graph.constant([-1, 1]), along], parts(2), ("SplitV", {"numSplits": 2})))
    check(graph, [sample(random, shape), sample(random, ())])


@settings(max_examples=25)
@given(shapes(1, 3), st.booleans(), randoms)
def test_strided_slice(shape, has_ellipsis, random):
    count = int(random.integers(1, len(shape) + 1))
    shrunk, begin_mask, end_mask, new_axes = (int(random.integers(2**count)) for _ in range(4))
    ellipsis = 1 << int(random.integers(count)) if has_ellipsis else 0
    new_axes &= ~ellipsis & int(random.integers(2**count))
    shrunk &= ~ellipsis & ~new_axes
    is_shrunk = np.array([shrunk >> i & 1 for i in range(count)], bool)
    begins = np.where(is_shrunk, random.integers(-1, 1, count), random.integers(-5, 5, count)).tolist()
    ends = random.integers(-5, 6, count).tolist()
    steps = np.where(is_shrunk, 1, random.choice([-2, -1, 1, 1, 2], count)).tolist()
    masks = {"beginMask": begin_mask, "endMask": end_mask, "shrinkAxisMask": shrunk}
    options = ("StridedSlice", masks | {"ellipsisMask": ellipsis, "newAxisMask": new_axes})
    check_op("STRIDED_SLICE", [sample(random, shape)], [begins, ends, steps], options=options)


@few
@given(st.integers(1, 3), randoms)
def test_sizes_known_only_at_run_time(size, random):
    graph = Graph()
    x, sizes, count = graph.input(np.float32, [-1, 6]), graph.input(np.int32, [2]), graph.input(np.int32, [])
    shape = graph.op("SHAPE", [x], np.int32, options=("Shape", {"outType": tensor_type(np.int32)}))
    graph.output(graph.op("RESHAPE", [x, sizes], np.float32))
    graph.output(graph.op("SLICE", [x, graph.constant([1, 2]), sizes], np.float32))
    graph.output(graph.op("FILL", [shape, graph.constant(1.5)], np.float32), graph.op("RANK", [x], np.int32))
    graph.output(graph.op("RANGE", [graph.constant(9), count, graph.constant(-2)], np.int32))
    graph.output(graph.op("BROADCAST_ARGS", [shape, graph.constant([3, 1, 1])], np.int32))
    check(graph, [sample(random, [4, 6]), np.int32([-1, size]), np.int32(size)], to=["onnx"])


@given(shapes(2, 3), randoms)
def test_indexing(shape, random):
    graph = Graph()
    x, ids, flags = graph.input(np.float32, shape), graph.input(np.int32, shape[:1]), graph.input(np.bool_, shape[:1])
    column = graph.op("EXPAND_DIMS", [ids, graph.constant(1)], np.int32)
    signed = graph.op("SUB", [ids, graph.constant(1)], np.int32)
    one, zero, count = graph.constant(1.5), graph.constant(-1.0), graph.constant(shape[0])
    table = graph.constant(sample(random, [4, 8], np.int8), (random.uniform(0.1, 1, 4), 0, 0))
    for op, operands, options in [
        ("GATHER", [x, ids], ("Gather", {"axis": 0})),
        ("GATHER", [x, graph.constant([[0]] * shape[0])], ("Gather", {"axis": -1, "batchDims": 1})),
        ("GATHER_ND", [x, column], None),
        ("EMBEDDING_LOOKUP", [ids, x], None),
        ("EMBEDDING_LOOKUP", [ids, table], None),
        ("SCATTER_ND", [column, x, graph.constant(shape)], None),
        ("SPARSE_TO_DENSE", [ids, graph.constant([5]), one, zero], ("SparseToDense", {})),
        ("SEGMENT_SUM", [x, graph.constant([i // 2 for i in range(shape[0])])], None),
        *((f"UNSORTED_SEGMENT_{fn}", [x, signed, count], None) for fn in ("SUM", "PROD", "MIN", "MAX")),
        ("ONE_HOT", [signed, graph.constant(3), one, zero], ("OneHot", {"axis": int(random.integers(-1, 2))})),
        ("MATRIX_SET_DIAG", [x, graph.constant(sample(random, [*shape[:-2], min(shape[-2:])]))], None),
        (
            "REVERSE_SEQUENCE",
            [x, graph.constant(random.integers(0, shape[1] + 1, shape[0]).tolist())],
            ("ReverseSequence", {"seqDim": 1, "batchDim": 0}),
        ),
        (
            "DYNAMIC_UPDATE_SLICE",
            [
                x,
                graph.constant(sample(random, [random.integers(1, size + 1) for size in shape])),
                graph.constant(random.integers(-1, 4, len(shape)).tolist()),
            ],
            None,
        ),
    ]:
        graph.output(graph.op(op, operands, np.float32, options=options))
    graph.output(graph.op("SELECT", [flags, x, graph.constant(sample(random, shape))], np.float32, shape))
    graph.output(graph.op("WHERE", [flags], np.int64))
    indices = random.integers(0, shape[0], shape[0]).astype(np.int32)
    check(graph, [sample(random, shape), indices, indices == indices[0]])


@given(st.sampled_from([1, 2, 4]), st.sampled_from([4, 8, 16]), randoms)
def test_fourier_transform(height, width, random):
    graph = Graph()
    x = graph.input(np.float32, [2, 3, 7])
    spectrum = graph.op("RFFT2D", [x, graph.constant([height, width])], np.complex64)
    spectrum = graph.op("RESHAPE", [spectrum, graph.constant([2, -1])], np.complex64)
    graph.output(*(graph.op(op, [spectrum], np.float32) for op in ("REAL", "IMAG", "COMPLEX_ABS")))
    check(graph, [sample(random, [2, 3, 7])])
