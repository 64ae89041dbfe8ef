"""A kernel that is standardized at run time must also run where OpenVINO is held to AVX2."""

import os

import pytest
from support.cli import opfit
from support.small_models import node, noise, port, save


@pytest.mark.parametrize("kernel", [(6, 4, 3, 3), (5, 3, 1, 1), (4, 8, 2, 2)])
def test_it_runs_without_avx512(tmp_path, kernel):
    nodes = [
        node("Mul", "w style", "styled"),
        node("LayerNormalization", "styled gain", "kernel", axis=1),
        node("Conv", "x kernel", "y"),
    ]
    inputs = [port("x", [1, kernel[1], 5, 5]), port("style", [1, kernel[1], 1, 1])]
    outputs = [port("y", [1, kernel[0], 6 - kernel[2], 6 - kernel[3]])]
    model = save(tmp_path / "m.onnx", nodes, inputs, outputs, w=noise(*kernel), gain=1 + 0 * noise(*kernel[1:]))
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert "), verified" in opfit("convert", model, "-o", tmp_path / "m.xml", env=environment).stdout
