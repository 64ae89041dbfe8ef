import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from support.cli import convert, opfit, opfit_json

from support import vendors

FORMATS = ["tflite", "onnx", "xml"]
IMAGE = (1, 8, 12, 12)
UNEVEN = np.logspace(-1.2, 1.2, 8)

RESIDUAL = """net (float[1,8,12,12] x) => (float[1,5] y) {
    a = Conv<pads=[1,1,1,1]>(x, w1, b1)  r = Relu(a)
    c = Conv<pads=[1,1,1,1], group=8>(r, w2)  s = Add(c, r)  t = Relu(s)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t)  d = Conv(p, w3)  e = Relu(d)
    g = GlobalAveragePool(e)  f = Flatten(g)  y = Gemm<transB=1>(f, w4) }"""
RESIDUAL_WEIGHTS = {"w1": (8, 8, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (160, 8, 1, 1), "w4": (5, 160)}


def noise(source, result, samples):
    """Signal to noise in dB, on the vendors' runtimes, over inputs that calibration has not seen."""
    inputs = np.random.default_rng(1).normal(size=np.load(samples)[:8].shape).astype(np.float32)
    want, got = (np.stack([run([x])[0] for x in inputs]) for run in map(vendors.load, (source, result)))
    return 10 * np.log10(np.square(want).sum() / (np.square(want - got).sum() + 1e-12))


def uneven_pair(network, activation):
    """Two convolutions with channels between them that differ 250-fold, as after a folded batch norm."""
    random = np.random.default_rng(2)
    text = f"""net (float[1,8,12,12] x) => (float[1,8,12,12] y) {{
        a = Conv(x, w1)  {activation}  y = Conv<pads=[1,1,1,1], group=8>(r, w2) }}"""
    first = random.normal(size=(8, 8, 1, 1)) / 3 * UNEVEN[:, None, None, None]
    return network(text, {"w1": first, "w2": random.normal(size=(8, 1, 3, 3)) / UNEVEN[:, None, None, None]}, IMAGE)


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize(("mode", "least"), [("int8", 25), ("int16", 35), ("dynamic", 35)])
def test_each_mode_stays_close_to_float(network, tmp_path, to, mode, least):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    data = [] if mode == "dynamic" else ["--calibrate", samples]
    result = opfit_json("convert", source, "-o", tmp_path / f"q.{to}", "--quantize", mode, *data)
    assert result["verification"]["match"]
    assert noise(source, tmp_path / f"q.{to}", samples) > least


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_tflite_is_integer_throughout(network, tmp_path, dtype):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    runtime = vendors.load(convert(source, tmp_path / "q.tflite", "--calibrate", samples, "--io-type", dtype))
    assert runtime.interpreter.get_input_details()[0]["dtype"] == np.dtype(dtype)
    assert all(tensor["dtype"] != np.float32 for tensor in runtime.interpreter.get_tensor_details())


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("reader", ["y = Concat<axis=1>(x, c)", "e = Erf(x)  y = Add(e, c)"])
def test_an_input_takes_its_own_scale_whatever_its_readers_need(network, tmp_path, to, reader):
    text = f"net (float[1,8,12,12] x) => (float[1,?,12,12] y) {{ c = Conv(x, w)  {reader} }}"
    source, samples = network(text, {"w": np.random.default_rng(3).normal(0, 3, (8, 8, 1, 1))}, IMAGE)
    result = opfit_json("convert", source, "-o", tmp_path / f"q.{to}", "--calibrate", samples, "--io-type", "int8")
    assert result["result"]["inputs"][0]["type"] == "int8"
    assert result["verification"]["match"] and result["quantization"]["outputs"][0]["decibels"] > 30


def test_onnx_runtime_fuses_the_convolutions(network, tmp_path):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(convert(source, tmp_path / "q.onnx", "--calibrate", samples), options)
    ops = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    assert ops["QLinearConv"] == 3
    assert not ops.keys() & {"Conv", "FusedConv", "Gemm", "MatMul", "Add"}


def test_openvino_runs_the_convolutions_in_int8(network, tmp_path):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    runtime = vendors.load(convert(source, tmp_path / "q.xml", "--calibrate", samples), PERF_COUNT=True)
    runtime([np.load(samples)[0]])
    kernels = [layer.exec_type for layer in runtime.request.profiling_info if "Convolution" in layer.node_type]
    assert len(kernels) == 3
    assert all(kernel.lower().endswith(("i8", "u8")) for kernel in kernels), kernels


@pytest.mark.parametrize(("target", "precision"), [("openvino-vnni", "i8"), ("openvino", "f32")])
def test_openvino_multiplies_two_activations_in_int8_if_that_is_safe(network, tmp_path, target, precision):
    text = """net (float[1,24,32] x) => (float[1,24,24] y) {
        q = MatMul(x, w1)  k = MatMul(x, w2)  t = Transpose<perm=[0,2,1]>(k)  y = MatMul(q, t) }"""
    source, samples = network(text, {"w1": (32, 32), "w2": (32, 32)}, (1, 24, 32))
    runtime = vendors.load(convert(source, tmp_path / "q.xml", "--calibrate", samples, "--target", target))
    layers = [op.get_rt_info() for op in runtime.request.get_compiled_model().get_runtime_model().get_ops()]
    assert [each["runtimePrecision"].astype(str) for each in layers if each["layerType"].astype(str) == "MatMul"] == [
        precision
    ]


def test_openvino_fuses_a_residual_sum_into_its_convolution(network, tmp_path):
    text = """net (float[1,8,12,12] x) => (float[1,8,12,12] y) {
        a = Conv(x, w1)  r = Relu(a)  b = Conv(r, w2)  t = Relu(b)  c = Conv(t, w3)  s = Add(c, r)  u = Relu(s)
        y = Conv(u, w4) }"""
    source, samples = network(text, dict.fromkeys(["w1", "w2", "w3", "w4"], (8, 8, 1, 1)), IMAGE)
    runtime = vendors.load(convert(source, tmp_path / "q.xml", "--calibrate", samples), PERF_COUNT=True)
    runtime([np.load(samples)[0]])
    ran = [layer.node_type for layer in runtime.request.profiling_info if layer.exec_type != "undef"]
    assert [op for op in ran[ran.index("Convolution") :] if op not in ("Reorder", "Result")] == 4 * ["Convolution"]


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("activation", ["r = Relu(a)", "g = Sigmoid(a)  r = Mul(a, g)"])
def test_uneven_channels_are_equalized(network, tmp_path, to, activation):
    source, samples = uneven_pair(network, activation)
    plain = convert(source, tmp_path / f"plain.{to}", "--calibrate", samples, "--plain-ranges")
    refined = convert(source, tmp_path / f"refined.{to}", "--calibrate", samples)
    assert noise(source, refined, samples) > noise(source, plain, samples) + 10


@pytest.mark.parametrize("to", FORMATS)
def test_a_residual_stream_with_one_loud_channel_is_equalized(network, tmp_path, to):
    text = """net (float[1,8,12,12] x) => (float[1,8,12,12] y) {
        a = Conv(x, w1)  b = Conv(a, w2)  r = Relu(b)  c = Conv(r, w3, b3)  s = Add(a, c)  y = Conv(s, w4) }"""
    loud = np.where(np.arange(8) == 3, 60, 1)[:, None, None, None]
    w1, w2, w3, w4 = np.random.default_rng(5).normal(size=(4, 8, 8, 1, 1)) / 3
    quiet = 1 / loud.reshape(1, 8, 1, 1)
    weights = {"w1": w1 * loud, "w2": w2 * quiet, "w3": w3 * loud, "b3": loud.ravel(), "w4": w4 * quiet}
    source, samples = network(text, weights, IMAGE)
    assert noise(source, convert(source, tmp_path / f"q.{to}", "--calibrate", samples), samples) > 28


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("Conv<pads=[1,2,1,0], strides=[1,2]>", (8, 40, 3, 3)),
        ("Conv<group=8, dilations=[2,1]>", (16, 5, 3, 3)),
        ("Conv<group=40>", (40, 1, 5, 5)),
        ("MatMul", (48, 8)),
    ],
)
def test_rounding_errors_of_weights_cancel_on_correlated_inputs(network, tmp_path, layer, shape):
    text = f"net (float[1,40,8,48] x) => (float[1,?,?,?] y) {{ y = {layer}(x, w) }}"
    source, samples = network(text, {"w": shape}, (1, 40, 8, 48))
    random = np.random.default_rng(6)
    x = (random.normal(size=(24, 1, 1, 1, 1)) + 0.05 * np.load(samples)).astype(np.float32)
    np.save(samples, x[:20])
    want = np.stack([vendors.run(source, [each])[0] for each in x[20:]])
    errors = []
    for flags in ([], ["--plain-ranges"]):  # with 16-bit activations, nearly all the error is the weights'
        flags = [*flags, "--calibrate", samples, "--quantize", "int16", "--no-verify"]
        run = vendors.load(convert(source, tmp_path / "q.tflite", *flags))
        errors.append(np.square(np.stack([run([each])[0] for each in x[20:]]) - want).sum())
    assert errors[0] < errors[1] / 4


