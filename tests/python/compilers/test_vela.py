"""The real Vela, on tiny models."""

import numpy as np
import pytest
from support.cli import opfit_json

from support import ethos_layers, tflite_models, vela

pytestmark = vela.needs_vela


def convolutions(path, side=48):
    """Three, with wide tensors between them, and beside them an op that the NPU lacks."""
    g = tflite_models.Graph()
    fields = {"padding": ethos_layers.SAME, "strideH": 1, "strideW": 1}
    x, depth = g.input(np.int8, [1, side, side, 4], (0.05, 0)), 4
    for channels in (32, 32, 4):
        weights = ethos_layers.weights(g, [channels, 3, 3, depth], channels)
        x = g.op("CONV_2D", [x, *weights], np.int8, [1, side, side, channels], (0.05, 0), options=("Conv2D", fields))
        depth = channels
    g.output(x, g.op("SIN", [g.input(np.float32, [1, 4])], np.float32, [1, 4]))
    return tflite_models.save(path, g)


def convert(folder, *flags, target="ethos-u55", status=0):
    words = ["-o", folder / "out.tflite", "--target", target, "--device-file", folder / "out_vela.tflite", *flags]
    return opfit_json("convert", convolutions(folder / "model.tflite"), *words, status=status)


def test_convert_gives_velas_placement_and_says_that_its_file_was_not_run(tmp_path):
    result = convert(tmp_path, "--chip", "ethos-u55-128")
    found = result["compilation"]
    assert found["description"].endswith("(ethos-u55-128)") and found["npu_parts"] == 1
    assert [(each["op"], each["reason"]) for each in found["on_cpu"]] == [("SIN", "Unsupported opType")]
    assert [each["op"] for each in found["on_npu"]] == ["CONV_2D"] * 3
    assert sum(each["cycles"] for each in found["on_npu"]) == pytest.approx(found["cycles"], rel=0.01)
    assert found["ram_bytes"] == found["memory_bytes"]["SRAM"] > 48 * 48 * 32
    assert result["simulation"] is None and "LiteRT" in result["verification"]["tested"]["runtime"]
    assert "was not run" in found["notes"][-1]
    assert sorted(layer[0] for layer in vela.layers(tmp_path / "out_vela.tflite")) == ["SIN", "ethos-u"]


def test_velas_refusal_is_traced_to_its_layer(tmp_path):
    g, tensor = tflite_models.Graph(), (np.int16, [1, 4, 4, 4], (0.001, 0))
    g.output(g.op("HARD_SWISH", [g.op("RELU", [g.input(*tensor)], *tensor)], *tensor))
    model = tflite_models.save(tmp_path / "model.tflite", g)
    found = opfit_json("compare", model, "--on", "vela", "--against", "builtin", status=1)
    assert "IFM has to be 8bit" in found["failure"] and found["first_bad"]["op"] == "HARD_SWISH"


def test_a_comparison_on_vela_shows_nothing(tmp_path):
    found = opfit_json("compare", convolutions(tmp_path / "model.tflite", 8), "--on", "vela", status=1)
    assert found["match"] and not found["conclusive"] and "no simulator" in found["tested"]["runtime"]
