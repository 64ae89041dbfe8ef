import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from support.onnx_importing import check, core_graph, floats, int64s, node, refusal, run_on_engine, save, subgraph

from support import vendors

port = helper.make_tensor_value_info
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OTHER_ACTIVATIONS = {"RNN": ["Relu"], "GRU": ["HardSigmoid", "Softsign"], "LSTM": ["HardSigmoid", "Softsign", "Tanh"]}


def recurrent_weights(op, ways):
    rows = 3 * GATES[op]
    return {"w": floats(ways, rows, 4), "r": floats(ways, rows, 3), "b": floats(ways, 2 * rows)}


@settings(max_examples=40)
@given(
    st.sampled_from(list(GATES)),
    st.sampled_from(["forward", "reverse", "bidirectional"]),
    st.sets(st.sampled_from(["lengths", "state", "clip", "activations", "variant", "peepholes"])),
    st.sampled_from([(), (0,), (0, 1)]),
)
def test_recurrent(folder, op, direction, features, dynamic):
    ways = 1 + (direction == "bidirectional")
    inputs = {"x": floats(5, 2, 4)}
    constants = recurrent_weights(op, ways)
    attributes = {"hidden_size": 3, "direction": direction}
    if "lengths" in features:
        inputs["lengths"] = np.int32([3, 5])
    if "state" in features:
        inputs |= {"h": floats(ways, 2, 3), **({"c": floats(ways, 2, 3, seed=1)} if op == "LSTM" else {})}
    if "clip" in features:
        attributes["clip"] = 0.7
    if "activations" in features:
        attributes["activations"] = OTHER_ACTIVATIONS[op] * ways
        if op != "RNN":
            attributes |= {"activation_alpha": [0.3] * ways, "activation_beta": [0.4] * ways}
    if "variant" in features and op != "RNN":
        attributes["linear_before_reset" if op == "GRU" else "input_forget"] = 1
    if "peepholes" in features and op == "LSTM":
        constants["p"] = floats(ways, 9)
    names = [name if name in inputs | constants else "" for name in ["x", "w", "r", "b", "lengths", "h", "c", "p"]]
    layer = node(op, ",".join(names).rstrip(","), "y,hn,cn" if op == "LSTM" else "y,hn", **attributes)
    check(folder, [layer], inputs, constants, dynamic=dynamic)


def test_full_lengths_need_no_loop(folder):
    layer = node("GRU", "x,w,r,b,lengths", hidden_size=3)
    constants = recurrent_weights("GRU", 1) | {"lengths": np.int32([5, 5])}
    assert "Loop" not in core_graph(check(folder, [layer], {"x": floats(5, 2, 4)}, constants))


@settings(max_examples=20)
@given(st.integers(1, 5), st.floats(0, 40), st.sampled_from([(), (0,)]))
def test_loop_that_grows_and_stops_early(folder, trips, limit, dynamic):
    nodes = [
        node("Concat", "so_far,x", "longer", axis=0),
        node("ReduceL1", "longer", "total", keepdims=0),
        node("Less", "total,limit", "go_on"),
    ]
    ports = [
        port("i", TensorProto.INT64, []),
        port("on", TensorProto.BOOL, []),
        port("so_far", TensorProto.FLOAT, None),
    ]
    loop = node("Loop", "trips,yes,x", "y,totals", body=subgraph(nodes, ports, "go_on,longer,total"))
    inputs = {"x": floats(2, 3), "trips": np.int64(trips), "limit": np.float32(limit)}
    check(folder, [loop], inputs, {"yes": np.bool_(True)}, dynamic=dynamic)


@settings(max_examples=20)
@given(st.integers(-2, 1), st.integers(-2, 1), st.integers(0, 1), st.integers(0, 1), st.sampled_from([(), (0, 1)]))
def test_scan(folder, axis_in, axis_out, reverse_in, reverse_out, dynamic):
    ports = [port(name, TensorProto.FLOAT, None) for name in ["state", "item"]]
    body = subgraph([node("Add", "state,item", "next"), node("Mul", "next,start", "shown")], ports, "next,shown")
    attributes = {"scan_input_axes": [axis_in], "scan_input_directions": [reverse_in]}
    attributes |= {"scan_output_axes": [axis_out], "scan_output_directions": [reverse_out]}
    scan = node("Scan", "start,x", "last,y", body=body, num_scan_inputs=1, **attributes)
    check(folder, [scan], {"x": floats(3, 3), "start": floats(3)}, dynamic=dynamic)


def squeeze_if_one():
    """What PyTorch exports for x.squeeze(2)."""
    return [
        node("Shape", "x", "size", start=2),
        node("Equal", "size,one", "is_one"),
        node(
            "If",
            "is_one",
            "squeezed",
            then_branch=subgraph([node("Squeeze", "x,two", "fewer")], [], "fewer"),
            else_branch=subgraph([node("Identity", "x", "same")], [], "same"),
        ),
    ]


@pytest.mark.parametrize(("op", "length"), [("Gemm", 1), ("Conv", 4)])
def test_uneven_if_takes_the_branch_that_later_layers_can_use(folder, op, length):
    constants = {"one": int64s(1), "two": int64s(2), "w": floats(3, 3) if op == "Gemm" else floats(2, 3, 1)}
    check(folder, [*squeeze_if_one(), node(op, "squeezed,w")], {"x": floats(2, 3, length)}, constants, dynamic=[2])


def test_uneven_if_with_two_usable_branches_is_refused(folder):
    nodes = [*squeeze_if_one(), node("Relu", "squeezed")]
    constants = {"one": int64s(1), "two": int64s(2)}
    assert "ranks" in refusal(folder, nodes, {"x": floats(2, 3, 1)}, constants, dynamic=[2])


@pytest.mark.parametrize("op", list(GATES))
def test_batch_first_is_the_transpose_of_time_first(folder, op):
    x, constants = floats(5, 2, 4), recurrent_weights(op, 2)
    attributes = {"hidden_size": 3, "direction": "bidirectional"}
    y, h = vendors.run(save(folder, [node(op, "x,w,r,b", "y,h", **attributes)], {"x": x}, constants), [x])
    model = save(
        folder, [node(op, "x,w,r,b", "y,h", layout=1, **attributes)], {"x": x.swapaxes(0, 1).copy()}, constants
    )
    vendors.assert_close(run_on_engine(model), [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)])


@settings(max_examples=15)
@given(st.integers(1, 4), st.integers(-2, 1), st.integers(0, 1), st.sampled_from([(), (0,)]))
def test_loop_that_appends_to_a_list(folder, trips, axis, new_axis, dynamic):
    ports = [port("i", TensorProto.INT64, []), port("on", TensorProto.BOOL, [])]
    ports += [
        helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None),
        port("h", TensorProto.FLOAT, None),
    ]
    steps = [node("Identity", "on", "go_on"), node("Add", "h,x", "next"), node("SequenceInsert", "list,next", "longer")]
    nodes = [
        node("SequenceEmpty", "", "empty"),
        node("Loop", "trips,yes,empty,x", "all,last", body=subgraph(steps, ports, "go_on,longer,next")),
        node("SequenceLength", "all", "count"),
        node("ConcatFromSequence", "all", axis=axis, new_axis=new_axis),
    ]
    inputs = {"x": floats(2, 3), "trips": np.int64(trips)}
    check(folder, nodes, inputs, {"yes": np.bool_(True)}, outputs="y,last,count", dynamic=dynamic)
