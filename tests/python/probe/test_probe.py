"""`opfit probe` on mock compilers with known limits. OPFIT_FULL_SWEEP=1 also probes the real Vela."""

import json
import time

import numpy as np
import pytest
from support.cli import BUILD, needs_corpus, needs_full_sweep, opfit, opfit_json
from support.tflite_models import VALID, Graph, save

from support import vela

# The mock compiler is `opfit check` with this profile, so what the probe should find is known.
SECRET = """
format: tflite
fallback: cpu
tensors: {types: [int8, uint8], rank: {max: 4}, shape: static}
ops:
  ADD, LOGISTIC, RESHAPE:
  CONV_2D: {stride_w: {max: 5}, filter: {height: {max: 11}}}
  MAX_POOL_2D: {when: {padded: true}, filter_width: {max: 7}}
  SOFTMAX: {input: {depth: {max: 1000}}}
  CONCATENATION: {axis: {none_of: [0]}}
  RESIZE_NEAREST_NEIGHBOR: {resize_h: [2, 4]}
"""
UNIT = (1 / 256, 0)


def layers_around_the_limits(path):
    g = Graph()

    def add(op, shape, out=None, operands=(), options=None, dtype=np.int8, inputs=1):
        quantization = None if dtype == np.float32 else UNIT
        tensors = [g.input(dtype, shape, quantization) for _ in range(inputs)]
        g.output(g.op(op, [*tensors, *operands], dtype, out or shape, quantization, options=options))

    for stride, kernel in (5, 11), (6, 11), (5, 12):
        filters = g.constant(np.ones([4, kernel, 1, 4], np.int8), UNIT)
        options = ("Conv2D", {"padding": VALID, "strideH": 1, "strideW": stride})
        add("CONV_2D", [1, kernel, stride + 1, 4], [1, 1, 2, 4], [filters], options)
    for width, padding in (7, 0), (8, 0), (8, VALID):
        fields = {"padding": padding, "strideH": 1, "strideW": 1, "filterHeight": 1, "filterWidth": width}
        add("MAX_POOL_2D", [1, 1, 8, 4], [1, 1, 1 if padding else 8, 4], options=("Pool2D", fields))
    for depth in 1000, 1001:
        add("SOFTMAX", [1, depth], options=("Softmax", {"beta": 1.0}))
    for axis, out in (3, [1, 2, 2, 8]), (0, [2, 2, 2, 4]):
        add("CONCATENATION", [1, 2, 2, 4], out, options=("Concatenation", {"axis": axis}), inputs=2)
    for size in 8, 6:
        options = ("ResizeNearestNeighbor", {})
        add("RESIZE_NEAREST_NEIGHBOR", [1, 2, 2, 4], [1, size, size, 4], [g.constant([size, size])], options)
    add("ADD", [3, 2, 2, 4], dtype=np.uint8, inputs=2)
    add("ADD", [3, 2, 2, 4], dtype=np.float32, inputs=2)
    add("LOGISTIC", [1, 1, 2, 2, 4])
    add("LOGISTIC", [-1, 4])
    add("TANH", [1, 4])
    return save(path, g)


def test_finds_the_limits_of_a_mock_compiler(tmp_path):
    (tmp_path / "secret.yaml").write_text(SECRET)
    compiler = [BUILD / "opfit", "check", "{}", "--target", "secret.yaml"]
    result = opfit("probe", "-o", "learned.yaml", "--", *compiler, cwd=tmp_path)
    assert "learned.yaml: 8 ops" in result.stdout

    model = layers_around_the_limits(tmp_path / "layers.tflite")
    for profile in "secret.yaml", "learned.yaml":
        on_cpu = opfit_json("check", model, "--target", tmp_path / profile, status=1)["on_cpu"]
        assert on_cpu == [1, 2, 4, 7, 9, 11, 13, 14, 15, 16], profile


@pytest.mark.parametrize(
    ("form", "flags"), [("onnx", ("--accept", "^found 0$")), ("openvino", ("--reject", "found [1-9]"))]
)
def test_a_pattern_decides_in_other_formats(form, flags, tmp_path):
    script = 'touch litter; echo found $(grep -ac Tanh "$0")'
    arguments = ["probe", "--json", "-o", "npu.yaml", "--format", form, *flags, "--", "sh", "-c", script, "{}"]
    result = json.loads(opfit(*arguments, cwd=tmp_path).stdout)
    assert result["refused_ops"] == ["Tanh"]
    assert len(result["accepted_ops"]) > 50 and result["calls"] < 400
    assert [path.name for path in tmp_path.iterdir()] == ["npu.yaml"]
    assert "Sigmoid" in opfit("targets", tmp_path / "npu.yaml").stdout


def test_a_compiler_that_hangs_is_ended_with_its_children(tmp_path):
    script = f"(sleep 1; touch {tmp_path}/survivor) & sleep 60"
    done = opfit("probe", "-o", tmp_path / "t.yaml", "--timeout", "0.1", "--", "sh", "-c", script, "{}", status=1)
    assert "ran out of time" in done.stderr
    time.sleep(1.2)
    assert list(tmp_path.iterdir()) == []


def test_a_compiler_that_takes_nothing_is_quoted(tmp_path):
    done = opfit("probe", "-o", tmp_path / "t.yaml", "--", "sh", "-c", "echo no licence; exit 3", "{}", status=1)
    assert "status 3" in done.stderr and "no licence" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "true"], "needs {}"),
        (["--", "./no-such-compiler", "{}"], "cannot start"),
        (["--accept", "(", "--", "true", "{}"], "not a regular expression"),
        (["--format", "onnx", "--type", "int8", "--", "true", "{}"], "--type takes float32"),
        (["--timeout", "0", "--", "true", "{}"], "above 0"),
    ],
)
def test_bad_usage(arguments, message, tmp_path):
    assert message in opfit("probe", "-o", tmp_path / "t.yaml", *arguments, status=2).stderr
    assert list(tmp_path.iterdir()) == []


@needs_corpus
@vela.needs_vela
@needs_full_sweep
def test_a_profile_probed_from_vela_predicts_its_placement(tmp_path):
    profile = tmp_path / "probed.yaml"
    opfit("probe", "-o", profile, "--accept", "CPU operators = 0 ", "--", *vela.command("ethos-u55"), "{}")
    wrong = layers = 0
    for path in vela.eight_bit_models():
        predicted = set(opfit_json("check", path, "--target", profile, status=None)["on_cpu"])
        wrong += len(predicted ^ vela.on_cpu(path, "ethos-u55"))
        layers += len(vela.layers(path))
    print(f"{layers - wrong} of {layers} layers agree")
    assert wrong <= 0.05 * layers
