"""Weights never grow: shared and tied ones stay single, and 8-bit ones stay 8-bit."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import convert
from support.small_models import noise

from support import tflite_models, vendors

FORMATS = ["onnx", "tflite", "xml"]
RANDOM = np.random.default_rng(0)


def save(path, text, **weights):
    model = parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    onnx.save(model, path)
    return path


def stored_bytes(path):
    return (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def positive(*shape):
    return RANDOM.uniform(0.5, 2, shape).astype(np.float32)


SQUARE = noise(160, 160) / 12
NORMS = {name: positive(48) for name in ["g1", "b1", "g2", "b2"]}
# The graph, its weights, and one input.
SHARED = {
    "used_thrice": (
        "g (float[2,3,160] x) => (float[2,3,160] y) { a = MatMul(x, w) b = Tanh(a) c = MatMul(b, w) d = Tanh(c)"
        " y = MatMul(d, w) }",
        {"w": SQUARE},
        noise(2, 3, 160),
    ),
    "tied_embedding": (
        "g (int64[1,3] x) => (float[1,3,400] y) { a = Gather(w, x) b = Tanh(a) t = Transpose(w) y = MatMul(b, t) }",
        {"w": noise(400, 96)},
        np.int64([[7, 399, 0]]),
    ),
    "transposed_view": (
        "g (float[2,160] x) => (float[2,160] y) { a = MatMul(x, w) b = Tanh(a) t = Transpose(w) y = MatMul(b, t) }",
        {"w": SQUARE},
        noise(2, 160),
    ),
    "transposed_by_gemm": (
        "g (float[2,160] x) => (float[2,160] y) { a = MatMul(x, w) b = Tanh(a) y = Gemm<transB=1>(b, w) }",
        {"w": SQUARE},
        noise(2, 160),
    ),
    "two_batch_norms": (
        "g (float[1,48,5,4] x) => (float[1,48,5,4] y) { a = Conv<pads=[1,1,1,1]>(x, w)"
        " b = BatchNormalization(a, g1, b1, b2, g2) c = Relu(b) d = Conv<pads=[1,1,1,1]>(c, w)"
        " y = BatchNormalization(d, g2, b2, b1, g1) }",
        {"w": noise(48, 48, 3, 3) / 20, **NORMS},
        noise(1, 48, 5, 4),
    ),
    "conv_and_its_transpose": (
        "g (float[1,48,5,4] x) => (float[1,48,5,4] y) { a = Conv(x, w) b = Relu(a) y = ConvTranspose(b, w) }",
        {"w": noise(48, 48, 3, 3) / 20},
        noise(1, 48, 5, 4),
    ),
    "in_branches": (
        "g (float[2,160] x) => (float[2,160] y) { a = MatMul(x, w) s = ReduceSum<keepdims=0>(a) c = Less(s, zero)"
        " y = If(c) <then_branch = t () => (float[2,160] p) { p = MatMul(a, w) },"
        " else_branch = e () => (float[2,160] r) { q = Tanh(a) r = Gemm<transB=1>(q, w) }> }",
        {"w": SQUARE, "zero": np.float32(0)},
        noise(2, 160),
    ),
    "stored_as_float16": (
        "g (float[2,3,160] x) => (float[2,3,160] y) { w = Cast<to=1>(h) a = MatMul(x, w) b = Tanh(a)"
        " t = Transpose(w) c = MatMul(b, t) d = Tanh(c) y = MatMul(d, w) }",
        {"h": SQUARE.astype(np.float16)},
        noise(2, 3, 160),
    ),
}
EIGHT_BIT = {
    "conv_integer": (
        "g (uint8[1,64,5,4] x) => (int32[1,64,5,4] y) { y = ConvInteger<pads=[1,1,1,1]>(x, w, xz, wz) }",
        {"w": integers(np.uint8, 64, 64, 3, 3), "xz": np.uint8(3), "wz": np.uint8(250)},
        integers(np.uint8, 1, 64, 5, 4),
    ),
    "matmul_integer": (
        "g (uint8[3,1024] x) => (int32[3,64] y) { y = MatMulInteger(x, w, xz, wz) }",
        {"w": integers(np.uint8, 1024, 64), "xz": np.uint8(200), "wz": integers(np.uint8, 64)},
        integers(np.uint8, 3, 1024),
    ),
    "blocks": (
        "g (float[2,256] x) => (float[2,128] y) { d = DequantizeLinear<axis=0, block_size=64>(w, s, z)"
        " y = MatMul(x, d) }",
        {"w": integers(np.int8, 256, 128), "s": noise(4, 128), "z": integers(np.int8, 4, 128)},
        noise(2, 256),
    ),
    "n_bits": (
        "g (float[2,256] x) => (float[2,128] y) {"
        " y = com.microsoft.MatMulNBits<K=256, N=128, bits=8, block_size=64>(x, w, s) }",
        {"w": integers(np.uint8, 128, 4, 64), "s": noise(128, 4)},
        noise(2, 256),
    ),
    "cast_and_scaled": (
        "g (float[2,256] x) => (float[2,128] y) { c = Cast<to=1>(w) d = Sub(c, z) e = Mul(d, s) y = MatMul(x, e) }",
        {"w": integers(np.uint8, 256, 128), "z": np.float32(128), "s": positive(128)},
        noise(2, 256),
    ),
    "used_twice": (
        "g (float[2,3,160] x) => (float[2,3,160] y) { d = DequantizeLinear<axis=1>(w, s) a = MatMul(x, d)"
        " b = Tanh(a) y = MatMul(b, d) }",
        {"w": integers(np.int8, 160, 160), "s": positive(160) / 1000},
        noise(2, 3, 160),
    ),
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("case", [*SHARED, *EIGHT_BIT])
def test_a_result_is_right_and_no_larger(tmp_path, case, suffix):
    text, weights, x = {**SHARED, **EIGHT_BIT}[case]
    source = save(tmp_path / "source.onnx", text, **weights)
    result = convert(source, tmp_path / f"out.{suffix}")
    back = convert(result, tmp_path / "back.onnx")
    for path in [result, back]:
        assert stored_bytes(path) < 1.3 * stored_bytes(source)
        options = {"optimize": True} if path.suffix == ".onnx" else {}
        vendors.assert_close(vendors.run(path, [x], **options), vendors.run(source, [x]))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("mode", ["fp16", "dynamic", "int8"])
@pytest.mark.parametrize("case", ["used_thrice", "tied_embedding", "two_batch_norms"])
def test_shared_weights_stay_single_when_quantized(tmp_path, case, mode, suffix):
    text, weights, x = SHARED[case]
    source = save(tmp_path / "source.onnx", text, **weights)
    np.save(tmp_path / "data.npy", x)
    flags = ["--calibrate", tmp_path / "data.npy"] if mode == "int8" else []
    result = convert(source, tmp_path / f"out.{suffix}", "--quantize", mode, *flags)
    assert stored_bytes(result) < 1.5 * weights["w"].size * (2 if mode == "fp16" else 1)
    options = {"optimize": True} if suffix == "onnx" else {}
    vendors.assert_close(vendors.run(result, [x], **options), vendors.run(source, [x]), tolerance=0.1)


@pytest.mark.parametrize("flags", [[], ["--quantize", "dynamic"]])
def test_signatures_keep_sharing_their_weights(tmp_path, flags):
    graphs = [tflite_models.Graph(), tflite_models.Graph()]
    for gain, graph in enumerate(graphs, start=2):
        x = graph.input(np.float32, [1, 160])
        product = graph.op("FULLY_CONNECTED", [x, graph.constant(SQUARE), -1], np.float32, [1, 160])
        graph.output(graph.op("MUL", [product, graph.constant(positive(160) * gain)], np.float32, [1, 160]))
    source = tflite_models.save(tmp_path / "twice.tflite", *graphs, signatures=["encode", "decode"])
    model = tflite_models.load(source)
    model.subgraphs[1].tensors[1].buffer = model.subgraphs[0].tensors[1].buffer
    builder = tflite_models.flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    source.write_bytes(builder.Output())
    assert stored_bytes(convert(source, tmp_path / "out.tflite", *flags)) < 1.3 * SQUARE.size * (1 if flags else 4)


@pytest.mark.parametrize(
    "layer",
    [
        "y = com.microsoft.MatMulNBits<K=256, N=128, bits=4, block_size=64>(x, packed, s)",
        "d = DequantizeLinear<axis=1, block_size=64>(nibbles, s) y = Gemm<transB=1>(x, d)",
    ],
)
def test_four_bit_weights_stay_packed_in_onnx(tmp_path, layer):
    nibbles = RANDOM.integers(-8, 8, [128, 256]).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4))
    weights = {"packed": integers(np.uint8, 128, 4, 32)} if "packed" in layer else {"nibbles": nibbles}
    text = f"g (float[n,256] x) => (float[n,128] z) {{ {layer} z = Relu(y) }}"
    source = save(tmp_path / "source.onnx", text, s=positive(128, 4), **weights)
    result = convert(source, tmp_path / "out.onnx")
    assert stored_bytes(result) < 1.1 * stored_bytes(source)
    vendors.assert_close(vendors.run(result, [noise(3, 256)]), vendors.run(source, [noise(3, 256)]))


def test_only_the_plain_tflite_target_transposes_shared_weights_as_it_runs(tmp_path):
    text, weights, _ = SHARED["transposed_by_gemm"]
    source = save(tmp_path / "source.onnx", text, **weights)
    profile = tmp_path / "npu.yaml"
    profile.write_text("version: 1\nextends: tflite\n")
    assert stored_bytes(convert(source, tmp_path / "plain.tflite", "--target", "tflite")) < 1.1 * SQUARE.nbytes
    assert stored_bytes(convert(source, tmp_path / "npu.tflite", "--target", profile)) > 2 * SQUARE.nbytes
