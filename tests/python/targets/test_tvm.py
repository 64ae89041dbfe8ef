import shlex

import numpy as np
import pytest
from PIL import Image
from support.cli import CORPUS, convert, needs_corpus, needs_full_sweep, opfit, opfit_json

from support import importers, tflite_models, vendors

pytestmark = [needs_corpus, needs_full_sweep]
JOB = CORPUS / "jobs/ssd"
SSD = JOB / "ssd_mobilenet_v1_coco_uint8.tflite"
ARITHMETIC = {"ADD", "SUB", "MUL", "DIV", "POW", "MAXIMUM", "MINIMUM", "LOGISTIC", "SOFTMAX"}
LAYERS = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"}
OPS_OF_2019 = ARITHMETIC | LAYERS | {"CONCATENATION", "RESHAPE", "SQUEEZE", "PAD"}


def photo():
    return np.asarray(Image.open(JOB / "input_300.png").convert("RGB"))[None]


def test_ssd_detects_on_tvm(tmp_path):
    pytest.importorskip("tvm")
    report = opfit_json("check", SSD, "--target", "tvm", status=1)
    assert (report["verdict"], [layer["index"] for layer in report["unsupported"]]) == ("fixable", [63])
    result = convert(SSD, tmp_path / "ssd.tflite", "--target", "tvm")
    boxes, classes, scores, _ = importers.run_on_tvm(result, [photo()])
    expected = np.loadtxt(JOB / "expected_detections.txt")[:3]
    assert classes[0, :3].tolist() == expected[:, 0].tolist()
    # LiteRT's own kernels move these by up to 0.012 among themselves.
    np.testing.assert_allclose(np.column_stack([scores[0, :3], boxes[0, :3]]), expected[:, 1:], atol=0.025)


def test_the_advice_for_2019_gives_a_float_model_without_the_tail(tmp_path):
    report = opfit_json("check", SSD, "--target", "tvm-2019", status=1)
    assert report["verdict"] == "fixable"
    reasons = {layer["op"]: layer["reason"] for layer in report["unsupported"]}
    assert "custom ops" in reasons["TFLite_Detection_PostProcess"]
    assert "quantized" in reasons["CONV_2D"]

    command = shlex.split(report["command"])
    opfit(*command[1:], "--no-verify", cwd=tmp_path)
    result = tmp_path / command[command.index("-o") + 1]
    assert set(tflite_models.op_names(result)) <= OPS_OF_2019
    kinds = {tensor.type for tensor in tflite_models.load(result).subgraphs[0].tensors}
    assert kinds <= {tflite_models.tensor_type(np.float32), tflite_models.tensor_type(np.int32)}

    outputs = {output.shape[-1]: output for output in vendors.run(result, [photo().astype(np.float32) / 128 - 1])}
    codes = (np.load(JOB / "expected_Squeeze.npy").astype(np.float32) - 191) * 0.0790279
    scores = np.load(JOB / "expected_convert_scores.npy") / 256
    for got, expected in ((outputs[4], codes), (outputs[91], scores)):
        assert np.linalg.norm(got - expected) < 0.15 * np.linalg.norm(expected)
