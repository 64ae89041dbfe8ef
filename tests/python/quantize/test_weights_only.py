"""--quantize int4, dynamic and int8-weights, judged on the vendors' runtimes."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert, opfit, opfit_json
from support.decoders import generate, tiny_decoder
from support.small_models import node, noise, port, save

from support import vendors

FORMATS = ["onnx", "tflite", "xml"]


def decibels(source, result, x):
    want, got = (vendors.run(path, [x])[0] for path in (source, result))
    return 10 * np.log10(np.square(want).sum() / np.square(want - got).sum())


def size_of(path):
    return (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size


def dense(path, weights, rows=16, before=(), **constants):
    """A dense layer that is not the output layer. `before` makes its input "h" of "x"."""
    width, outputs = weights.shape
    nodes = [*(before or [node("Identity", "x", "h")]), node("MatMul", "h w", "p"), node("Max", "p p", "q")]
    nodes.append(node("Add", "q p", "y"))
    return save(path, nodes, [port("x", [1, rows, width])], [port("y", [1, rows, outputs])], w=weights, **constants)


@pytest.mark.parametrize("to", FORMATS)
@settings(max_examples=4)
@given(blocks=st.integers(2, 5), outputs=st.integers(17, 70), transposed=st.booleans(), seed=st.integers(0, 99))
def test_four_bits_beat_plain_rounding_in_any_shape(folder, to, blocks, outputs, transposed, seed):
    weights = noise(32 * blocks, outputs, seed=seed)
    nodes = [node("Gemm", "x w b", "p", transB=int(transposed)), node("Neg", "p", "q"), node("Sub", "p q", "y")]
    ports = [port("x", [64, 32 * blocks])], [port("y", [64, outputs])]
    source = save(folder / "m.onnx", nodes, *ports, w=weights.T.copy() if transposed else weights, b=noise(outputs))
    result = convert(source, folder / f"q.{to}", "--quantize", "int4")

    grouped = weights.reshape(blocks, 32, outputs)
    steps = np.abs(grouped).max(1, keepdims=True) / 7
    plain = 10 * np.log10(np.square(grouped).sum() / np.square(grouped - np.round(grouped / steps) * steps).sum())
    assert plain < decibels(source, result, noise(64, 32 * blocks, seed=100)) < plain + 5


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize(
    ("mode", "bits", "least"), [("int4", 5.3, 19), ("dynamic", 8.5, 35), ("int8-weights", 8.5, 40)]
)
def test_size_and_error_of_each_mode(tmp_path, to, mode, bits, least):
    source = dense(tmp_path / "m.onnx", noise(512, 256))
    result = tmp_path / f"q.{to}"
    assert opfit_json("convert", source, "-o", result, "--quantize", mode)["verification"]["match"]
    assert size_of(result) * 8 / (512 * 256) < bits
    assert decibels(source, result, noise(1, 16, 512, seed=1)) > least


@pytest.mark.parametrize("to", FORMATS)
def test_calibration_makes_up_for_errors_where_inputs_are_correlated(tmp_path, to):
    def samples(count, seed):
        return noise(count, 1, 16, 8, seed=seed) @ noise(8, 128) + 0.1 * noise(count, 1, 16, 128, seed=seed + 1)

    source = dense(tmp_path / "m.onnx", noise(128, 64))
    np.save(tmp_path / "x.npy", samples(40, 1))
    blind = convert(source, tmp_path / f"blind.{to}", "--quantize", "int4")
    flags = ["--quantize", "int4", "--calibrate", tmp_path / "x.npy"]
    report = opfit_json("convert", source, "-o", tmp_path / f"q.{to}", *flags)
    assert report["verification"]["match"]
    assert (report["quantization"]["mode"], report["quantization"]["samples"]) == ("int4", 40)
    unseen = samples(1, 5)[0]
    assert decibels(source, tmp_path / f"q.{to}", unseen) > decibels(source, blind, unseen) + 6


def test_a_gain_before_the_layer_says_which_weights_matter(tmp_path):
    gain = np.where(np.arange(128) % 32 == 0, 30, 1).astype(np.float32)
    x = noise(1, 16, 128, seed=1)
    seen = dense(tmp_path / "seen.onnx", noise(128, 64), before=[node("Mul", "x g", "h")], g=gain)
    hidden = dense(tmp_path / "hidden.onnx", noise(128, 64))
    with_gain = decibels(seen, convert(seen, tmp_path / "a.xml", "--quantize", "int4"), x)
    assert with_gain > decibels(hidden, convert(hidden, tmp_path / "b.xml", "--quantize", "int4"), x * gain) + 3


@pytest.mark.parametrize("to", FORMATS)
def test_one_massive_token_does_not_erase_the_others(tmp_path, to):
    source = dense(tmp_path / "m.onnx", noise(128, 64))
    result = convert(source, tmp_path / f"q.{to}", "--quantize", "dynamic")
    x = noise(1, 16, 128, seed=1)
    x[0, 0, 5] = 3e4
    want, got = (vendors.run(path, [x])[0][0, 1:] for path in (source, result))
    assert np.linalg.norm(got - want) < 0.02 * np.linalg.norm(want)


def test_a_small_dynamic_layer_runs_on_the_integer_kernel_of_litert(tmp_path):
    source = dense(tmp_path / "m.onnx", noise(200, 50))
    result = convert(source, tmp_path / "q.tflite", "--quantize", "dynamic")
    ops = vendors.load(result).ops()
    assert "FULLY_CONNECTED" in ops and "DEQUANTIZE" not in ops
    assert decibels(source, result, noise(1, 16, 200, seed=1)) > 35


@pytest.mark.parametrize(
    ("target", "mode"), [("tflite-micro", "dynamic"), ("tflite-micro", "int4"), ("tflite-gpu", "dynamic")]
)
def test_a_target_that_would_get_float_weights_is_refused(tmp_path, target, mode):
    source, result = dense(tmp_path / "m.onnx", noise(128, 64)), tmp_path / "q.tflite"
    flags = ["--quantize", mode, "--target", target]
    message = opfit("convert", source, "-o", result, *flags, status=1).stderr
    assert "would leave the weights in float32" in message and "--calibrate" in message
    assert not result.exists()
    found = opfit_json("check", source, *flags, status=1)
    assert (found["verdict"], found["fault"]) == ("blocked", None)


@pytest.mark.parametrize(("target", "warnings"), [("tvm", ["8192 weights are stored as float32"]), ("tflite", [])])
def test_weights_that_a_target_unpacks_are_counted(tmp_path, target, warnings):
    nodes = [node("Conv", "x k", "c"), node("Flatten", "c", "f"), node("MatMul", "f w", "y")]
    ports = [port("x", [1, 64, 1, 1])], [port("y", [1, 64])]
    source = save(tmp_path / "m.onnx", nodes, *ports, k=noise(128, 64, 1, 1), w=noise(128, 64))
    flags = ["--quantize", "int8-weights", "--target", target, "--no-verify"]
    report = opfit_json("convert", source, "-o", tmp_path / "q.tflite", *flags)
    assert [warning.split(",")[0] for warning in report["warnings"]] == warnings


def test_keep_float_is_refused_where_it_would_be_ignored(tmp_path):
    source = dense(tmp_path / "m.onnx", noise(128, 64))
    flags = ["--quantize", "fp16", "--keep-float", "MatMul"]
    assert "--keep-float applies only" in opfit("convert", source, "-o", tmp_path / "q.onnx", *flags, status=2).stderr


def test_a_target_that_cannot_unpack_int4_gets_the_same_codes_as_bytes(tmp_path):
    profile = tmp_path / "old.yaml"
    profile.write_text("version: 1\nname: old\nextends: tflite\nops:\n  DEQUANTIZE: {input: {type: int8}}\n")
    source, x = dense(tmp_path / "m.onnx", noise(128, 64)), noise(1, 16, 128, seed=1)
    packed = convert(source, tmp_path / "packed.tflite", "--quantize", "int4")
    result = convert(source, tmp_path / "q.tflite", "--quantize", "int4", "--target", profile)
    assert size_of(packed) + 3000 < size_of(result) < size_of(source) / 2
    vendors.assert_close(vendors.run(result, [x]), vendors.run(packed, [x]))


def test_a_massive_channel_does_not_blur_the_logits(tmp_path):
    weights, x = noise(64, 8192), noise(1, 4, 64, seed=1)
    weights[5], x[..., 5] = 0, 200
    source = save(
        tmp_path / "m.onnx", [node("MatMul", "x w", "y")], [port("x", [1, 4, 64])], [port("y", [1, 4, 8192])], w=weights
    )
    assert decibels(source, convert(source, tmp_path / "q.tflite", "--quantize", "dynamic"), x) > 35


@pytest.mark.parametrize("factor", [1e-9, 1e7])
def test_weights_beyond_the_range_of_float16_scales_keep_eight_bits(tmp_path, factor):
    source = dense(tmp_path / "m.onnx", noise(64, 64) * np.float32(factor))
    done = opfit("convert", source, "-o", tmp_path / "q.onnx", "--quantize", "int4")
    assert "no weights got 4 bits" in " ".join((done.stdout + done.stderr).split())
    assert decibels(source, tmp_path / "q.onnx", noise(1, 16, 64, seed=1)) > 35


def test_weights_that_are_not_finite_stay_as_they_are(tmp_path):
    weights = noise(64, 64)
    weights[3, 5] = -np.inf
    source = dense(tmp_path / "m.onnx", weights)
    x = np.abs(noise(1, 16, 64, seed=1))
    found = vendors.run(convert(source, tmp_path / "q.onnx", "--quantize", "int4"), [x])[0]
    np.testing.assert_allclose(found, vendors.run(source, [x])[0], atol=1e-4)


@pytest.mark.parametrize("to", FORMATS)
def test_tied_embeddings_are_stored_once(tmp_path, to):
    source = tiny_decoder(tmp_path / "m.onnx", tied=True, vocabulary=8192)
    result = convert(source, tmp_path / f"q.{to}", "--quantize", "int8-weights")
    untied = convert(
        tiny_decoder(tmp_path / "u.onnx", vocabulary=8192), tmp_path / f"r.{to}", "--quantize", "int8-weights"
    )
    assert size_of(result) < 0.7 * size_of(untied)
    want, got = (generate(path, source, [[3, 1, 4, 1, 5]], 1) for path in (source, result))
    assert np.linalg.norm(got - want) < 0.05 * np.linalg.norm(want)


def test_onnx_runtimes_own_ops_can_be_avoided(tmp_path):
    source = tiny_decoder(tmp_path / "m.onnx", tied=True, vocabulary=2048)
    result = convert(
        source, tmp_path / "q.onnx", "--quantize", "dynamic", "--avoid", "MatMulNBits,GatherBlockQuantized"
    )
    assert {layer.domain for layer in onnx.load(result).graph.node} == {""}
    assert size_of(result) < 0.5 * size_of(source)
    want, got = (generate(path, source, [[3, 1, 4, 1, 5]], 1) for path in (source, result))
    assert np.linalg.norm(got - want) < 0.05 * np.linalg.norm(want)


def test_a_small_table_keeps_eight_bits(tmp_path):
    angles = np.cos(np.outer(np.arange(64), np.logspace(0, -3, 32))).astype(np.float32)
    nodes = [node("Gather", "angles i", "a"), node("MatMul", "a w", "y")]
    ports = [port("i", [64], np.int64)], [port("a", [64, 32]), port("y", [64, 4096])]
    source = save(tmp_path / "m.onnx", nodes, *ports, angles=angles, w=noise(32, 4096))
    found, _ = vendors.run(convert(source, tmp_path / "q.onnx", "--quantize", "int4"), [np.arange(64)])
    np.testing.assert_allclose(found, angles, atol=0.004)


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("shape", [(5000, 4), (500, 1, 64)])
def test_a_table_of_any_shape_shrinks(tmp_path, to, shape):
    ports = [port("i", [64], np.int64)], [port("y", [64, *shape[1:]])]
    source = save(tmp_path / "m.onnx", [node("Gather", "table i", "y")], *ports, table=noise(*shape))
    result = convert(source, tmp_path / f"q.{to}", "--quantize", "dynamic")
    assert size_of(result) < 0.3 * size_of(source)
    assert decibels(source, result, np.arange(64)) > 35


def test_a_layer_with_few_inputs_does_not_grow(tmp_path):
    source = dense(tmp_path / "m.onnx", noise(3, 4096))
    assert size_of(convert(source, tmp_path / "q.onnx", "--quantize", "dynamic")) < 1.05 * size_of(source)


def test_four_bits_are_not_rounded_again(tmp_path):
    once = convert(dense(tmp_path / "m.onnx", noise(128, 64)), tmp_path / "once.onnx", "--quantize", "int4")
    twice = convert(once, tmp_path / "twice.onnx", "--quantize", "int4")
    x = [noise(1, 16, 128, seed=1)]
    np.testing.assert_array_equal(vendors.run(twice, x)[0], vendors.run(once, x)[0])


@pytest.mark.parametrize(
    ("mode", "flag", "reason"),
    [("int8-weights", "--calibrate", "int8, int16 and int4"), ("int4", "--range-cache", "int8 and int16")],
)
def test_flags_that_a_mode_has_no_use_for_are_refused(tmp_path, mode, flag, reason):
    source = dense(tmp_path / "m.onnx", noise(64, 64))
    done = opfit("convert", source, "-o", tmp_path / "q.onnx", "--quantize", mode, flag, tmp_path / "x.npz", status=2)
    assert reason in " ".join(done.stderr.split())
