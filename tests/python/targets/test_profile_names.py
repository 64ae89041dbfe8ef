"""A wrong name in a profile is an error, because a limit under it would never apply."""

import re

import numpy as np
import pytest
from support.cli import CORPUS, ROOT, convert, needs_corpus, opfit, opfit_json
from support.small_models import convnet, node, port, save, with_unknown_ops

from support import op_names


def profile(folder, format_name, text):
    (folder / "npu.yaml").write_text(f"format: {format_name}\nother_ops: allowed\n{text}\n")
    return folder / "npu.yaml"


def refused_ops(model, target):
    return [layer["op"] for layer in opfit_json("check", model, "--target", target, status=None)["unsupported"]]


@pytest.mark.parametrize(
    ("format_name", "text", "wrong", "right"),
    [
        ("tflite", "ops: {CONV2D: false}", "CONV2D", "CONV_2D"),
        ("tflite", "ops: [conv_2d]", "conv_2d", "CONV_2D"),
        ("tflite", "ops: {'ADD, MUl': true}", "MUl", "MUL"),
        ("tflite", "ops: {MAX_POOL: false}", "MAX_POOL", "MAX_POOL_2D"),
        ("tflite", "ops: {Conv: false}", "Conv", "CONV_2D"),
        ("tflite", "ops: {CONV_2D: {strides_h: {max: 1}}}", "strides_h", "stride_h"),
        ("tflite", "ops: {CONV_2D: {stride_w: {same_as: strideh}}}", "strideh", "stride_h"),
        ("tflite", "ops: {CONV_2D: {when: {padding: SMAE}, stride_h: 1}}", "SMAE", "SAME"),
        ("tflite", "ops: {CONV_2D: {unles: {min: 1}}}", "unles", "unless"),
        ("tflite", "ops: {TFLite_Detection_PostProcess: {max_detection: 9}}", "max_detection", "max_detections"),
        ("tflite", "every_op: {verison: {max: 2}}", "verison", "version"),
        ("tflite", "tensors: {type: {none_of: [flaot32]}}", "flaot32", "float32"),
        ("tflite", "tensors: {used_by: {none_of: [TRANSPOSED]}}", "TRANSPOSED", "TRANSPOSE"),
        ("onnx", "ops: {Conv: {kernel_shap: {each: {max: 3}}}}", "kernel_shap", "kernel_shape"),
        ("onnx", "ops: {Conv: {stride_h: 1}}", "stride_h", "strides"),
        ("onnx", "ops: {Conv: {padded: false}}", "padded", "pads"),
        ("onnx", "ops: {Matmul: false}", "Matmul", "MatMul"),
        ("onnx", "ops: {BatchNorm: false}", "BatchNorm", "BatchNormalization"),
        ("onnx", "ops: {FusedConvv: {domain: com.microsoft}}", "FusedConvv", "FusedConv"),
        ("onnx", "ops: {MysteryOpp: false}\ncustom_ops: [Mystery]", "MysteryOpp", None),
        ("openvino", "ops: {AvgPool: {exclude_pad: true}}", "exclude_pad", "exclude-pad"),
        ("openvino", "ops: {Convoluton: false}", "Convoluton", "Convolution"),
        ("openvino", "imports: {onnx: {ops: {Slise: false}}}", "Slise", "Slice"),
    ],
)
def test_a_wrong_name_is_an_error_with_the_nearest_right_one(tmp_path, format_name, text, wrong, right):
    message = " ".join(opfit("targets", profile(tmp_path, format_name, text), status=2).stderr.split())
    assert "npu.yaml, line 3: " in message and f'"{wrong}"' in message
    assert right is None or f'the nearest is "{right}"' in message


@pytest.mark.parametrize(
    ("format_name", "text"),
    [
        ("tflite", "ops: {FlexConv2D: false, BUILTIN_999: false, Erf: true, AcmeDecoder: {beams: {max: 4}}}"),
        ("tflite", "custom_ops: [Sin, ACME_FFT]\nops: {'Sin, ACME_FFT': {points: 8}}"),
        ("tflite", "ops: {Sin: {domain: custom}}"),
        ("tflite", "ops: {'ADD, CONV_2D': {stride_h: 1}}"),
        ("tflite", "ops: {MAX_POOL_2D: &window {dilation_h_factor: 1}, CONV_2D: *window}"),
        ("onnx", "ops: {Gelu: {domain: com.acme, flavour: 1}, FusedConv: {activation: Relu}, Upsample: {mode: x}}"),
        ("onnx", "ops: {AcmeDecoder: true}\nevery_op: {beam_width: {max: 4}, group: 1}"),
    ],
)
def test_custom_ops_and_shared_limits_are_no_mistake(tmp_path, format_name, text):
    assert "npu" in opfit("targets", profile(tmp_path, format_name, text)).stdout


@pytest.mark.parametrize("declaration", ["", "custom_ops: [Mystery]"])
def test_a_limit_on_a_custom_op_applies(tmp_path, declaration):
    target = profile(tmp_path, "onnx", f"{declaration}\nops: {{Mystery: false}}")
    assert refused_ops(with_unknown_ops(tmp_path / "m.onnx"), target) == ["Mystery"]


@pytest.mark.parametrize("spelling", ["Relu", "ReLU"])
def test_either_name_of_an_ir_op_finds_it(tmp_path, spelling):
    model = convert(convnet(tmp_path / "m.onnx"), tmp_path / "m.xml")
    found = refused_ops(model, profile(tmp_path, "openvino", f"ops: {{{spelling}: false}}"))
    assert [op.lower() for op in found] == ["relu"]


def test_an_onnx_attribute_is_found_where_it_became_an_input(tmp_path):
    ports = [port("x", [2, 3])], [port("y", [2, 1])]
    model = save(tmp_path / "m.onnx", [node("ReduceSum", "x axes", "y")], *ports, axes=np.int64([-1]))
    assert refused_ops(model, profile(tmp_path, "onnx", "ops: {ReduceSum: {axes: {min: 0}}}")) == ["ReduceSum"]


def test_settings_count_in_any_letter_case(tmp_path):
    (tmp_path / "npu.yaml").write_text("Format: onnx\nOps: [Conv]\n")
    assert refused_ops(convnet(tmp_path / "m.onnx"), tmp_path / "npu.yaml") == ["Relu"]


@needs_corpus
def test_profiles_for_other_vendors_open():
    for path in CORPUS.glob("vendors/*.yaml"):
        assert "Loop" in opfit("targets", path).stdout


@pytest.mark.parametrize("format_name", ["onnx", "openvino"])
def test_the_listed_names_are_the_vendors_own(format_name):
    """A newer package may know more, and scripts/op-names then adds it."""
    text = (ROOT / f"src/formats/{format_name}/op_names.inc").read_text()
    listed = {op: set(rest.split()) for op, rest in re.findall(r"^(\w+):(.*(?:\n .*)*)", text, re.MULTILINE)}
    known = getattr(op_names, f"of_{format_name}")()
    confirmed = [op for op, attributes in listed.items() if op in known and attributes <= known[op]]
    assert len(confirmed) >= 0.9 * max(len(listed), len(known))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Coral", "edgetpu"), ("rockchip", "rk3566, rk3576, rk3588 or rv1106"), ("snapdragon", "hexagon-int or hexagon")],
)
def test_a_brand_leads_to_its_targets(typed, meant):
    said = opfit("check", ROOT / "examples/quickstart/shapes.onnx", "--target", typed, status=2).stderr
    assert f"; try {meant}. " in " ".join(said.split())
