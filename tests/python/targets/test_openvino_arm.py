from collections import Counter

import numpy as np
import onnx
import pytest
from support.cli import convert, needs_corpus, opfit_json

from support import vendors, wav2vec2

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


def test_check_names_the_onnx_layers_that_ovc_turns_into_those():
    from openvino.tools.ovc import convert_model

    made = convert_model(wav2vec2.MODEL).get_ordered_ops()
    axes = [op.input_value(1).get_node().get_vector().min() for op in made if op.get_type_name() == "MVN"]
    report = opfit_json("check", wav2vec2.MODEL, *TARGET, status=1)
    assert (report["verdict"], report["fault"]) == ("fixable", "conversion")
    assert Counter((layer["op"], layer["effect"]) for layer in report["unsupported"]) == {
        ("Slice", "refused"): sum(op.get_type_name() == "Slice" for op in made),
        ("ReduceMean", "wrong"): sum(axis < 0 for axis in axes),
    }


def test_a_slice_of_sizes_and_a_plain_mean_are_no_fault(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 18]> net (float[2,3,4] x) => (float[2,3] y) {
        zero = Constant<value_ints=[0]>()  two = Constant<value_ints=[2]>()  last = Constant<value_ints=[-1]>()
        sizes = Shape(x)  leading = Slice(sizes, zero, two)  mean = ReduceMean(x, last)  y = Reshape(mean, leading) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert opfit_json("check", tmp_path / "m.onnx", *TARGET)["verdict"] == "fits"


@pytest.mark.parametrize("source", ["onnx", "ir"])
def test_convert_leaves_neither_and_keeps_the_logits(source, ir, tmp_path):
    result = convert(ir if source == "ir" else wav2vec2.MODEL, tmp_path / "arm.xml", *TARGET)
    assert not wav2vec2.layers(result, "Slice")
    assert np.concatenate(wav2vec2.mvn_axes(result)).min() >= 0
    assert opfit_json("check", result, *TARGET)["verdict"] == "fits"
    model = vendors.load(result)
    for clip, logits in wav2vec2.clips():
        vendors.assert_close(model([clip]), [logits])