def test_a_channel_that_is_loud_in_one_late_sample_does_not_swamp_the_others(network, tmp_path):
    text = "net (float[1,8,12,12] x) => (float[1,8,12,12] y) { a = Conv<group=8>(x, w1)  r = Relu(a)  y = Conv(r, w2) }"
    source, samples = network(text, {"w1": np.ones((8, 1, 1, 1)), "w2": (8, 8, 1, 1)}, IMAGE, samples=200)
    x = np.load(samples)
    x[np.arange(200) != 101, :, 0] /= 50  # 101 is not among the few samples that the factors come from
    np.save(samples, x)
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples, "--no-verify")
    assert noise(source, result, samples) > 30


def test_a_gate_is_equalized_without_another_convolution(network, tmp_path):
    source, samples = uneven_pair(network, "g = Sigmoid(a)  r = Mul(a, g)")
    ops = vendors.load(convert(source, tmp_path / "q.tflite", "--calibrate", samples)).ops()
    assert [ops.count(op) for op in ("CONV_2D", "DEPTHWISE_CONV_2D", "MUL")] == [1, 1, 2]


def test_a_gate_closes_on_values_that_few_samples_reach(network, tmp_path):
    text = """net (float[1,8,12,12] x) => (float[1,8,12,12] y) {
        a = Conv<group=8>(x, w1)  g = Sigmoid(a)  r = Mul(a, g)  y = Conv<group=8>(r, w2) }"""
    scales = UNEVEN[:, None, None, None]
    source, samples = network(text, {"w1": scales, "w2": 1 / scales}, IMAGE, samples=200)
    x = np.abs(np.load(samples))
    x[101] *= -1  # not among the few samples that the factors come from
    np.save(samples, x)
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples)
    assert vendors.load(result).ops().count("MUL") == 2
    np.save(samples, x[101:102])
    assert noise(source, result, samples) > 20


