"""The fused ops of onnxruntime-genai, against ONNX Runtime."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.every_format import check_every_format
from support.onnx_importing import check, floats, node, refusal, save
from support.small_models import op_types

SIZE = 32
# New tokens, slots of the past, and each sequence's length with the new tokens.
CALLS = {
    "prompt": (4, 0, [4]),
    "padded prompts": (4, 0, [4, 2]),
    "step": (1, 5, [6]),
    "uneven step": (1, 5, [3, 6]),
    "further prompt": (3, 2, [5]),
    "prompt into a buffer": (3, 8, [3]),
    "step within a buffer": (1, 8, [5, 2]),
}
OPTIONS = [{}, {"local_window_size": 2}, {"softcap": 1.5, "scale": 0.3}, {"smooth_softmax": 1}, {"causal": 0}]


def tables(width):
    angles = floats(16, width)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def attention(call, heads=4, kv_heads=2, packed=False, extra="", **attributes):
    """Returns the node and its inputs."""
    steps, past, lengths = CALLS[call]
    batch = len(lengths)
    widths = {"q": heads + 2 * kv_heads} if packed else {"q": heads, "k": kv_heads, "v": kv_heads}
    inputs = {name: floats(batch, steps, count * SIZE, seed=ord(name)) for name, count in widths.items()}
    inputs |= {name: floats(batch, kv_heads, past, SIZE, seed=len(name)) for name in ("keys", "values")}
    inputs |= {"last": np.int32(lengths) - 1, "total": np.array(max(lengths), np.int32)}
    further = {
        "places": np.arange(batch * steps).reshape(batch, steps) * 2 + 1,
        "bias": floats(batch, heads, steps, max(lengths)),
        "sinks": floats(heads),
    }
    names = ["q,," if packed else "q,k,v", "keys,values,last,total", "cos,sin" if "do_rotary" in attributes else ","]
    names += [name if name == extra else "" for name in further]
    attributes |= {"num_heads": heads, "kv_num_heads": kv_heads}
    layer = node("com.microsoft:GroupQueryAttention", ",".join(names), "y,keys2,values2", **attributes)
    return layer, inputs | ({extra: further[extra]} if extra else {})


@settings(max_examples=40)
@given(
    st.sampled_from(list(CALLS)),
    st.sampled_from([(4, 2), (3, 1), (2, 2)]),
    st.booleans(),
    st.sampled_from(OPTIONS),
    st.sampled_from([{}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}]),
    st.sampled_from([8, 16]),
    st.sampled_from(["", "places", "bias", "sinks"]),
)
def test_group_query_attention(folder, call, heads, packed, options, rotary, width, extra):
    layer, inputs = attention(call, *heads, packed, extra, **options, **rotary)
    check(folder, [layer], inputs, tables(width), dynamic={"q": (0, 1), "keys": (0, 2), "values": (0, 2)})


def test_group_query_attention_in_every_format(tmp_path):
    layer, inputs = attention("step", packed=True, do_rotary=1)
    open_axes = {"q": (0, 1), "keys": (0, 2), "values": (0, 2), "last": (0,)}
    source = save(tmp_path, [layer], inputs, tables(8), dynamic=open_axes)
    results = check_every_format(source, [list(attention(call, packed=True)[1].values()) for call in CALLS])
    assert op_types(results[".onnx"]) == ["GroupQueryAttention"]


@pytest.mark.parametrize("attributes", [{"sliding_window_cache": 1}, {"k_quant_type": "PER_TENSOR"}])
def test_other_kinds_of_cache_are_refused(tmp_path, attributes):
    layer, inputs = attention("step", **attributes)
    assert "cache" in refusal(tmp_path, [layer], inputs)


@settings(max_examples=12)
@given(st.sampled_from([(2, 3, 16), (2, 2, 3, 8)]), st.integers(0, 1), st.booleans(), st.booleans())
def test_rotary_embedding(folder, shape, interleaved, is_partial, has_offset):
    attributes = {"interleaved": interleaved} | ({"num_heads": 2, "rotary_embedding_dim": 4} if is_partial else {})
    places = np.int64([5] if has_offset else [[4, 0, 2], [1, 9, 3]])
    layer = node("com.microsoft:RotaryEmbedding", "x,places,cos,sin", **attributes)
    check(folder, [layer], {"x": floats(*shape), "places": places}, tables(2 if is_partial else 4), dynamic=(0,))
