"""Real models change layout with no more Transposes than their boundary needs."""

import numpy as np
import onnx
import pytest
from support.cli import CORPUS, convert, needs_corpus
from support.vendors import LiteRt

pytestmark = needs_corpus

YOLOX = CORPUS / "jobs/yolox"


@pytest.mark.parametrize(("flags", "transposes"), [(["--channels-last"], 0), ([], 1)])
def test_yolox_is_transposed_only_at_its_input(tmp_path, flags, transposes):
    result = convert(YOLOX / "yolox_nano.onnx", tmp_path / "out.tflite", *flags)
    assert LiteRt(result).ops().count("TRANSPOSE") == transposes


def test_a_quantized_file_loses_its_transposes_and_keeps_its_values(tmp_path):
    source = YOLOX / "yolox_nano_nchw_int8.tflite"
    repaired = LiteRt(convert(source, tmp_path / "out.tflite"), reference=True)
    assert repaired.ops().count("TRANSPOSE") <= 1

    image = np.random.default_rng(0).integers(-128, 128, (1, 3, 416, 416), dtype=np.int8)
    np.testing.assert_array_equal(repaired([image])[0], LiteRt(source, reference=True)([image])[0])


@pytest.mark.parametrize("name", ["mobilenet_v1_025_float", "resnet8_cifar10", "kws_dscnn_int8"])
def test_a_channels_last_classifier_is_transposed_only_at_its_input(tmp_path, name):
    graph = onnx.load(convert(CORPUS / f"models/tflite/{name}.tflite", tmp_path / "out.onnx")).graph
    assert sum(node.op_type == "Transpose" for node in graph.node) <= 1
