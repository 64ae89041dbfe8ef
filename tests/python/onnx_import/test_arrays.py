import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.onnx_importing import check, core_graph, floats, int64s, node, refusal, run_on_engine, save

from support import vendors

many = settings(max_examples=20)
shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4)
open_axes = st.sampled_from([(), (0,), (0, 1, 2, 3)])
bounds = st.integers(-5, 5)


@settings(max_examples=60)
@given(st.integers(5, 7), bounds, bounds, st.sampled_from([1, 2, -1, -3]), st.booleans(), st.booleans(), open_axes)
def test_slice(folder, size, start, end, step, is_open, at_run_time, dynamic):
    limits = {"start": int64s(start), "end": int64s((2**63 - 1 if step > 0 else -(2**63)) if is_open else end)}
    inputs = {"x": floats(2, size), **(limits if at_run_time else {})}
    constants = {"axis": int64s(-1), "step": int64s(step), **({} if at_run_time else limits)}
    check(folder, [node("Slice", "x,start,end,axis,step")], inputs, constants, dynamic=dynamic)


@many
@given(st.sampled_from([(0, -1), (-1, 4), (0, 0, 2, 2), (24,), (3, -1, 0)]), st.booleans(), open_axes)
def test_reshape(folder, shape, at_run_time, dynamic):
    given_shape = {"shape": int64s(*shape)}
    inputs = {"x": floats(2, 3, 4), **(given_shape if at_run_time else {})}
    check(folder, [node("Reshape", "x,shape")], inputs, {} if at_run_time else given_shape, dynamic=dynamic)


@many
@given(st.sampled_from(["constant", "reflect", "edge", "wrap"]), st.data(), open_axes)
def test_pad(folder, mode, data, dynamic):
    pads = int64s(*(data.draw(st.integers(-1 if mode == "constant" else 0, 2)) for _ in range(4)))
    inputs = {"x": floats(2, 4, 5), "fill": np.float32(3)}
    constants = {"pads": pads, "axes": int64s(-1, 1)}
    check(folder, [node("Pad", "x,pads,fill,axes", mode=mode)], inputs, constants, dynamic=dynamic)


@many
@given(shapes, st.sampled_from(["Softmax", "LogSoftmax", "Hardmax"]), st.sampled_from([11, 13]), st.data(), open_axes)
def test_softmax(folder, shape, op, opset, data, dynamic):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    check(folder, [node(op, "x", axis=axis)], {"x": floats(*shape)}, opset=opset, dynamic=dynamic)


@many
@given(shapes, st.sampled_from(["L1", "L2", "LogSumExp", "Max", "Mean", "Prod", "SumSquare"]), st.data(), open_axes)
def test_reduce(folder, shape, name, data, dynamic):
    axes = data.draw(st.lists(st.integers(-len(shape), -1), unique=True))
    reduce = node(f"Reduce{name}", "x,axes", keepdims=data.draw(st.integers(0, 1)))
    check(folder, [reduce], {"x": floats(*shape)}, {"axes": int64s(*axes)}, dynamic=dynamic)


@many
@given(st.sampled_from([(), (1,), (2, 2)]), st.integers(-3, 2), st.integers(-2, 1), st.booleans(), open_axes)
def test_gather(folder, shape, index, axis, at_run_time, dynamic):
    indices = {"i": np.full(shape, index, np.int64)}
    inputs = {"x": floats(3, 4), **(indices if at_run_time else {})}
    check(folder, [node("Gather", "x,i", axis=axis)], inputs, {} if at_run_time else indices, dynamic=dynamic)


@many
@given(st.sampled_from([np.int32, np.int64, np.float32]), bounds, st.sampled_from([-2, -1, 1, 3]), st.booleans())
def test_range_to_a_size(folder, dtype, start, step, at_run_time):
    first = {"start": dtype(start)}
    nodes = [
        node("Size", "x", "n"),
        node("CastLike", "n,start", "end"),
        node("Range", "start,end,step"),
    ]
    inputs = {"x": floats(3), **(first if at_run_time else {})}
    check(folder, nodes, inputs, {"step": dtype(step), **({} if at_run_time else first)}, dynamic=[0])


