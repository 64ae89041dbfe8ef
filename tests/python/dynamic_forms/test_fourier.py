"""Fourier transforms whose length is known only at run time."""

import numpy as np
import onnx
import openvino
import openvino.opset9 as ops
import pytest
from support.cli import convert
from support.every_format import check_every_format
from support.onnx_importing import floats, int64s, node, save
from support.tflite_models import Graph
from support.tflite_models import save as save_tflite

from support import vendors

LENGTHS = [8, 1, 2, 7, 30]


@pytest.mark.parametrize("length", [None, 6])
@pytest.mark.parametrize(("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0)])
def test_from_onnx(tmp_path, parts, inverse, onesided, length):
    layer = node("DFT", "x,length" if length else "x", axis=1, inverse=inverse, onesided=onesided)
    calls = [[floats(2, size, 3, parts)] for size in LENGTHS]
    source = save(tmp_path, [layer], {"x": calls[0][0]}, {"length": np.int64(length or 0)}, opset=17, dynamic=[1])
    results = check_every_format(source, calls)
    assert [layer.op_type for layer in onnx.load(results[".onnx"]).graph.node] == ["DFT"]


@pytest.mark.parametrize("extension", [".tflite", ".xml"])
def test_a_long_signal_keeps_its_digits(tmp_path, extension):
    x = floats(1, 4999, 1)
    source = save(tmp_path, [node("DFT", "x", axis=1, onesided=1)], {"x": x}, opset=17, dynamic=[1])
    spectrum = np.fft.rfft(x.astype(np.float64), axis=1)
    expected = np.concatenate([spectrum.real, spectrum.imag], 2).astype(np.float32)
    vendors.assert_close(vendors.run(convert(source, tmp_path / f"result{extension}"), [x]), [expected], 1e-5)


def test_real_transforms_from_ir(tmp_path):
    x = ops.parameter([2, -1, -1], np.float32)
    spectrum = ops.rdft(x, int64s(1, 2))
    sizes = ops.gather(ops.shape_of(x), int64s(1, 2), np.int64(0))
    model = openvino.Model([spectrum, ops.irdft(ops.relu(spectrum), int64s(1, 2), sizes)], [x])
    openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    check_every_format(tmp_path / "model.xml", [[floats(2, 6, 8)], [floats(2, 5, 7)]])


def test_from_tflite(tmp_path):
    graph = Graph()
    x = graph.input(np.float32, [-1, -1])
    lengths = graph.op("SHAPE", [x], np.int32, [2], options=("Shape", {"outType": 2}))
    spectrum = graph.op("RFFT2D", [x, lengths], np.complex64, [-1, -1])
    graph.output(*(graph.op(part, [spectrum], np.float32, [-1, -1]) for part in ("REAL", "IMAG")))
    source = save_tflite(tmp_path / "model.tflite", graph)
    check_every_format(source, [[floats(4, 8)], [floats(8, 2)]], extensions=[".onnx", ".xml"])
