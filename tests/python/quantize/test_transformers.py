"""Transformers on an integer NPU: huge tokens, PyTorch's guard against NaN, and masks."""

import re

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit_json

from support import vela, vendors

NPU = ["--target", "ethos-u85", "--no-verify"]
TOKENS = (1, 24, 32)

NORMS = {
    "layer": "n = LayerNormalization<epsilon=1e-6>(s, g)",
    "large epsilon": "n = LayerNormalization<epsilon=0.5>(s, g)",
    "rms": "q = Mul(s, s)  m = ReduceMean<axes=[2]>(q)  e = Add(m, tiny)  r = Sqrt(e)  i = Reciprocal(r) n = Mul(s, i)",
    "rms by division": "q = Pow(s, two)  m = ReduceMean<axes=[2]>(q)  e = Add(m, tiny)  r = Sqrt(e)  n = Div(s, r)",
    "l2": "n = LpNormalization<axis=2>(s)",
}
ATTENTION = """q = MatMul(x, wq)  k = MatMul(x, wk)  t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  {scores}
    p = Softmax(m)  {test}  g = Where(bad, zero, p)  y = MatMul(g, x)"""
ATTENTION_WEIGHTS = {"wq": (32, 32), "wk": np.eye(32) / 6, "zero": 0.0, "never": -np.inf}
IS_NAN = "bad = IsNaN(p)"
ALL_MASKED = """e = Equal(m, never)  o = Not(e)  c = Cast<to=1>(o)  h = ReduceMax<axes=[2]>(c)  b = Cast<to=9>(h)
    bad = Not(b)"""


def decibels(source, result, samples):
    """On LiteRT, for inputs that calibration has not seen, through the result's integer ports."""
    inputs = np.random.default_rng(1).normal(size=np.load(samples)[:4].shape).astype(np.float32)
    reference, run = vendors.load(source), vendors.load(result)
    (port,), (output,) = run.interpreter.get_input_details(), run.interpreter.get_output_details()
    limits = np.iinfo(port["dtype"])
    steps = np.clip(np.round(inputs / port["quantization"][0]) + port["quantization"][1], limits.min, limits.max)
    got = np.stack([run([x.astype(port["dtype"])])[0] for x in steps]).astype(np.float32)
    want = np.stack([reference([x])[0] for x in inputs])
    error = (got - output["quantization"][1]) * output["quantization"][0] - want
    return 10 * np.log10(np.square(want).sum() / np.square(error).sum())


def is_all_integer(result):
    return all(tensor["dtype"] != np.float32 for tensor in vendors.load(result).interpreter.get_tensor_details())


def attention(network, scores="m = Identity(s)", test=IS_NAN, mask_input="", **weights):
    """Two layers, of which the second reads the first's result."""
    second = ATTENTION.format(scores=scores, test=test)
    made = "|".join(re.findall(r"(\w+) = ", second))
    layers = re.sub(rf"\b({made})\b", r"\1_first", second) + "  " + re.sub(r"\bx\b", "y_first", second)
    text = f"net (float[1,24,32] x {mask_input}) => (float[1,24,32] y) {{ {layers} }}"
    return network(text, ATTENTION_WEIGHTS | weights, TOKENS)


def ops_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize(("norm", "size"), [*((norm, 300) for norm in NORMS), ("layer", 1), ("layer", 20), ("rms", 0)])
def test_a_norm_holds_tokens_of_any_size(network, tmp_path, target, norm, size):
    text = f"net (float[1,24,32] x) => (float[1,24,32] n) {{ s = Mul(x, k)  {NORMS[norm]} }}"
    sizes = np.where(np.arange(24) == 5, size, 1)[:, None]
    source, samples = network(text, {"k": sizes, "g": np.ones(32), "tiny": 1e-9, "two": 2.0}, TOKENS)
    flags = ["--calibrate", samples, "--quantize", "int16", "--io-type", "int16", "--target", target, "--no-verify"]
    result = convert(source, tmp_path / "q.tflite", *flags)
    assert is_all_integer(result)
    assert decibels(source, result, samples) > 30


def test_a_lone_root_of_a_wide_range_stays_float(network, tmp_path):
    text = (
        "net (float[1,24,32] x) => (float[1,24,32] y) { a = Mul(x, x)  s = Add(a, k)  r = Sqrt(s)  y = Reciprocal(r) }"
    )
    source, samples = network(text, {"k": 0.02}, TOKENS)
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples, "--quantize", "int16", *NPU)
    assert not is_all_integer(result)
    assert decibels(source, result, samples) > 30