@pytest.mark.parametrize("step", [0.01, 0.1, 0.04])
def test_the_length_of_a_float_range(folder, step):
    constants = {"start": np.float32(0), "end": np.float32(1), "step": np.float32(step)}
    check(folder, [node("Range", "start,end,step", "range"), node("Add", "x,range")], {"x": floats(1)}, constants)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_the_largest_end_is_open_going_backwards_too(folder, end):
    constants = {"start": int64s(-2), "end": int64s(end), "axis": int64s(0), "step": int64s(-1)}
    check(folder, [node("Slice", "x,start,end,axis,step")], {"x": floats(5)}, constants)


@given(st.integers(1, 2), st.integers(1, 3), st.integers(0, 12))
def test_suppression_with_a_limit_given_at_run_time(folder, batch, classes, most):
    inputs = {"boxes": floats(batch, 10, 4), "scores": floats(batch, classes, 10), "most": int64s(most)}
    nodes = [node("NonMaxSuppression", "boxes,scores,most,overlap")]
    check(folder, nodes, inputs, {"overlap": np.float32([0.2])})


@settings(max_examples=40)
@given(st.lists(st.text("abcd", min_size=1, max_size=3), min_size=1, max_size=3), st.booleans(), st.data(), open_axes)
def test_einsum(folder, terms, has_batch, data, dynamic):
    sizes = {"a": 2, "b": 3, "c": 4, "d": 1}
    dots = "..." if has_batch else ""
    equation = ",".join(dots + term for term in terms)
    if data.draw(st.booleans()):
        equation += "->" + dots + "".join(data.draw(st.lists(st.sampled_from(sorted("".join(terms))), unique=True)))
    inputs = {f"x{i}": floats(*[2] * has_batch, *map(sizes.get, term), seed=i) for i, term in enumerate(terms)}
    model = save(folder, [node("Einsum", ",".join(inputs), equation=equation)], inputs, dynamic=dynamic)
    vendors.assert_close(run_on_engine(model), [np.einsum(equation, *inputs.values())])


@many
@given(st.integers(0, 1), st.integers(0, 1), st.sampled_from([(), (1,), (5,), (1, 5), (3, 1), (3, 5)]), st.data())
def test_gemm(folder, swap_a, swap_b, bias, data):
    alpha, beta = (data.draw(st.sampled_from([1.0, 0.5])) for _ in range(2))
    gemm = node("Gemm", "x,w,c", transA=swap_a, transB=swap_b, alpha=alpha, beta=beta)
    weights = {"w": floats(*(4, 5)[:: 1 - 2 * swap_b]), "c": floats(*bias)}
    check(folder, [gemm], {"x": floats(*(3, 4)[:: 1 - 2 * swap_a])}, weights, dynamic=data.draw(open_axes))


@many
@given(st.lists(st.integers(0, 4), min_size=1, max_size=9), st.integers(0, 1))
def test_unique(folder, values, is_sorted):
    check(folder, [node("Unique", "x", "y,first,inverse,counts", sorted=is_sorted)], {"x": np.float32(values)})


@many
@given(st.integers(2, 9), st.integers(0, 1), st.integers(0, 1), st.integers(1, 2), st.sampled_from([1, 2]))
def test_dft(folder, length, inverse, onesided, parts, axis):
    dft = node("DFT", "x,length", axis=axis, inverse=inverse, onesided=int(onesided and not inverse and parts == 1))
    check(folder, [dft], {"x": floats(2, 6, 5, parts)}, {"length": np.int64(length)}, opset=17, dynamic=[0])


