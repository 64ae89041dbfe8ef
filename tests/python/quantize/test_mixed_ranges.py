"""Pixels and scores never share an 8-bit scale, wherever they meet."""

import shlex

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import opfit, opfit_json

from support import vendors

IMAGE = (1, 4, 6, 6)
HEAD = """a = Conv(x, w4)  s = Sigmoid(a)  boxes = Mul(s, side)  c = Conv(x, w3)  scores = Sigmoid(c)
    j = Concat<axis=1>(boxes, scores)"""
ROWS = HEAD + " f = Reshape(j, flat)  rows = Transpose<perm=[0,2,1]>(f)"


def level(n, source):
    return f"""p{n} = Conv({source}, w14)  q{n} = Reshape(p{n}, anchors)  r{n} = Transpose<perm=[0,1,3,2]>(q{n})
        s{n} = Sigmoid(r{n})  b{n}, c{n} = Split<axis=3>(s{n}, halves)  m{n} = Mul(b{n}, side)
        j{n} = Concat<axis=3>(m{n}, c{n})  l{n} = Reshape(j{n}, seven)"""


# The layers, the output's shape, the axis and the places of its small values, and how many outputs a split gives.
CASES = {
    "output": (HEAD + " y = Identity(j)", "1,7,6,6", 1, [4, 5, 6], 2),
    "rows": (ROWS + " y = Identity(rows)", "1,36,7", 2, [4, 5, 6], 2),
    "levels": (
        f"{level(1, 'x')} h = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) {level(2, 'h')} y = Concat<axis=1>(l1, l2)",
        "1,90,7",
        2,
        [4, 5, 6],
        2,
    ),
    "keypoints": (
        """a = Conv(x, w9)  k = Reshape(a, points)  p, v = Split<axis=2>(k, two_one)  xy = Mul(p, side)  s = Sigmoid(v)
        j = Concat<axis=2>(xy, s)  y = Reshape(j, nine)""",
        "1,9,36",
        1,
        [2, 5, 8],
        6,
    ),
    "factors": ("a = Conv(x, w7)  s = Sigmoid(a)  y = Mul(s, spread)", "1,7,6,6", 1, [4, 5, 6], 2),
    "factors_on_rows": (
        "a = Conv(x, w7)  f = Reshape(a, flat)  s = Sigmoid(f)  y = Mul(s, column)",
        "1,7,36",
        1,
        [4, 5, 6],
        2,
    ),
    "one_layer": ("y = Conv(x, loud)", "1,7,6,6", 1, [4, 5, 6], 2),
    "sliced_again": (
        ROWS + " b, t = Split<axis=2>(rows, halves)  n = Div(b, side)  y = Concat<axis=2>(n, t)",
        "1,36,7",
        2,
        range(7),
        1,
    ),
    "normalized": (HEAD + " y = Div(j, spread)", "1,7,6,6", 1, range(7), 1),
    "read_by_weights": (HEAD + " y = Conv(j, quiet)", "1,2,6,6", 1, [0, 1], 1),
    "pooled_for_weights": (
        HEAD + " p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(j)  y = Conv(p, quiet)",
        "1,2,3,3",
        1,
        [0, 1],
        1,
    ),
}


def save(folder, layers, shape, input_spread=1):
    random = np.random.default_rng(0)
    spread = np.array([640, 640, 640, 640, 1, 1, 1]).reshape(7, 1, 1)
    floats = {f"w{n}": random.normal(size=(n, 4, 1, 1)) / 2 / input_spread for n in (3, 4, 7, 9, 14)}
    floats |= {"side": 640, "spread": spread, "column": spread[..., 0], "loud": floats["w7"] * spread[..., None] / 4}
    floats |= {"one": 1, "box_mask": spread * (spread > 1), "score_mask": spread == 1}
    floats["quiet"] = random.normal(size=(2, 7, 1, 1)) / spread / 2
    ints = {"flat": [1, 7, 36], "halves": [4, 3], "anchors": [1, 2, 7, -1], "seven": [1, -1, 7], "two_one": [2, 1]}
    ints |= {"points": [1, 3, 3, 36], "nine": [1, 9, 36], "all": [36]}
    header = '<ir_version: 8, opset_import: ["": 17]> net (float[1,4,6,6] x)'
    model = parser.parse_model(f"{header} => (float[{shape}] y) {{ {layers} }}")
    used = {name for node in model.graph.node for name in node.input}
    for values, dtype in ((floats, np.float32), (ints, np.int64)):
        model.graph.initializer.extend(
            numpy_helper.from_array(np.asarray(value, dtype), name) for name, value in values.items() if name in used
        )
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", (random.uniform(-1, 1, (24, *IMAGE)) * input_spread).astype(np.float32))
    return folder / "model.onnx"