@vela.needs_vela
def test_a_block_that_makes_a_huge_token_gets_16_bits_on_the_npu(network, tmp_path):
    def block(x, y, i):
        return f"""n{i} = LayerNormalization({x}, g)  u{i} = MatMul(n{i}, up{i})  h{i} = Add(u{i}, bias{i})
            d{i} = Div(h{i}, root2)  e{i} = Erf(d{i})  f{i} = Add(e{i}, one)  m{i} = Mul(h{i}, f{i})
            a{i} = Mul(m{i}, half)  o{i} = MatMul(a{i}, down{i})  {y} = Add({x}, o{i})"""

    random = np.random.default_rng(7)
    marks = np.zeros((24, 32))
    marks[5, 0] = 40  # only this token excites the first neuron of the second block
    weights = {"marks": marks, "g": np.ones(32), "root2": np.sqrt(2), "one": 1.0, "half": 0.5}
    for i in range(4):
        weights |= {f"up{i}": random.normal(size=(32, 64)) / 6, f"down{i}": random.normal(size=(64, 32)) / 8}
        weights[f"bias{i}"] = np.zeros(64)
    weights["up1"][:, 0], weights["bias1"][0], weights["down1"][0, 0] = np.eye(32)[0] * 200, -900, 1
    blocks = " ".join(block(f"s{i}", f"s{i + 1}", i) for i in range(4))
    text = (
        f"net (float[1,24,32] x) => (float[1,24,32] y) {{ s0 = Add(x, marks) {blocks} y = LayerNormalization(s4, g) }}"
    )
    source, samples = network(text, weights, TOKENS)

    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples, *NPU)
    assert decibels(source, result, samples) > 22
    assert vela.on_cpu(result, "ethos-u85") == set()
    interpreter = vendors.load(result).interpreter
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    dense = [types[op["outputs"][0]] for op in interpreter._get_ops_details() if op["op_name"] == "FULLY_CONNECTED"]
    assert dense == 2 * [np.int8] + 2 * [np.int16] + 4 * [np.int8]


@pytest.mark.parametrize("function", ["a = HardSwish(s)", "d = Div(s, r)  e = Erf(d)  f = Add(e, one)  a = Mul(s, f)"])
def test_activations_that_the_npu_has_only_in_8_bits_keep_16(network, tmp_path, function):
    text = f"net (float[1,24,32] x) => (float[1,24,32] y) {{ s = Mul(x, k)  {function}  b = Mul(a, h)  y = Tanh(b) }}"
    sizes = np.where(np.arange(24) == 5, 50, 1)[:, None]
    source, samples = network(text, {"k": sizes, "r": np.sqrt(2), "one": 1.0, "h": 0.5}, TOKENS)
    flags = ["--calibrate", samples, "--quantize", "int16", "--io-type", "int16"]
    result = convert(source, tmp_path / "q.tflite", *flags, *NPU)
    assert is_all_integer(result)
    assert decibels(source, result, samples) > 38


@pytest.mark.parametrize("test", [IS_NAN, ALL_MASKED])
def test_a_guard_without_a_mask_leaves_nothing_on_the_cpu(network, tmp_path, test):
    source, samples = attention(network, test=test)
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples, *NPU)
    assert is_all_integer(result) and "SELECT_V2" not in vendors.load(result).ops()
    assert decibels(source, result, samples) > 22


@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
def test_a_constant_mask_leaves_nothing_on_the_cpu(network, tmp_path, masked):
    source, samples = attention(network, "m = Add(s, mask)", mask=np.triu(np.full((24, 24), masked), 1))
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples, *NPU)
    assert opfit_json("check", result, "--target", "ethos-u85")["on_cpu"] == []
    assert decibels(source, result, samples) > 22


def test_a_bias_within_a_mask_is_not_rounded_away(network, tmp_path):
    bias = np.random.default_rng(8).normal(0, 3, (24, 24))
    source, samples = attention(network, "m = Add(s, mask)", mask=bias + np.triu(np.full((24, 24), -np.inf), 1))
    assert decibels(source, convert(source, tmp_path / "q.tflite", "--calibrate", samples, *NPU), samples) > 22


@pytest.mark.parametrize(
    ("scores", "dtype"),
    [
        ("m = Add(s, mask)", "float"),
        ("bias = Where(mask, zero, never)  m = Add(bias, s)", "bool"),
        ("m = Where(mask, s, never)", "bool"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--avoid", "IsNaN"]])
def test_a_wholly_masked_row_stays_zero(network, tmp_path, scores, dtype, flags):
    source, samples = attention(network, scores, mask_input=f", {dtype}[1,24,24] mask")
    visible = np.tril(np.ones((1, 24, 24), bool), -1)  # the first row sees nothing
    inputs = [np.load(samples)[0], visible if dtype == "bool" else np.where(visible, 0, -np.inf).astype(np.float32)]
    result = convert(source, tmp_path / "out.onnx", "--no-verify", *flags)
    (got,), (want,) = vendors.run(result, inputs), vendors.run(source, inputs)
    assert not got[0, 0].any() and ("IsNaN" in ops_in(result)) == (not flags)
    np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize(
    ("scores", "weights"),
    [
        ("m = Log(s)", {}),
        ("r = Relu(s)  m = Div(r, r)", {}),
        ("m = Add(s, mask)", {"mask": np.triu(np.full((24, 24), -np.inf))}),
        ("a = Add(s, mask)  r = Relu(s)  b = Add(r, mask)  m = Add(a, b)", {"mask": np.full((24, 24), -3e38)}),
    ],
)
def test_a_guard_that_can_apply_is_kept(network, tmp_path, scores, weights):
    source, samples = attention(network, scores, **weights)
    (got,) = vendors.run(convert(source, tmp_path / "out.onnx", "--no-verify"), [np.load(samples)[0]])
    np.testing.assert_allclose(got, vendors.run(source, [np.load(samples)[0]])[0], atol=1e-5)
    assert not got[0, 0].any()


def test_a_guard_is_kept_if_the_scores_were_float16(network, tmp_path):
    scores = "a = Add(s, mask)  h = Cast<to=10>(a)  m = Cast<to=1>(h)"
    source, _ = attention(network, scores, mask=np.full((24, 24), -1e9))
    result = convert(source, tmp_path / "out.onnx", "--no-verify")
    assert "Where" in [node.op_type for node in onnx.load(result).graph.node]
