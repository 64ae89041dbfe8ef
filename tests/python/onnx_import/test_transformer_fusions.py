import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support.onnx_importing import check, floats, integers, node

many = settings(max_examples=20)
open_axes = st.sampled_from([(), (0, 1)])
MASKS = {"": None, "lengths": np.int32([2, 3]), "flags": np.int32([[1, 0, 1], [1, 1, 0]])}
masks = st.sampled_from(list(MASKS))


def with_mask(inputs, mask):
    return inputs | ({mask: MASKS[mask]} if mask else {})


@many
@given(masks, st.integers(0, 1), st.booleans(), open_axes)
def test_attention(folder, mask, unidirectional, has_past, dynamic):
    inputs = {"x": floats(2, 3, 8)} | ({"past": floats(2, 2, 2, 4, 4)} if has_past else {})
    names = "x,w,b,,past" if has_past else f"x,w,b,{mask}"
    layer = node("com.microsoft:Attention", names, "y,present", num_heads=2, unidirectional=unidirectional)
    weights = {"w": floats(8, 24) / 3, "b": floats(24)}
    check(folder, [layer], inputs if has_past else with_mask(inputs, mask), weights, dynamic=dynamic)


@given(masks, st.sampled_from([(), (24,)]))
def test_quantized_attention(folder, mask, channels):
    constants = {"w": integers(np.int8, 8, 24) // 2, "b": floats(24), "s": np.float32(0.01), "z": np.uint8(120)}
    constants |= {"ws": np.abs(floats(*channels)) / 100, "wz": np.zeros(channels, np.int8)}
    layer = node("com.microsoft:QAttention", f"x,w,b,s,ws,{mask},z,wz", num_heads=2)
    check(folder, [layer], with_mask({"x": integers(np.uint8, 2, 3, 8)}, mask), constants)


@many
@given(masks, st.integers(0, 1), st.sampled_from(["", "b"]), st.sampled_from(["", "extra"]), open_axes)
def test_multi_head_attention(folder, mask, unidirectional, bias, extra, dynamic):
    inputs = {name: floats(2, 3, 8, seed=seed) for seed, name in enumerate("qkv")}
    names = f"q,k,v,{bias},{mask},{extra}"
    layer = node("com.microsoft:MultiHeadAttention", names, num_heads=2, unidirectional=unidirectional)
    check(folder, [layer], with_mask(inputs, mask), {"b": floats(24), "extra": floats(1, 2, 3, 3)}, dynamic=dynamic)


@given(st.booleans(), st.sampled_from(["", "flags"]), open_axes)
def test_embedding(folder, has_segments, mask, dynamic):
    inputs = {"ids": np.int32([[4, 0, 2], [1, 1, 3]]), "kinds": np.int32([[0, 0, 1], [0, 1, 1]])}
    tables = {"words": floats(5, 4), "places": floats(6, 4), "parts": floats(2, 4), "g": floats(4), "b": floats(4) / 2}
    names = "ids,kinds,words,places,parts" if has_segments else "ids,,words,places,"
    layer = node("com.microsoft:EmbedLayerNormalization", f"{names},g,b,{mask}", "y,lengths")
    check(folder, [layer], with_mask(inputs, mask), tables, dynamic=dynamic)
