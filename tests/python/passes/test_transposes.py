"""Real models change layout with no more Transposes than their boundary needs."""

import numpy as np
import onnx
import pytest
from support.cli import CORPUS, convert, needs_corpus
from support.onnx_importing import floats
from support.tflite_models import load, op_names, tensor_type

from support import vendors

pytestmark = needs_corpus

YOLOX = CORPUS / "jobs/yolox"


@pytest.mark.parametrize(("flags", "transposes"), [(["--channels-last"], 0), ([], 1)])
def test_yolox_is_transposed_only_at_its_input(tmp_path, flags, transposes):
    source = YOLOX / "yolox_nano.onnx"
    result = convert(source, tmp_path / "out.tflite", *flags)
    assert op_names(result).count("TRANSPOSE") == transposes
    image = np.abs(floats(1, 3, 416, 416)) * 60
    got = vendors.run(result, [image.transpose(0, 2, 3, 1) if flags else image])
    vendors.assert_close(got, vendors.run(source, [image]), 1e-3)


def int8_scales(path):
    tensors = [tensor for tensor in load(path).subgraphs[0].tensors if tensor.type == tensor_type(np.int8)]
    return {float(scale) for tensor in tensors for scale in tensor.quantization.scale}


def test_a_quantized_file_loses_its_transposes_and_keeps_its_values(tmp_path):
    source = YOLOX / "yolox_nano_nchw_int8.tflite"
    result = convert(source, tmp_path / "out.tflite")
    assert op_names(result).count("TRANSPOSE") <= 1
    assert int8_scales(result) <= int8_scales(source)

    image = np.random.default_rng(0).integers(-128, 128, (1, 3, 416, 416), dtype=np.int8)
    got, expected = (vendors.run(path, [image], reference=True)[0] for path in (result, source))
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("name", ["mobilenet_v1_025_float", "resnet8_cifar10", "kws_dscnn_int8"])
def test_a_channels_last_classifier_is_transposed_only_at_its_input(tmp_path, name):
    graph = onnx.load(convert(CORPUS / f"models/tflite/{name}.tflite", tmp_path / "out.onnx")).graph
    assert sum(node.op_type == "Transpose" for node in graph.node) <= 1
