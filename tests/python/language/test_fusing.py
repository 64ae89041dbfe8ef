"""Attention, rotary embedding and RMS normalization that were written out become the target's fused ops."""

from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert
from support.decoders import first_inputs, next_inputs, tiny_decoder
from support.ir_models import layer_types
from support.onnx_importing import floats, int64s, node, save
from support.small_models import op_types

from support import vendors

LOWEST = np.finfo(np.float32).min


def check_decoder(source, result):
    """A batch whose second prompt is padded on the left, and then one more token."""
    inputs = first_inputs(source, [[3, 4, 5, 6], [0, 0, 7, 8]])
    inputs["attention_mask"][1, :2] = 0
    reference, runtime = vendors.load(source), vendors.load(result)
    for _ in range(2):
        expected = reference(list(inputs.values()))
        vendors.assert_close(runtime(list(inputs.values())), expected)
        inputs = next_inputs(inputs, [[9], [10]], expected[1:])


@pytest.mark.parametrize("kv_heads", [1, 2])
def test_a_decoder_gets_the_fused_ops_of_onnx(tmp_path, kv_heads):
    source = tiny_decoder(tmp_path / "model.onnx", kv_heads=kv_heads)
    result = convert(source, tmp_path / "result.onnx")
    ops = Counter(op_types(result))
    assert (ops["Attention"], ops["RotaryEmbedding"], ops["RMSNormalization"], ops["Softmax"]) == (2, 4, 5, 0)
    assert ops["Transpose"] == 0  # nor does any layer but Attention add to the caches
    assert {each.op_type for each in onnx.load(result).graph.node if "present.0.key" in each.output} == {"Attention"}
    onnx.checker.check_model(result, full_check=True)
    check_decoder(source, result)


@pytest.mark.parametrize("flags", [["--opset", "17"], ["--avoid", "Attention"]])
def test_fusing_can_be_declined(tmp_path, flags):
    source = tiny_decoder(tmp_path / "model.onnx", layers=1)
    result = convert(source, tmp_path / "result.onnx", *flags)
    assert onnx.load(result).opset_import[0].version == 17
    check_decoder(source, result)


