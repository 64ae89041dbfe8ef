"""--kv-cache, and --shape with a dimension's label."""

import numpy as np
import onnx
import openvino as ov
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import ENGINE, convert, opfit, opfit_json
from support.decoders import STYLES, first_inputs, generate, generate_with_fixed_cache, next_inputs, tiny_decoder
from support.ir_models import layer
from support.onnx_importing import floats, int64s, node, save
from support.small_models import convnet
from support.words import as_text, write_tokenizer

from support import ir_models, vendors

PROMPT = [3, 9, 4, 1, 5, 8]


def error_of(*arguments, status=2):
    return " ".join(opfit(*arguments, status=status).stderr.split())


def input_shapes(path):
    return {each.name: each.shape for each in vendors.load(path).session.get_inputs()}


@pytest.mark.parametrize(
    ("style", "suffix"), [*((style, ".tflite") for style in STYLES), ("genai", ".onnx"), ("exported", ".xml")]
)
def test_a_fixed_cache_generates_alike_until_it_is_full(tmp_path, style, suffix):
    source = tiny_decoder(tmp_path / "model.onnx", style, tied=True)
    result = convert(source, tmp_path / f"result{suffix}", "--kv-cache", 12, "--prefill", 4)
    got = generate_with_fixed_cache(result, source, PROMPT, 7)
    vendors.assert_close([got], [generate(source, source, PROMPT, 7)])

    weights = {".tflite": "result.tflite", ".onnx": "result.onnx.data", ".xml": "result.bin"}[suffix]
    assert (tmp_path / weights).stat().st_size < 1.4 * source.stat().st_size
    if suffix == ".tflite":
        assert style == "genai" or vendors.load(result).ops().count("DYNAMIC_UPDATE_SLICE") == 4
    elif suffix == ".xml":
        assert (tmp_path / "result.prefill.bin").samefile(tmp_path / weights)
    else:
        assert (tmp_path / "result.prefill.onnx").stat().st_size < 0.2 * source.stat().st_size


# What else a model may do along the keys. Each takes `scores`, [1, 2, new, past + new].
ALONG_THE_KEYS = [
    [node("ReduceMean", "scores,last")],
    [node("ReduceMax", "scores,last")],
    [node("ReduceMin", "scores,last")],
    [node("MatMul", "scores,keys")],
    [node("LogSoftmax", "scores", "logs"), node("ReduceSum", "logs,last")],
    [node("CumSum", "scores,three", "sums", reverse=1), node("ReduceSum", "sums,last")],
    [node("Gather", "scores,last", axis=3)],
    [node("Slice", "scores,last,end,last")],
    [node("Concat", "scores,scores", "both", axis=3), node("Softmax", "both", "p"), node("ReduceMax", "p,last")],
    [node("Pad", "scores,pads,seven", "wide"), node("CumSum", "wide,three", "sums"), node("ReduceMean", "sums,last")],
]


def with_keys(folder, tail):
    nodes = [node("Concat", "past,x", "keys", axis=2), node("Transpose", "keys", "kt", perm=[0, 1, 3, 2])]
    nodes += [node("MatMul", "x,kt", "scores"), *tail]
    constants = {"last": int64s(-1), "end": int64s(2**40), "three": np.int64(3), "seven": np.float32(7)}
    constants["pads"] = int64s(0, 0, 0, 1, 0, 0, 0, 2)
    inputs = {"x": floats(1, 2, 3, 4), "past": floats(1, 2, 5, 4)}
    return save(folder, nodes, inputs, constants, outputs="y,keys", dynamic={"x": (2,), "past": (2,)})


