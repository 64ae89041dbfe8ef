"""A file with no integer layer is never reported as int8."""

import shlex
import sys

import pytest
from support.cli import opfit_json

TEXT = "net (float[1,8,6,6] x) => (float[1,8,6,6] y) { a = Conv(x, w1)  r = Tanh(a)  y = Conv(r, w2) }"


@pytest.fixture
def model(network):
    return network(TEXT, {"w1": (8, 8, 1, 1), "w2": (8, 8, 1, 1)}, (1, 8, 6, 6))


def assert_reported_as_float(report):
    assert (report["quantization"]["mode"], report["result"]["quantized_layers"]) == ("float32", 0)
    assert any("all float" in warning for warning in report["warnings"])


def score_of_unchanged_weights(folder):
    """A command that gives 1 while no weights are rounded: the first file that it sees is the float one."""
    (folder / "score.py").write_text(
        "import pathlib, sys\n"
        "size, first = pathlib.Path(sys.argv[1]).stat().st_size, pathlib.Path(__file__).with_suffix('.txt')\n"
        "first.exists() or first.write_text(str(size))\n"
        "print(int(abs(size - int(first.read_text())) < 40))"
    )
    return f"{sys.executable} {shlex.quote(str(folder / 'score.py'))} {{}}"


@pytest.mark.parametrize("to", ["tflite", "onnx", "xml"])
def test_max_drop_that_only_float_meets_is_reported_as_float(model, tmp_path, to):
    source, samples = model
    result = tmp_path / f"q.{to}"
    flags = ["--calibrate", samples, "--max-drop", 0.1, "--score", score_of_unchanged_weights(tmp_path)]
    assert_reported_as_float(opfit_json("convert", source, "-o", result, *flags))


@pytest.mark.parametrize("to", ["tflite", "onnx", "xml"])
def test_keeping_every_layer_float_is_reported_as_float(model, tmp_path, to):
    source, samples = model
    flags = ["--calibrate", samples, "--keep-float", "*"]
    assert_reported_as_float(opfit_json("convert", source, "-o", tmp_path / f"q.{to}", *flags))
