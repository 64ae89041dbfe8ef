"""Layers that TVM's importers take, and that it then cannot compile or computes wrongly."""

import numpy as np
import pytest
from support.cli import convert, opfit_json
from support.small_models import node, noise, port, save

pytest.importorskip("tvm")


def assert_is_repaired(model):
    assert opfit_json("check", model, "--target", "tvm", status=1)["verdict"] == "fixable"
    verification = opfit_json("convert", model, "-o", model.with_stem("repaired"), "--target", "tvm")["verification"]
    assert verification["match"] and verification["conclusive"]
    assert verification["tested"]["runtime"].startswith("TVM")


def test_a_transposed_convolution_with_channels_last(tmp_path):
    ports = [port("x", [1, 2, 3, 3])], [port("y", [1, 3, 6, 6])]
    source = save(tmp_path / "m.onnx", [node("ConvTranspose", "x w", "y", strides=[2, 2])], *ports, w=noise(2, 3, 2, 2))
    assert_is_repaired(convert(source, tmp_path / "m.tflite"))


def test_a_resize_whose_scale_is_not_the_ratio_of_its_sizes(tmp_path):
    layer = node("Resize", "x", "y", mode="linear", coordinate_transformation_mode="asymmetric")
    layer.input.extend(["", "scales"])
    ports = [port("x", [1, 2, 3, 4])], [port("y", [1, 2, 4, 8])]
    assert_is_repaired(save(tmp_path / "m.onnx", [layer], *ports, scales=np.float32([1, 1, 1.5, 2])))