def quantize(source, to, *flags):
    result = source.with_name(f"q.{to}")
    return result, opfit_json("convert", source, "-o", result, "--calibrate", source.with_name("x.npy"), *flags)


def real_outputs(path, x):
    runtime = vendors.load(path)
    if path.suffix != ".tflite":
        return runtime([x])
    scale, zero = runtime.interpreter.get_input_details()[0]["quantization"]
    outputs = runtime([np.clip(np.round(x / scale) + zero, -128, 127).astype(np.int8) if scale else x])
    steps = [port["quantization"] for port in runtime.interpreter.get_output_details()]
    return [(y.astype(np.float32) - zero) * (scale or 1) for y, (scale, zero) in zip(outputs, steps, strict=True)]


def assert_parts_survive(source, result, axis, small):
    x = np.load(source.with_name("x.npy"))[0]
    want, got = vendors.run(source, [x])[0], np.concatenate(real_outputs(result, x), axis)
    assert np.abs(want - got).take(small, axis).max() < 0.03
    assert np.abs(want - got).max() < 0.03 * max(np.abs(want).max(), 1)


def integer_only(folder):
    (folder / "npu.yaml").write_text("extends: tflite\nquantization: {required: true, boundary: int8}")
    return folder / "npu.yaml"


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("to", ["tflite", "onnx", "xml"])
def test_small_values_survive_by_default(tmp_path, case, to):
    layers, shape, axis, small, _ = CASES[case]
    source = save(tmp_path, layers, shape)
    result, report = quantize(source, to, "--no-verify")
    assert [port["name"] for port in report["result"]["outputs"]] == ["y"]
    assert_parts_survive(source, result, axis, small)


@pytest.mark.parametrize("case", CASES)
def test_split_outputs_need_no_float(tmp_path, case):
    layers, shape, axis, small, count = CASES[case]
    source = save(tmp_path, layers, shape)
    result, report = quantize(source, "tflite", "--target", "ethos-u55", "--split-outputs", "--no-verify")
    assert report["fit"]["layers_on_cpu"] == 0
    assert [port["type"] for port in report["result"]["outputs"]] == ["int8"] * count
    assert_parts_survive(source, result, axis, small)


@pytest.mark.parametrize("flags", [["--target", "edgetpu"], ["--target", "ethos-u55", "--quantize", "int16"]])
def test_a_target_with_a_cpu_joins_the_parts_there(tmp_path, flags):
    source = save(tmp_path, *CASES["output"][:2])
    result, report = quantize(source, "tflite", *flags, "--io-type", "float32")
    assert report["verification"]["match"]
    assert_parts_survive(source, result, 1, [4, 5, 6])


def test_a_split_output_is_verified_with_the_outputs_around_it(tmp_path):
    source = save(tmp_path, *CASES["keypoints"][:2])
    model = onnx.load(source)
    model.graph.output.append(onnx.helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [1, 9, 6, 6]))
    onnx.save(model, source)
    _, report = quantize(source, "tflite", "--split-outputs", "--io-type", "int8")
    assert [port["name"] for port in report["result"]["outputs"]] == [*(f"y_{i}" for i in range(6)), "a"]
    assert report["verification"]["match"]


@pytest.mark.parametrize(
    "join",
    [
        "s = Sigmoid(a)  p = Mul(s, side)  is_box = Greater(spread, one)  j = Where(is_box, p, s)",
        "s = Sigmoid(a)  p = Mul(s, box_mask)  c = Conv(x, w7)  t = Tanh(c)  q = Mul(t, score_mask)  j = Add(p, q)",
    ],
    ids=["mask", "sum"],
)
def test_parts_may_be_joined_without_a_concat(tmp_path, join):
    source = save(tmp_path, f"a = Conv(x, w7)  {join}  y = Add(j, one)", "1,7,6,6")
    assert_parts_survive(source, quantize(source, "tflite", "--no-verify")[0], 1, [4, 5, 6])