def test_a_gate_that_costs_little_is_left_as_it_is(network, tmp_path):
    text = """net (float[1,8,12,12] x) => (float[1,8,12,12] y) {
        a = Conv(x, w1)  g = Sigmoid(a)  r = Mul(a, g)  y = Conv(r, w2) }"""
    source, samples = network(text, {"w1": (8, 8, 1, 1), "w2": (8, 8, 1, 1)}, IMAGE)
    assert vendors.load(convert(source, tmp_path / "q.tflite", "--calibrate", samples)).ops().count("MUL") == 1


@pytest.mark.parametrize("to", ["onnx", "xml"])
def test_outlier_channels_before_a_product_are_smoothed(network, tmp_path, to):
    text = "net (float[1,16,8] x) => (float[1,16,8] y) { s = Mul(x, k)  e = Softplus(s)  y = MatMul(e, w) }"
    weights = np.random.default_rng(3).normal(size=(8, 8)) / UNEVEN[:, None] ** 2
    source, samples = network(text, {"k": UNEVEN**2, "w": weights}, (1, 16, 8))
    plain = convert(source, tmp_path / f"plain.{to}", "--calibrate", samples, "--plain-ranges")
    refined = convert(source, tmp_path / f"refined.{to}", "--calibrate", samples)
    assert noise(source, refined, samples) > noise(source, plain, samples) + 6


