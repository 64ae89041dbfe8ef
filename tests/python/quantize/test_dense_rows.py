"""tflite-runtime up to 2.9.1 gives zeros for a FULLY_CONNECTED with a scale for each row, and refuses version 10."""

import numpy as np
import pytest
from support.cli import convert
from support.tflite_lowering import Written

from support import tflite_models, vendors

X = np.random.default_rng(1).integers(-128, 128, (1, 32), np.int8)


def dense_by_rows(path, batch=1):
    """As TensorFlow writes it, under a version that every runtime loads."""
    random, scales = np.random.default_rng(0), np.linspace(0.001, 0.01, 16)
    graph = tflite_models.Graph()
    x = graph.input(np.int8, [batch, 32], (0.02, 0))
    weights = graph.constant(random.integers(-127, 128, (16, 32), np.int8), (scales, 0, 0))
    bias = graph.constant(random.integers(-99, 99, 16, np.int32), (scales * 0.02, 0, 0))
    y = graph.op("FULLY_CONNECTED", [x, weights, bias], np.int8, [batch, 16], (0.1, 0), options=("FullyConnected", {}))
    graph.output(graph.op("LOGISTIC", [y], np.int8, [batch, 16], (1 / 256, -128)))
    return tflite_models.save(path, graph)


@pytest.mark.parametrize("flags", [[], ["--target", "ethos-u55"], ["--stop-at", "t3"]])
def test_old_runtimes_refuse_a_converted_layer(tmp_path, flags):
    result = convert(dense_by_rows(tmp_path / "m.tflite"), tmp_path / "out.tflite", *flags)
    assert Written(result).versions["FULLY_CONNECTED"] == 10


def test_old_runtimes_refuse_a_layer_quantized_here(network, tmp_path):
    source, samples = network("net (float[1,32] x) => (float[1,16] y) { y = MatMul(x, w) }", {"w": (32, 16)}, (1, 32))
    result = convert(source, tmp_path / "q.tflite", "--calibrate", samples)
    assert Written(result).versions["FULLY_CONNECTED"] == 10


@pytest.mark.parametrize("batch", [1, -1])
def test_for_the_edge_tpu_it_becomes_a_convolution(tmp_path, batch):
    source = dense_by_rows(tmp_path / "m.tflite", batch)
    result = convert(source, tmp_path / "out.tflite", "--target", "edgetpu")
    assert "FULLY_CONNECTED" not in Written(result).versions
    assert np.abs(vendors.run(result, [X])[0].astype(int) - vendors.run(source, [X])[0]).max() <= 1
