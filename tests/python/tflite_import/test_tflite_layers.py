"""Convolutions, matrix products and other spatial ops against LiteRT."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import convert
from support.tflite_importing import check, check_op, randoms, sample
from support.tflite_models import SAME, VALID, Activation, Graph, op_names, save

paddings = st.sampled_from([SAME, VALID])
activations = st.sampled_from([Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1])
pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))
precisions = pytest.mark.parametrize("precision", ["float", "hybrid", "uint8", "int8", "int16"])


def check_layer(op, options, precision, random, shape, weights_shape, axis=0, output_shape=None):
    graph = Graph()
    outputs = weights_shape[axis]
    dtype = {"uint8": np.uint8, "int8": np.int8, "int16": np.int16}.get(precision, np.float32)
    quantization = {"uint8": (0.02, 120), "int8": (0.02, -7), "int16": (1e-4, 0)}.get(precision)
    x = graph.input(dtype, shape, quantization)
    scales = np.float32(0.01) if precision == "uint8" else random.uniform(0.005, 0.01, outputs).astype(np.float32)
    if precision == "float":
        weights = graph.constant(sample(random, weights_shape))
    elif precision == "uint8":
        weights = graph.constant(sample(random, weights_shape, np.uint8), (scales, 131))
    else:
        weights = graph.constant(np.maximum(sample(random, weights_shape, np.int8), -127), (scales, 0, axis))
    if quantization:
        stored = random.integers(-999, 999, outputs).astype(np.int64 if precision == "int16" else np.int32)
        bias = graph.constant(stored, (scales * np.float32(quantization[0]), 0))
    else:
        bias = graph.constant(sample(random, [outputs]))
    operands = [graph.constant(output_shape), weights, x, bias] if output_shape else [x, weights, bias]
    result = quantization and (quantization[0] * 4, quantization[1])
    graph.output(graph.op(op, operands, dtype, (), result, options=options))
    check(graph, [sample(random, shape, dtype)], tolerance=0.04 if precision == "hybrid" else 1e-4, steps=1)


def window(padding, strides, activation):
    return {"padding": padding, "strideH": strides[0], "strideW": strides[1], "fusedActivationFunction": activation}


@precisions
@given(paddings, pairs, pairs, pairs, activations, st.booleans(), randoms)
def test_convolution(precision, padding, kernel, strides, dilations, activation, depthwise, random):
    if precision == "hybrid":  # the runtime's rounding of the input is judged against the whole range
        activation = Activation.NONE
    fields = window(padding, strides, activation) | {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
    if depthwise:
        options = ("DepthwiseConv2D", fields | {"depthMultiplier": 2})
        check_layer("DEPTHWISE_CONV_2D", options, precision, random, [1, 8, 9, 4], [1, *kernel, 8], axis=3)
    else:
        inputs = 2 if precision in ("float", "int8") else 4
        check_layer("CONV_2D", ("Conv2D", fields), precision, random, [1, 8, 9, 4], [6, *kernel, inputs])


@pytest.mark.parametrize("precision", ["float", "int8"])
@given(paddings, pairs, pairs, activations, randoms)
def test_transposed_convolution(precision, padding, kernel, strides, activation, random):
    sizes = [
        (size - 1) * stride + (1 if padding == SAME else width) + int(random.integers(stride))
        for size, stride, width in zip((3, 4), strides, kernel, strict=True)
    ]
    options = ("TransposeConv", window(padding, strides, activation))
    check_layer("TRANSPOSE_CONV", options, precision, random, [1, 3, 4, 2], [3, *kernel, 2], 0, [1, *sizes, 3])


@given(paddings, pairs, st.booleans(), randoms)
def test_3d_convolution(padding, strides, transposed, random):
    options = ("Conv3D", window(padding, strides, Activation.RELU) | {"strideD": 1})
    if not transposed:
        return check_layer("CONV_3D", options, "float", random, [1, 3, 4, 5, 2], [2, 3, 2, 2, 3], axis=4)
    sizes = [2 * stride + (1 if padding == SAME else 2) for stride in (1, *strides)]
    check_layer("CONV_3D_TRANSPOSE", options, "float", random, [1, 3, 3, 3, 2], [2, 2, 2, 3, 2], 3, [1, *sizes, 3])


@precisions
@given(st.sampled_from([[8], [2, 8], [2, 3, 8]]), st.booleans(), randoms)
def test_fully_connected(precision, shape, keep, random):
    check_layer("FULLY_CONNECTED", ("FullyConnected", {"keepNumDims": keep}), precision, random, shape, [5, 8])


@given(st.booleans(), st.booleans(), st.sampled_from([[], [1], [2, 1]]), randoms)
def test_batch_matmul(adjoint_x, adjoint_y, batch, random):
    x = sample(random, [3, 4, 2] if adjoint_x else [3, 2, 4])
    y = sample(random, [*batch, 5, 4] if adjoint_y else [*batch, 4, 5])
    check_op("BATCH_MATMUL", [x, y], options=("BatchMatMul", {"adjX": adjoint_x, "adjY": adjoint_y}))


@given(paddings, pairs, pairs, activations, randoms)
def test_pools(padding, kernel, strides, activation, random):
    options = ("Pool2D", window(padding, strides, activation) | {"filterHeight": kernel[0], "filterWidth": kernel[1]})
    graph = Graph()
    x, q = graph.input(np.float32, [2, 5, 6, 3]), graph.input(np.int8, [2, 5, 6, 3], (0.05, 4))
    for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        graph.output(graph.op(op, [q], np.int8, (), (0.05, 4), options=options))
    for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"):
        graph.output(graph.op(op, [x], np.float32, options=options))
    check(graph, [sample(random, [2, 5, 6, 3]), sample(random, [2, 5, 6, 3], np.int8)], steps=1)


@given(st.tuples(st.integers(1, 12), st.integers(1, 12)), st.tuples(st.integers(1, 6), st.integers(1, 6)), randoms)
def test_resize(new, old, random):
    graph = Graph()
    operands = [graph.input(np.float32, [1, *old, 2]), graph.constant(list(new))]
    for op, table in [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]:
        for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            graph.output(graph.op(op, operands, np.float32, options=(table, fields)))
    check(graph, [sample(random, [1, *old, 2])])


@pytest.mark.parametrize("fields", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
def test_nearest_positions_on_the_boundary_of_two_cells(fields, tmp_path):
    graph = Graph()
    inputs = [
        np.arange(rows * columns, dtype=np.float32).reshape(1, rows, columns, 1)
        for rows, columns in [(26, 30), (4, 14)]
    ]
    for x, sizes in zip(inputs, [[[7, 9], [22, 30]], [[75, 46], [82, 28]]], strict=True):
        image = graph.input(x.dtype, x.shape)
        for size in sizes:
            operands = [image, graph.constant(size)]
            graph.output(
                graph.op(
                    "RESIZE_NEAREST_NEIGHBOR",
                    operands,
                    x.dtype,
                    [1, *size, 1],
                    options=("ResizeNearestNeighbor", fields),
                )
            )
    check(graph, inputs, to=["onnx", "tflite", "xml"])
    kept = convert(save(tmp_path / "model.tflite", graph), tmp_path / "kept.tflite")
    assert op_names(kept) == ["RESIZE_NEAREST_NEIGHBOR"] * 4


@given(pairs, randoms)
def test_blocks_and_local_normalization(blocks, random):
    graph = Graph()
    x = graph.input(np.float32, [2, 4, 6, 4])
    sizes = graph.constant(list(blocks))
    batched = graph.op("SPACE_TO_BATCH_ND", [x, sizes, graph.constant([[1, 1], [4, 2]])], np.float32)
    graph.output(batched, graph.op("BATCH_TO_SPACE_ND", [batched, sizes, graph.constant([[0, 1], [2, 0]])], np.float32))
    graph.output(graph.op("SPACE_TO_DEPTH", [x], np.float32, options=("SpaceToDepth", {"blockSize": 2})))
    graph.output(graph.op("DEPTH_TO_SPACE", [x], np.float32, options=("DepthToSpace", {"blockSize": 2})))
    options = ("LocalResponseNormalization", {"radius": blocks[0], "bias": 1.5, "alpha": 0.3, "beta": 0.6})
    graph.output(graph.op("LOCAL_RESPONSE_NORMALIZATION", [x], np.float32, options=options))
    # The reference kernel of the normalization leaves out the last neighbour.
    check(graph, [sample(random, [2, 4, 6, 4])], reference=False)