def test_rows_of_detections_keep_their_scores_and_classes(tmp_path):
    layers = f"""{ROWS}  b, t = Split<axis=2>(rows, halves)  best = ReduceMax<axes=[2]>(t)  i = ArgMax<axis=2>(t)
        label = Cast<to=1>(i)  all_rows = Concat<axis=2>(b, best, label)  y = Gather<axis=1>(all_rows, chosen)"""
    source = save(tmp_path, "chosen = Constant<value_ints=[30, 2, 11, 5]>() " + layers, "1,4,6")
    result, _ = quantize(source, "tflite", "--no-verify")
    assert_parts_survive(source, result, 2, [4, 5])


@pytest.mark.parametrize("to", ["tflite", "onnx", "xml"])
def test_channels_of_an_input_may_differ_a_millionfold(tmp_path, to):
    source = save(tmp_path, "a = Conv(x, w3)  y = Sigmoid(a)", "1,3,6,6", np.reshape([1e5, 100, 0.1, 0.1], (4, 1, 1)))
    assert_parts_survive(source, quantize(source, to, "--no-verify")[0], 1, range(3))


@pytest.mark.parametrize(
    ("layers", "shape", "flag"),
    [(*CASES["keypoints"][:2], "--split-outputs"), (ROWS + " y, i = TopK<axis=1>(rows, all)", "1,36,7", "--stop-at")],
    ids=["split", "cut"],
)
def test_a_target_with_no_float_is_refused_with_a_command_that_works(tmp_path, layers, shape, flag):
    source, result = save(tmp_path, layers, shape), tmp_path / "q.tflite"
    flags = ["--target", integer_only(tmp_path), "--calibrate", tmp_path / "x.npy"]
    command = shlex.split(opfit("convert", source, "-o", result, *flags, status=1).stderr.splitlines()[-1])
    assert flag in command and not result.exists()
    report = opfit_json(*command[1:])
    assert report["verification"]["match"]
    assert {port["type"] for port in report["result"]["outputs"]} == {"int8"}


@pytest.mark.parametrize("case", ["output", "levels", "keypoints", "factors", "sliced_again", "normalized"])
def test_check_suggests_the_split_where_an_output_needs_it(tmp_path, case):
    layers, shape, _, _, count = CASES[case]
    found = opfit_json("check", save(tmp_path, layers, shape), "--target", "ethos-u55", status=1)
    assert found["verdict"] == "fixable"
    assert ("--split-outputs" in found["command"]) == (count > 1)


def test_one_range_cache_serves_with_and_without_the_split(tmp_path):
    source = save(tmp_path, *CASES["levels"][:2])
    flags = ["--range-cache", tmp_path / "ranges.npz", "--no-verify"]
    quantize(source, "tflite", *flags)
    assert_parts_survive(source, quantize(source, "tflite", *flags, "--split-outputs")[0], 2, [4, 5, 6])


@pytest.mark.parametrize(("flags", "is_asked"), [([], True), (["--scale", "255"], False)])
def test_check_asks_for_the_scaling_of_pictures_unless_it_is_known(network, flags, is_asked):
    text = "net (float[1,3,32,32] x) => (float[1,4,32,32] y) { y = Conv(x, w) }"
    source, _ = network(text, {"w": (4, 3, 1, 1)}, (1, 3, 32, 32), samples=1)
    found = opfit_json("check", source, "--target", "ethos-u55", *flags, status=1)
    assert found["command"].endswith("--prepare STEPS") == found["needs_preparation"] == is_asked


def test_codes_made_from_sizes_hold_at_other_sizes(network, tmp_path):
    text = """net (float[n] x) => (float[n] y) {
        size = Size(x)  length = Cast<to=1>(size)  places = Range(zero, length, one)
        turns = Mul(places, rate)  shifted = Add(turns, one)  codes = Sin(shifted)  y = Add(x, codes) }"""
    source, _ = network(text, {"zero": 0, "one": 1, "rate": 0.7}, (10,))
    random = np.random.default_rng(0)
    np.save(tmp_path / "x.npy", random.uniform(-1, 1, (100, 10)).astype(np.float32))
    x = random.uniform(-0.5, 0.5, 200).astype(np.float32)
    result, _ = quantize(source, "tflite", "--no-verify")
    assert np.abs(vendors.run(source, [x])[0] - vendors.run(result, [x])[0]).max() < 0.05