@settings(max_examples=2 * len(ALONG_THE_KEYS))
@given(st.sampled_from(ALONG_THE_KEYS), st.integers(1, 3))
def test_unused_slots_change_nothing(folder, tail, steps):
    source = with_keys(folder, tail)
    convert(source, folder / "result.onnx", "--kv-cache", 8, "--prefill", steps)
    reference, prefill = vendors.load(source), vendors.load(folder / "result.prefill.onnx")
    x, slots = floats(1, 2, steps, 4), 3 * floats(1, 2, 8, 4)
    for filled in (0, 2, 8 - steps):
        y, keys = prefill([x, slots, np.int32([filled])])
        vendors.assert_close([y, keys[:, :, : filled + steps]], reference([x, slots[:, :, :filled]]))


def test_an_int8_decoder_with_a_fixed_cache_is_verified(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx", layers=1)
    write_tokenizer(tmp_path)
    (tmp_path / "text.txt").write_text(as_text(np.random.default_rng(0).integers(0, 64, 200)))
    flags = ["--quantize", "int8", "--calibrate", tmp_path / "text.txt"]
    growing, fixed = convert(source, tmp_path / "growing.tflite", *flags), tmp_path / "fixed.tflite"
    assert opfit_json("convert", source, "-o", fixed, "--kv-cache", 32, "--force", *flags, *ENGINE, status=None)["loss"]
    got = generate_with_fixed_cache(fixed, source, PROMPT, 1)
    vendors.assert_close([got], [generate(growing, source, PROMPT, 1)], tolerance=0.03)


def test_a_fixed_cache_is_verified_where_heads_are_folded_into_the_batch(tmp_path):
    """BLOOM multiplies in rank 3."""
    source = tiny_decoder(tmp_path / "model.onnx", "gpt2", batch=1, layers=1)
    model = onnx.load(source)
    index, product = next((i, each) for i, each in enumerate(model.graph.node) if "present.0.value" in each.input)
    nodes = [node("Squeeze", f"{name},first", f"{name}.folded") for name in product.input]
    nodes.append(node("MatMul", ",".join(each.output[0] for each in nodes), "mixed"))
    nodes.append(node("Unsqueeze", "mixed,first", product.output[0]))
    del model.graph.node[index]
    for each in reversed(nodes):
        model.graph.node.insert(index, each)
    model.graph.initializer.append(onnx.numpy_helper.from_array(int64s(0), "first"))
    onnx.save(model, source)
    verification = opfit_json("convert", source, "-o", tmp_path / "result.onnx", "--kv-cache", 32)["verification"]
    assert verification["conclusive"] and verification["generation"]["match"]


def test_the_new_tokens_tell_a_head_size_that_the_file_leaves_open(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx", "genai", layers=1)
    model = onnx.load(source)
    for cache in model.graph.input[2:]:
        cache.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(model, source)
    result = convert(source, tmp_path / "result.onnx", "--kv-cache", 8)
    assert input_shapes(result)["past_key_values.0.key"] == [1, 2, 8, 16]


def test_check_suggests_a_fixed_cache_for_a_static_target(tmp_path):
    (tmp_path / "npu.yaml").write_text("version: 1\nname: npu\nextends: tflite\ntensors: {shape: static}\n")
    source = tiny_decoder(tmp_path / "model.onnx", layers=1)
    command = opfit_json("check", source, "--target", tmp_path / "npu.yaml", status=None)["command"]
    assert "--kv-cache" in command and "--shape" not in command


def test_a_layer_without_a_static_form_is_named(tmp_path):
    source = with_keys(tmp_path, [node("ArgMax", "scores", axis=3)])
    error = error_of("convert", source, "-o", tmp_path / "result.onnx", "--kv-cache", 8, status=1)
    assert "ArgMax" in error and "along a size that varies" in error
    assert not list(tmp_path.glob("result*"))


@pytest.mark.parametrize("style", ["exported", "genai"])
def test_caches_become_state_and_ports_again(tmp_path, style):
    source = tiny_decoder(tmp_path / "model.onnx", style)
    stateful = convert(source, tmp_path / "stateful.xml", "--kv-cache", "stateful")
    reference, runtime = vendors.load(source), vendors.load(stateful)
    assert style == "genai" or runtime.kernels().count("ScaledDotProductAttention") == 2
    inputs = first_inputs(source, [PROMPT, PROMPT[::-1]])
    for order in ([0, 1], [0, 1], [1, 1]):
        expected = reference([x[order] if name.startswith("past") else x for name, x in inputs.items()])
        own = [x for name, x in inputs.items() if not name.startswith("past")]
        vendors.assert_close(runtime([*own, np.int32(order)]), expected[:1])
        inputs = next_inputs(inputs, [[7], [2]], expected[1:])

    back = tmp_path / "back.onnx"
    assert opfit_json("convert", stateful, "-o", back, *ENGINE, status=None)["verification"]["match"]
    assert set(input_shapes(back)) == {*inputs, "beam_idx"}
    fed = [(inputs | {"beam_idx": np.int32([0, 1])})[name] for name in input_shapes(back)]
    vendors.assert_close(vendors.run(back, fed), reference(list(inputs.values())))
    fixed = convert(stateful, tmp_path / "fixed.tflite", "--kv-cache", 16)
    vendors.assert_close([generate_with_fixed_cache(fixed, source, PROMPT, 3)], [generate(source, source, PROMPT, 3)])


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
def test_state_that_grows_becomes_ports(tmp_path, suffix):
    def build(x):
        variable = {"variable_id": "cache", "variable_type": "f32", "variable_shape": ov.PartialShape([1, -1, 8])}
        empty = layer("Broadcast", 3, 0.0, [1, 0, 8], mode="numpy")
        keys = layer("Concat", 1, layer("ReadValue", 6, empty, **variable), x, axis=1)
        return [ov.opset13.scaled_dot_product_attention(x, keys, keys), layer("Assign", 6, keys, variable_id="cache")]

    source = ir_models.save(tmp_path / "model.xml", build, [floats(1, 3, 8)], open_axes=(1,))
    result = convert(source, tmp_path / f"result{suffix}", "--kv-cache", "ports")
    reference, runtime = vendors.load(source), vendors.load(result)
    cache = floats(1, 0, 8)
    for steps in (3, 1, 2):
        y, cache = runtime([floats(1, steps, 8), cache])
        vendors.assert_close([y], reference([floats(1, steps, 8)]))
    assert opfit_json("compare", source, result, *ENGINE, status=None)["match"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--kv-cache", "many"], "ports, stateful or a length"),
        (["--kv-cache", "0"], "ports, stateful or a length"),
        (["--kv-cache", "8", "--prefill", "9"], "--prefill takes 1 to 8"),
        (["--prefill", "4"], "goes with a length"),
        (["--kv-cache", "stateful"], "cannot hold a cache that grows"),
        (["--kv-cache", "8"], "needs a cache that grows"),
    ],
)
def test_bad_requests(tmp_path, flags, message):
    assert message in error_of("convert", convnet(tmp_path / "model.onnx"), "-o", tmp_path / "result.tflite", *flags)


def test_the_prefill_file_never_replaces_the_source(tmp_path):
    source = tiny_decoder(tmp_path / "model.prefill.onnx", layers=1)
    assert "would replace the source" in error_of("convert", source, "-o", tmp_path / "model.onnx", "--kv-cache", 8)


def test_a_label_sets_a_size_everywhere(tmp_path):
    source = tiny_decoder(tmp_path / "model.onnx")
    sizes = ["batch_size=1", "sequence_length=2", "past_sequence_length=5", "attention_mask=?,7"]
    result = convert(source, tmp_path / "result.onnx", *(word for size in sizes for word in ("--shape", size)))
    caches = {each.name: [1, 2, 5, 16] for each in onnx.load(source).graph.input[3:]}
    assert input_shapes(result) == {"input_ids": [1, 2], "attention_mask": [1, 7], "position_ids": [1, 2], **caches}
    assert "one size" in error_of("convert", source, "-o", result, "--shape", "batch_size=1,2")