@given(st.integers(4, 9), st.integers(1, 4), st.integers(0, 1), st.sampled_from([(), (0, 1)]))
def test_stft(folder, length, step, onesided, dynamic):
    constants = {"step": np.int64(step), "window": floats(length)}
    stft = node("STFT", "x,step,window", onesided=onesided)
    check(folder, [stft], {"x": floats(2, 20, 1)}, constants, dynamic=dynamic)


@many
@given(st.sampled_from([1, 2, 4]), st.integers(0, 1), st.booleans(), st.sampled_from([(), (0, 1)]))
def test_attention(folder, shared_heads, is_causal, has_mask, dynamic):
    inputs = {"q": floats(2, 3, 16), "k": floats(2, 3, 4 * shared_heads), "v": floats(2, 3, 4 * shared_heads, seed=1)}
    if has_mask:
        inputs["mask"] = floats(3, 3)
    layer = node("Attention", ",".join(inputs), q_num_heads=4, kv_num_heads=shared_heads, is_causal=is_causal)
    check(folder, [layer], inputs, opset=23, dynamic=dynamic)


FUSED = [
    node("com.microsoft:BiasGelu", "x,b"),
    node("com.microsoft:FastGelu", "x,b"),
    node("com.microsoft:Gelu", "x"),
    node("com.microsoft:QuickGelu", "x"),
    node("com.microsoft:FusedConv", "x,k", activation="Clip", activation_params=[-0.5, 1.0]),
    node("com.microsoft:FusedConv", "x,k", activation="HardSigmoid", activation_params=[0.3, 0.4]),
    node("com.microsoft:FusedGemm", "m,m,b", activation="LeakyRelu", activation_alpha=0.2, transB=1),
    node("com.microsoft:FusedMatMul", "x,x", alpha=0.5, transA=1),
    node("com.microsoft:FusedMatMul", "x,x", transB=1, transBatchA=1, transBatchB=1),
    node("com.microsoft:SkipLayerNormalization", "x,x,b,b,b", "y,,,sum", epsilon=1e-3),
    node("com.microsoft:SkipSimplifiedLayerNormalization", "x,x,b,b", "y,,,sum", epsilon=1e-3),
    node("SimplifiedLayerNormalization", "x,b", axis=-1, epsilon=1e-3),
]


@pytest.mark.parametrize("layer", FUSED, ids=lambda layer: layer.op_type)
def test_fused_op(folder, layer):
    constants = {"b": floats(4), "k": floats(2, 3, 2), "m": floats(4, 4)}
    check(folder, [layer], {"x": floats(2, 3, 4)}, constants, dynamic=[0])


def test_known_sequences_are_taken_apart(folder):
    nodes = [
        node("SplitToSequence", "x,two", "pieces", axis=1),
        node("SequenceAt", "pieces,last", "end"),
        node("SequenceErase", "pieces", "fewer"),
        node("SequenceInsert", "fewer,end,first", "turned"),
        node("ConcatFromSequence", "turned", axis=1),
    ]
    constants = {"two": np.int64(2), "last": np.int64(-1), "first": np.int64(0)}
    assert "Sequence" not in core_graph(check(folder, nodes, {"x": floats(3, 5)}, constants, dynamic=[0]))


def test_a_sequence_as_an_output_is_refused(folder):
    assert "only tensors may" in refusal(folder, [node("SplitToSequence", "x")], {"x": floats(3, 5)})


def test_an_unknown_attribute_is_refused_by_name(folder):
    assert "attribute leak" in refusal(folder, [node("Relu", "x", leak=0.1)], {"x": floats(3)})


@given(st.integers(0, 1), st.integers(-2, 1))
def test_sequence_of_a_dynamic_length(folder, keepdims, position):
    nodes = [node("SplitToSequence", "x", "rows", axis=1, keepdims=keepdims), node("SequenceAt", "rows,i")]
    check(folder, nodes, {"x": floats(2, 3, 4), "i": np.int64(position)}, dynamic=[1])
