"""Memory, trips and work in `check`. tflite-micro and Vela are the judges of memory."""

import json
import shlex

import numpy as np
import pytest
from support.arenas import micro_arena, vela_arena
from support.cli import CORPUS, FULL_SWEEP, convert, needs_corpus, needs_full_sweep, opfit, opfit_json
from support.tiny_nets import Case

from support import vela


def check(path, target, *flags):
    return opfit_json("check", path, "--target", target, *flags, status=None)


def costs(path, target, *flags):
    return check(path, target, *flags)["before"]["costs"]


def saved(folder, build):
    return Case(build).save(folder / "net.onnx")


def two_convolutions(net, shape=(1, 3, 64, 64)):
    x = net.fed(net.random.uniform(0, 1, (1, 3, 64, 64)).astype(np.float32), shape)
    wide = net.Conv(x, net.w(16, 3, 3, 3), pads=[1] * 4)
    return net.Conv(wide, net.Identity(net.w(4, 16, 1, 1)))


def random_network(seed):
    """Blocks of the kinds that vision models have, with branches that keep tensors alive."""

    def build(net):
        random = np.random.default_rng(seed)
        channels, side = 3, 8 * int(random.integers(2, 9))
        x = net.x(1, channels, side, side)

        def conv(x, before, after, size=3, stride=1, group=1):
            weights = net.w(after, before // group, size, size)
            return net.Conv(x, weights, pads=[size // 2] * 4, strides=[stride] * 2, group=group)

        if seed % 3 == 2:
            x = net.Mul(net.Sub(x, net.w(3, 1, 1)), net.w(3, 1, 1))
        for kind in ["down", *random.choice(["down", "residual", "split", "silu", "gate", "up", "attend"], 6)]:
            wide = 4 * int(random.integers(2, 13))
            if kind == "down":
                x, channels, side = net.Relu(conv(x, channels, wide, stride=2)), wide, (side + 1) // 2
            elif kind == "residual":
                inner = conv(net.Relu(conv(x, channels, 2 * wide, 1)), 2 * wide, 2 * wide, group=2 * wide)
                x = net.Add(x, conv(net.Relu(inner), 2 * wide, channels, 1))
            elif kind == "split":
                one, other = net.Split(x, axis=1, outputs=2)
                x = net.Concat(one, other, net.Relu(conv(other, channels // 2, wide)), axis=1)
                channels += wide
            elif kind == "silu":
                x, channels = conv(x, channels, wide), wide
                x = net.Mul(x, net.Sigmoid(x))
            elif kind == "gate":
                x = net.Mul(x, net.Sigmoid(conv(net.GlobalAveragePool(x), channels, channels, 1)))
            elif kind == "up" and side <= 32:
                x = net.ConvTranspose(x, net.w(channels, wide, 2, 2), strides=[2, 2])
                channels, side = wide, 2 * side
            elif kind == "attend":
                x = net.Softmax(conv(x, channels, channels, 1), axis=1)
        return x

    return build


def quantized(source, target):
    flags = ["--target", target, "--channels-last", "--io-type", "int8", "--plain-ranges"]
    return convert(source, source.with_suffix(".tflite"), *flags, "--calibrate", source.with_suffix(".npz"))


def assert_arena_is_foretold(path):
    found = costs(path, "tflite-micro")
    assert found["memory_bytes"] == pytest.approx(micro_arena(path), rel=0.1), path
    assert micro_arena(path, found["least_memory_limit"]), path
    assert not micro_arena(path, int(0.85 * found["least_memory_limit"])), path


def for_activations(found):
    return found["memory_bytes"] - found["bookkeeping_bytes"]


def test_the_peak_and_the_work_of_a_chain(tmp_path):
    found = costs(saved(tmp_path, two_convolutions), "onnx")
    assert found["peak_activation_bytes"] == 4 * 64 * 64 * (16 + 4)
    assert [layer["node"] for layer in found["at_peak"]] == ["Conv2", "Conv0"]
    assert [layer["multiply_adds"] for layer in found["costliest"]] == [64 * 64 * 16 * 27, 64 * 64 * 4 * 16]
    assert (found["memory_bytes"], found["trips"]) == (None, None)


def test_a_dynamic_batch_is_one_and_other_dynamic_sizes_are_unknown(tmp_path):
    batched = saved(tmp_path, lambda net: two_convolutions(net, ("n", 3, 64, 64)))
    assert costs(batched, "onnx")["peak_activation_bytes"] == 4 * 64 * 64 * 20
    sized = saved(tmp_path, lambda net: two_convolutions(net, (1, 3, "h", "w")))
    assert costs(sized, "onnx")["peak_activation_bytes"] is None
    assert costs(sized, "onnx", "--shape", "1,3,8,8")["peak_activation_bytes"] == 4 * 8 * 8 * 20


def test_floats_between_quantize_and_dequantize_are_not_stored(tmp_path):
    source = saved(tmp_path, two_convolutions)
    result = convert(source, tmp_path / "q.onnx", "--calibrate", source.with_suffix(".npz"), "--io-type", "uint8")
    assert costs(result, "onnx")["peak_activation_bytes"] < 2 * 64 * 64 * 20


@pytest.mark.parametrize(("in_series", "trips"), [(True, 3), (False, 2)])
def test_layers_on_the_cpu_cost_a_trip_each_unless_they_run_side_by_side(tmp_path, in_series, trips):
    def build(net):
        start = net.Relu(net.x(1, 4))
        one = net.Relu(net.Sin(start))
        return net.Add(one, net.Relu(net.Sin(one if in_series else start)))

    profile = tmp_path / "npu.yaml"
    profile.write_text("version: 2\nformat: onnx\nfallback: cpu\nops: [Relu, Add]\n")
    assert costs(saved(tmp_path, build), profile)["trips"] == trips


@pytest.mark.parametrize("seed", range(40 if FULL_SWEEP else 4))
def test_the_arena_is_that_of_tflite_micro(tmp_path, seed):
    pytest.importorskip("tflite_micro")
    source = saved(tmp_path, random_network(seed))
    plain = tmp_path / "float.tflite"
    assert_arena_is_foretold(quantized(source, "tflite-micro") if seed % 2 else convert(source, plain))


@needs_corpus
@needs_full_sweep
def test_the_arenas_of_the_corpus():
    pytest.importorskip("tflite_micro")
    running = [path for path in sorted(CORPUS.glob("models/*/*.tflite")) if micro_arena(path)]
    assert len(running) >= 25
    for path in running:
        assert_arena_is_foretold(path)


@vela.needs_vela
@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize("seed", range(20 if FULL_SWEEP else 1))
def test_vela_needs_no_more_than_the_estimate(tmp_path, target, seed):
    result = quantized(saved(tmp_path, random_network(seed)), target)
    assert 1 <= for_activations(costs(result, target)) / vela_arena(result, target) < 4


@needs_corpus
@needs_full_sweep
@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u85"])
def test_vela_needs_no_more_for_the_corpus(target):
    for path in vela.eight_bit_models():
        before = check(path, target)["before"]
        if before["runs"] and before["costs"]["memory_bytes"]:
            assert for_activations(before["costs"]) >= vela_arena(path, target), path


def test_a_model_over_the_limit_is_a_finding_with_a_way_out(tmp_path):
    source = saved(tmp_path, two_convolutions)
    limited = ["--target", "tflite-micro", "--memory-limit", "100k"]
    refused = opfit_json("convert", source, "-o", tmp_path / "m.tflite", *limited, status=1)
    assert "Conv2" in [layer["node"] for layer in refused["unsupported"]]
    assert not (tmp_path / "m.tflite").exists()

    report = opfit_json("check", source, *limited, status=1)
    assert (report["verdict"], report["fault"], report["on_cpu"]) == ("fixable", "memory", [])
    words = [{"DATA": source.with_suffix(".npz")}.get(word, word) for word in shlex.split(report["command"])[1:]]
    words = words[: words.index("--prepare")] if "--prepare" in words else words
    (written,) = opfit_json(*words, "--no-verify", cwd=tmp_path)["files"]
    pytest.importorskip("tflite_micro")
    assert micro_arena(tmp_path / written, 100 * 1024)


def test_where_nothing_fits_a_smaller_picture_is_named(tmp_path):
    source = saved(tmp_path, two_convolutions)
    report = check(source, "tflite-micro", "--memory-limit", "40k")
    assert (report["verdict"], report["fault"], report["command"]) == ("blocked", "memory", None)
    assert "--shape x0=1,3,32,32" in " ".join(report["notes"])


def test_the_limit_is_exact_and_is_read_as_people_write_it(tmp_path):
    model = convert(saved(tmp_path, two_convolutions), tmp_path / "m.tflite")
    least = costs(model, "tflite-micro")["least_memory_limit"]
    assert check(model, "tflite-micro", "--memory-limit", least)["verdict"] == "fits"
    assert check(model, "tflite-micro", "--memory-limit", least - 1)["verdict"] != "fits"
    for text, kibibytes in {"512k": 512, "2MB": 2048, "1024KiB": 1024, " 1.5 mib": 1536, "1G": 2**20}.items():
        assert check(model, "tflite-micro", "--memory-limit", text)["memory_limit"] == 1024 * kibibytes
    for text in ["0", "k", "1,5M", "2 Mbit", "1e99", "9999999G"]:
        assert (
            "--memory-limit" in opfit("check", model, "--target", "ethos-u55", "--memory-limit", text, status=2).stderr
        )
    assert "tflite-micro" in opfit("check", model, "--target", "edgetpu", "--memory-limit", "1M", status=2).stderr


def test_a_flag_that_one_target_cannot_take_blocks_only_that_target(tmp_path):
    source = saved(tmp_path, two_convolutions)
    survey = {each["target"]: each for each in opfit_json("check", source, "--quantize", "int16")["targets"]}
    assert survey["edgetpu"]["verdict"] == "blocked" and "no 16-bit activations" in survey["edgetpu"]["notes"][0]
    assert survey["tflite"] == check(source, "tflite", "--quantize", "int16")
    assert "nowhere" in opfit("check", source, "--stop-at", "nowhere", status=2).stderr


def test_without_a_target_every_target_is_checked(tmp_path):
    source = saved(tmp_path, two_convolutions)
    survey = opfit_json("check", source, "--report", tmp_path / "all.html")["targets"]
    names = [each["name"] for each in opfit_json("targets")["targets"] if "-opset" not in each["name"]]
    assert survey == [check(source, name) for name in names]
    page = (tmp_path / "all.html").read_text().partition('type="application/json">')[2].partition("</script>")[0]
    assert [row["cells"][0] for row in json.loads(page)["survey"]["targets"]] == names