def test_a_guard_against_division_by_zero_survives(network, tmp_path):
    text = """net (float[1,8,12,12] x) => (float[1,8,12,12] y) {
        a = Conv(x, w)  safe = Max(a, tiny)  ratio = Div(a, safe)  y = Tanh(ratio) }"""
    source, samples = network(text, {"w": (8, 8, 1, 1), "tiny": 1e-4}, IMAGE)
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples)
    assert vendors.load(result).ops()[2:6] == ["CONV_2D", "DEQUANTIZE", "MAXIMUM", "DIV"]


@pytest.mark.parametrize(
    ("layers", "weights"),
    [
        ("t = Slice(a, zero, two, one)  g = Transpose<perm=[0,2,3,1]>(t)  s = Tanh(g)  y = GridSample(k, s)", "ramp"),
        ("s = Sigmoid(a)  t = Slice(s, one, end, two)  y = Pad(t, pads, k)", -1.0),
        ("s = Add(a, k)  c = Clip(s, low, high)  t = Sub(c, k)  y = Conv<pads=[1,1,1,1], group=8>(t, w2)", 3.0),
    ],
    ids=["positions", "pad value", "shifted bound"],
)
def test_exact_parts_are_not_broken_by_rounding(network, tmp_path, layers, weights):
    constants = (
        "int64[1] zero={0}, int64[1] one={1}, int64[1] two={2}, int64[1] end={12}, int64[8] pads={0,0,1,0,0,0,0,0}"
    )
    text = f"""net (float[1,8,12,12] x) => (float[1,8,12,12] y) <{constants}, float low={{0}}, float high={{6}}> {{
        a = Conv(x, w)  {layers} }}"""
    first = np.random.default_rng(4).normal(size=(8, 8, 1, 1)) / 3 * np.linspace(0.1, 1, 8)[:, None, None, None]
    k = np.linspace(1, 2, 8 * 144).reshape(IMAGE) if weights == "ramp" else weights
    source, samples = network(
        text, {"w": first, "k": k, "w2": np.ones((8, 1, 3, 3)) / first.std(1, keepdims=True)}, IMAGE
    )
    assert noise(source, convert(source, tmp_path / "q.tflite", "--calibrate", samples), samples) > 22


def test_what_calibration_saw_only_as_zero_still_counts(network, tmp_path):
    text = "net (float[1,8] x) => (float[1,8] y) { r = Relu(x)  y = Add(r, k) }"
    source, samples = network(text, {"k": 10.0}, (1, 8))
    np.save(samples, -np.abs(np.load(samples)))
    runtime = vendors.load(convert(source, tmp_path / "q.tflite", "--calibrate", samples))
    assert runtime([np.full((1, 8), 12, np.float32)])[0].min() == 22


def test_keep_float_exempts_a_layer(network, tmp_path):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    runtime = vendors.load(convert(source, tmp_path / "q.tflite", "--calibrate", samples, "--keep-float", "d_*"))
    floats = [tuple(t["shape"]) for t in runtime.interpreter.get_tensor_details() if t["dtype"] == np.float32]
    assert (160, 1, 1, 8) in floats
    assert (8, 3, 3, 8) not in floats
    done = opfit("convert", source, "-o", tmp_path / "r.tflite", "--calibrate", samples, "--keep-float", "z", status=2)
    assert '--keep-float "z" matches no layer' in done.stderr


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_max_drop_lifts_layers_until_the_score_holds(network, tmp_path, to):
    source, samples = uneven_pair(network, "r = Tanh(a)")
    script = tmp_path / "my score.py"
    script.write_text(
        f"import sys; sys.path += {sys.path!r}\n"
        "import numpy as np; from support import vendors\n"
        f"x = [np.load({str(samples)!r})[0]]\n"
        f"want, got = (vendors.run(path, x)[0] for path in ({str(source)!r}, sys.argv[1]))\n"
        "print('score:', 1 - np.linalg.norm(want - got) / np.linalg.norm(want))"
    )
    flags = ["--calibrate", samples, "--no-verify", "--score", f"{sys.executable} '{script}' {{}}", "--max-drop", 0.012]
    report = opfit_json("convert", source, "-o", tmp_path / f"q.{to}", *flags)["quantization"]
    assert report["lifted"]
    assert report["float_score"] - report["score"] <= 0.012
    assert noise(source, tmp_path / f"q.{to}", samples) > 35