def test_an_opset_turns_contrib_ops_into_standard_ones(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx", "genai", layers=1)
    result = convert(source, tmp_path / "result.onnx", "--opset", "23")
    assert {"Attention", "RotaryEmbedding", "RMSNormalization"} <= set(op_types(result))
    assert {each.domain for each in onnx.load(result).graph.node} == {""}
    check_decoder(source, result)


def test_openvino_runs_a_decoder_on_its_fused_kernels(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx", layers=1)
    result = convert(source, tmp_path / "result.xml")
    assert layer_types(result).count("ScaledDotProductAttention") == 1
    kernels = Counter(vendors.load(result).kernels())
    assert (kernels["RoPE"], kernels["RMS"]) == (2, 3)
    check_decoder(source, result)


def test_tflite_does_not_repeat_the_cache_for_grouped_heads(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx", layers=1)
    result = convert(source, tmp_path / "result.tflite")
    assert not {"BROADCAST_TO", "TILE"} & set(vendors.load(result).ops())
    check_decoder(source, result)


def written_out_attention(kv_heads, mask, hidden, is_guarded):
    """4 heads, 3 queries and 5 keys. The first query sees no key, unless that would give NaN."""
    repeat = [("Unsqueeze", "{0},two", "{0}1"), ("Expand", "{0}1,repeats", "{0}2"), ("Reshape", "{0}2,heads", "{0}3")]
    nodes = [node(op, inputs.format(x), output.format(x)) for x in "kv" for op, inputs, output in repeat]
    nodes += [node("Transpose", "k3", "kt", perm=[0, 1, 3, 2]), node("Mul", "q,half", "q1")]
    nodes += [node("MatMul", "q1,kt", "products"), node("Div", "products,three", "scores")]
    nodes += {
        "none": [node("Identity", "scores", "masked")],
        "added": [node("Where", "visible,zero,hidden", "bias"), node("Add", "bias,scores", "masked")],
        "selected": [node("Add", "scores,slopes", "biased"), node("Where", "visible,biased,hidden", "masked")],
    }[mask]
    nodes.append(node("Softmax", "masked", "p", axis=-1))
    if is_guarded:
        nodes += [node("IsNaN", "p", "nan"), node("Where", "nan,zero,p", "guarded")]
    nodes.append(node("MatMul", "guarded,v3" if is_guarded else "p,v3"))
    visible = np.arange(5) < np.array([[2 if np.isinf(hidden) and not is_guarded else 0], [3], [5]])
    inputs = {"q": floats(2, 4, 3, 8), "k": floats(2, kv_heads, 5, 8), "v": floats(2, kv_heads, 5, 8, seed=1)}
    numbers = {"half": 0.5, "three": 3, "zero": 0, "hidden": hidden, "slopes": floats(4, 1, 5)}
    constants = {"two": int64s(2), "repeats": int64s(1, 1, 4 // kv_heads, 1, 1), "heads": int64s(2, 4, -1, 8)}
    return nodes, inputs | {"visible": visible}, constants | {name: np.float32(x) for name, x in numbers.items()}


@settings(max_examples=14)
@given(
    st.sampled_from([1, 2, 4]),
    st.sampled_from(["added", "selected", "none"]),
    st.sampled_from([-np.inf, LOWEST, -100]),
    st.booleans(),
    st.sampled_from([(), (2,)]),
)
def test_attention_keeps_its_meaning(folder, kv_heads, mask, hidden, is_guarded, open_axes):
    nodes, inputs, constants = written_out_attention(kv_heads, mask, hidden, is_guarded)
    source = save(folder, nodes, inputs, constants, dynamic=dict.fromkeys("qkv", open_axes))
    expected = vendors.run(source, inputs.values())
    as_onnx, as_ir = convert(source, folder / "result.onnx", "--opset", "23"), convert(source, folder / "result.xml")
    is_attention = (mask, hidden) != ("selected", -100)  # which drops the scores, where a bias would keep them
    assert ("Attention" in op_types(as_onnx)) == ("ScaledDotProductAttention" in layer_types(as_ir)) == is_attention
    for result in (as_onnx, as_ir):
        vendors.assert_close(vendors.run(result, inputs.values()), expected)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_mask_may_have_more_rows_than_the_query(tmp_path, axis):
    nodes = [node("Transpose", "k", "kt", perm=[0, 1, 3, 2]), node("MatMul", "q,kt", "scores")]
    nodes += [node("Add", "scores,bias", "masked"), node("Softmax", "masked", "p", axis=-1), node("MatMul", "p,v")]
    inputs = {"q": floats(1, 2, 1, 8), "k": floats(1, 2, 5, 8), "v": floats(1, 2, 5, 8, seed=1)}
    inputs["bias"] = floats(3, 1, 1, 5).swapaxes(0, axis).copy()
    source = save(tmp_path, nodes, inputs, {}, dynamic={"bias": (axis,)})
    result = convert(source, tmp_path / "result.onnx", "--opset", "23")
    vendors.assert_close(vendors.run(result, inputs.values()), vendors.run(source, inputs.values()))


@pytest.mark.parametrize("halves_are_equal", [True, False])
def test_rotation_needs_one_angle_for_both_halves(tmp_path, halves_are_equal):
    nodes = [node("Split", "x", "first,second", axis=3, num_outputs=2), node("Neg", "second", "negated")]
    nodes += [node("Concat", "negated,first", "turned", axis=3), node("Mul", "sin,turned", "a")]
    nodes += [node("Mul", "x,cos", "b"), node("Add", "a,b")]
    angles = np.tile(floats(3, 4), 2) if halves_are_equal else floats(3, 8)
    x = floats(2, 2, 3, 8)
    source = save(tmp_path, nodes, {"x": x}, {"cos": np.cos(angles), "sin": np.sin(angles)}, dynamic=(0,))
    result = convert(source, tmp_path / "result.onnx", "--opset", "23")
    assert ("RotaryEmbedding" in op_types(result)) == halves_are_equal
    vendors.assert_close(vendors.run(result, [x]), vendors.run(source, [x]))
