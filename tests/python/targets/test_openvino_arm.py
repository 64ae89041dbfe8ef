import numpy as np
import pytest
from support import vendors, wav2vec2
from support.cli import convert, needs_corpus, opfit_json

pytestmark = needs_corpus
TARGET = ("--target", "openvino-arm-2022")


@pytest.fixture(scope="module")
def ir(tmp_path_factory):
    return wav2vec2.make_ir(tmp_path_factory.mktemp("ovc"))


def test_check_reports_the_slice_and_the_wrong_axis(ir):
    report = opfit_json("check", ir, *TARGET, status=1)
    assert report["verdict"] == "fixable"
    assert {(layer["op"], layer["effect"]) for layer in report["unsupported"]} == {
        ("Slice", "refused"),
        ("MVN", "wrong"),
    }
    wrong = [layer for layer in report["unsupported"] if layer["op"] == "MVN"]
    assert len(wrong) == wav2vec2.mvn_axes(ir).count([-1])
    assert "accepts this and computes it wrongly" in wrong[0]["reason"]


def test_a_plain_conversion_from_onnx_fits_because_the_slice_folds_into_a_convolution(tmp_path):
    assert opfit_json("check", wav2vec2.MODEL, *TARGET)["verdict"] == "fits"
    assert not wav2vec2.layers(convert(wav2vec2.MODEL, tmp_path / "plain.xml"), "Slice")


@pytest.mark.parametrize("source", ["onnx", "ir"])
def test_convert_leaves_neither_and_keeps_the_logits(source, ir, tmp_path):
    result = convert(ir if source == "ir" else wav2vec2.MODEL, tmp_path / "arm.xml", *TARGET)
    assert not wav2vec2.layers(result, "Slice")
    assert np.concatenate(wav2vec2.mvn_axes(result)).min() >= 0
    assert opfit_json("check", result, *TARGET)["verdict"] == "fits"
    model = vendors.load(result)
    for clip, logits in wav2vec2.clips():
        vendors.assert_close(model([clip]), [logits])