def test_a_range_cache_gives_the_same_file_without_the_data(network, tmp_path):
    source, samples = uneven_pair(network, "g = Sigmoid(a)  r = Mul(a, g)")
    cache = ["--range-cache", tmp_path / "ranges.npz"]
    first = convert(source, tmp_path / "a.tflite", "--calibrate", samples, *cache).read_bytes()
    assert convert(source, tmp_path / "a.tflite", *cache).read_bytes() == first
    assert np.load(tmp_path / "ranges.npz")["version"] == 3

    other, _ = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    assert "another model" in opfit("convert", other, "-o", tmp_path / "b.tflite", *cache, status=2).stderr


@pytest.mark.parametrize("flags", [["--plain-ranges"], ["--quantize", "int16"]])
def test_a_range_cache_of_otherwise_equalized_weights_is_refused(network, tmp_path, flags):
    source, samples = uneven_pair(network, "r = Relu(a)")
    cache = ["--range-cache", tmp_path / "ranges.npz", "--no-verify"]
    convert(source, tmp_path / "a.tflite", "--calibrate", samples, *cache)
    refusal = opfit("convert", source, "-o", tmp_path / "b.tflite", *cache, *flags, status=2)
    assert "another --quantize" in " ".join(refusal.stderr.split())


@pytest.mark.parametrize("version, message", [(1, "unknown version"), (4, "newer opfit")])
def test_a_range_cache_of_another_version_is_refused(network, tmp_path, version, message):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    cache = tmp_path / "ranges.npz"
    convert(source, tmp_path / "a.tflite", "--calibrate", samples, "--range-cache", cache)
    np.savez(cache, **dict(np.load(cache)) | {"version": np.array([version])})
    assert message in opfit("convert", source, "-o", tmp_path / "b.tflite", "--range-cache", cache, status=2).stderr


def test_too_few_samples_are_named(network, tmp_path):
    source, samples = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE, samples=3)
    result = opfit_json("convert", source, "-o", tmp_path / "q.tflite", "--calibrate", samples, "--no-verify")
    assert any("Only 3 calibration samples" in text for text in result["warnings"]), result["warnings"]


def test_int8_without_data_says_what_is_needed(network, tmp_path):
    source, _ = network(RESIDUAL, RESIDUAL_WEIGHTS, IMAGE)
    assert "--calibrate" in opfit("convert", source, "-o", tmp_path / "q.tflite", "--quantize", "int8", status=2).stderr


@pytest.mark.parametrize(("outlier", "is_widened"), [(1, False), (100, True)])
def test_normalizations_leave_8_bits_only_where_outliers_demand_it(network, tmp_path, outlier, is_widened):
    text = """net (float[1,12,32] x) => (float[1,12,8] y) {
        a = MatMul(x, w1)  s = Add(x, a)  n = LayerNormalization(s, g, b)  y = MatMul(n, w2) }"""
    random = np.random.default_rng(4)
    loud = np.where(np.arange(32) == 0, outlier, 1)
    first, last = random.normal(size=(32, 32)) / 6 * loud, random.normal(size=(32, 8)) / loud[:, None]
    source, samples = network(text, {"w1": first, "g": np.ones(32), "b": np.zeros(32), "w2": last}, (1, 12, 32))
    result = opfit_json("convert", source, "-o", tmp_path / "q.tflite", "--calibrate", samples)
    assert any("normalizations" in note for note in result["notes"]) == is_widened
    plain = convert(source, tmp_path / "plain.tflite", "--calibrate", samples, "--plain-ranges")
    assert noise(source, tmp_path / "q.tflite", samples) > noise(source, plain, samples) + (10 if is_widened else -1)
