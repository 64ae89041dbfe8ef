"""Slices, reshapes, integers, detection and control flow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from support.cli import convert
from support.onnx_importing import floats, int64s, integers, node, save, subgraph
from support.tflite_lowering import check

from support import vendors

BOUNDS = st.sampled_from([-1000, -5, -2, -1, 0, 1, 3, 2**62])


@pytest.mark.parametrize("step", [1, 2, -1, -3])
@given(BOUNDS, BOUNDS)
def test_slice_of_a_dynamic_axis(folder, step, begin, end):
    constants = {"b": int64s(begin), "e": int64s(end), "a": int64s(1), "s": int64s(step)}
    resized = [[floats(3, size)] for size in (12, 6)]
    # LiteRT's Python interface cannot return an empty tensor of dynamic size.
    nodes = [node("Slice", "x,b,e,a,s", "part"), node("Concat", "part,x", axis=1)]
    check(folder, nodes, {"x": floats(2, 7)}, constants, resized, dynamic=(0, 1))


@pytest.mark.parametrize(
    ("op", "operand", "dynamic", "expected"),
    [("Reshape", int64s(0, -1), (0,), "RESHAPE"), ("Unsqueeze", int64s(1), (0, 1), "EXPAND_DIMS")],
)
def test_reshaping_reads_no_shape(folder, op, operand, dynamic, expected):
    written = check(
        folder, [node(op, "x,s")], {"x": floats(2, 3, 4)}, {"s": operand}, [[floats(5, 3, 4)]], dynamic=dynamic
    )
    assert written.ops == [expected]


@given(st.integers(0, 62))
def test_int64_division_is_exact(folder, shift):
    dividends = integers(np.int64, 200) >> 1
    divisors = (integers(np.int64, 200, 1).ravel() >> shift) | 1
    check(folder, [node("Div", "x,d")], {"x": dividends, "d": divisors})


@pytest.mark.parametrize("op", ["BitwiseAnd", "BitwiseOr"])
@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_bitwise_ops_keep_every_bit(folder, op, dtype):
    check(folder, [node(op, "x,z")], {"x": integers(dtype, 20, 9), "z": integers(dtype, 9)})


@pytest.mark.parametrize("op", ["Abs", "Sign", "ArgMax", "ArgMin"])
def test_int64_is_never_narrowed(folder, op):
    check(folder, [node(op, "x")], {"x": (integers(np.int64, 6, 5) >> 60) + (integers(np.int64, 1, 5) >> 2)})


@given(
    st.integers(1, 3), st.integers(1, 9), st.sampled_from([0.0, 0.3]), st.sampled_from([-1.0, 0.5, 9.0]), st.booleans()
)
def test_suppression_breaks_ties_by_index(folder, classes, most, overlap, threshold, dynamic):
    # Both inputs come from one tensor, so that its batch and length can be dynamic.
    nodes = [
        node("Split", "x,sizes", "boxes,columns", axis=2),
        node("Transpose", "columns", "noisy", perm=[0, 2, 1]),
        node("Round", "noisy", "scores"),
        node("NonMaxSuppression", "boxes,scores,most,overlap,threshold"),
    ]
    constants = {
        "sizes": int64s(4, classes),
        "most": int64s(most),
        "overlap": np.float32([overlap]),
        "threshold": np.float32([threshold]),
    }
    source = save(folder, nodes, {"x": floats(2, 30, 4 + classes)}, constants, dynamic=(0, 1) if dynamic else ())
    written = convert(source, folder / "model.tflite")
    for runtime in map(vendors.load, [written, convert(written, folder / "onward.onnx")]):
        for shape in [(2, 30), (3, 11)] if dynamic else [(2, 30)]:
            feeds = [floats(*shape, 4 + classes)]
            vendors.assert_close(runtime(feeds), vendors.run(source, feeds))


def test_arithmetic_on_sizes_may_leave_32_bits(folder):
    nodes = [
        node("Shape", "x", "size"),
        node("Mul", "size,rate", "product"),
        node("Concat", "product,large", "whole", axis=0),
        node("CastLike", "size,x", "real"),
        node("Mul", "real,real", "square"),
        node("Mul", "square,square", "power"),
    ]
    check(
        folder,
        nodes,
        {"x": floats(500)},
        {"rate": int64s(10**7), "large": int64s(2**40)},
        outputs="whole,power",
        dynamic=[0],
    )


def test_an_integer_to_a_whole_float_power_needs_no_float64(folder):
    check(folder, [node("Pow", "x,power")], {"x": int64s(-3, 0, 1000)}, {"power": np.float32(3)})


def test_a_scalar_of_a_dynamic_vector_converts_onward(folder):
    check(folder, [node("Reshape", "x,shape")], {"x": floats(1)}, {"shape": int64s()}, dynamic=[0])
    onward = convert(folder / "model.tflite", folder / "onward.onnx")
    vendors.assert_close(vendors.run(onward, [floats(1)]), [floats(1)[0]])


@pytest.mark.parametrize("ends_early", [False, True])
def test_loop_stacks_its_scanned_outputs(folder, ends_early):
    ports = [
        helper.make_tensor_value_info("trip", TensorProto.INT64, []),
        helper.make_tensor_value_info("go", TensorProto.BOOL, []),
        helper.make_tensor_value_info("state", TensorProto.FLOAT, [None, 3]),
    ]
    steps = [
        node("Less", "trip,limit", "again") if ends_early else node("Identity", "go", "again"),
        node("Add", "state,x", "next"),
        node("Tanh", "next", "item"),
    ]
    loop = node("Loop", "trips,yes,x", "last,items", body=subgraph(steps, ports, "again,next,item"))
    inputs = {"x": floats(2, 3), "trips": np.array(5)}
    constants = {"yes": np.array(True), "limit": np.array(2)}
    assert "WHILE" in check(folder, [loop], inputs, constants, [[floats(4, 3), np.array(2)]], dynamic=(0,)).ops


def test_each_output_has_a_tensor_of_its_own(folder):
    nodes = [node("Identity", "x", "same"), node("Relu", "x", "a"), node("Relu", "x", "b"), node("Neg", "c", "fixed")]
    check(
        folder, nodes, {"x": floats(2, 3)}, {"c": floats(4)}, [[floats(5, 3)]], outputs="same,a,b,fixed", dynamic=(0,)
    )
