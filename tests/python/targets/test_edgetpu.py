"""The Edge TPU profile, against what the vendor's compiler is known to have done. The compiler is not run."""

import json

import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus, opfit_json

from support import tflite_models, vendors

PUBLISHED = CORPUS / "models/edgetpu/expected.json"
MODELS = json.loads(PUBLISHED.read_text())["models"] if PUBLISHED.exists() else []
YOLOX = CORPUS / "jobs/yolox"
STEP = (0.1, 0)


def check(model, *flags):
    return opfit_json("check", model, "--target", "edgetpu", *flags, status=None)


@needs_corpus
@pytest.mark.parametrize("published", MODELS, ids=lambda model: model["file"])
def test_the_layers_on_the_cpu_are_the_published_ones(published):
    found = check(PUBLISHED.with_name(published["file"]))
    assert found["on_cpu"] == published["cpu_op_indices"]
    assert {op["index"] for op in published["first_refused"]} <= {cause["index"] for cause in found["unsupported"]}
    assert (found["verdict"] == "fits") == (not published["cpu_op_indices"])
    assert found["after"]["layers"] - found["after"]["layers_on_target"] <= len(found["on_cpu"])


@needs_corpus
def test_yolox_is_repaired(tmp_path):
    source = YOLOX / "yolox_nano_nchw_int8.tflite"
    found = check(source)
    assert (found["verdict"], found["fault"]) == ("fixable", "conversion")
    assert found["command"].endswith("--target edgetpu --channels-last")
    slices = {cause["index"]: cause["effect"] for cause in found["unsupported"] if cause["op"] == "STRIDED_SLICE"}
    assert slices == {0: "refused", 1: "fails", 2: "refused", 3: "fails", 4: "fails", 5: "fails"}

    result = convert(source, tmp_path / "yolox.tflite", "--target", "edgetpu", "--channels-last")
    assert check(result)["verdict"] == "fits"
    ops = tflite_models.op_names(result)
    assert not {"STRIDED_SLICE", "TRANSPOSE"} & set(ops)
    graph = tflite_models.load(result).subgraphs[0]
    stem = graph.operators[ops.index("CONV_2D")]
    assert (list(graph.tensors[stem.inputs[1]].shape), stem.builtinOptions.strideH) == ([16, 6, 6, 3], 2)
    x = np.random.default_rng(0).integers(-128, 128, (1, 3, 416, 416), np.int8)
    got = vendors.run(result, [x.transpose(0, 2, 3, 1)], reference=True)
    vendors.assert_close(got, vendors.run(source, [x], reference=True), steps=1)


@needs_corpus
def test_float_yolox_needs_only_calibration_and_channels_last():
    found = check(YOLOX / "yolox_nano.onnx")
    assert (found["verdict"], found["needs_calibration"]) == ("fixable", True)
    assert found["command"].endswith("--target edgetpu --channels-last --calibrate DATA --prepare STEPS")


def one_op(path, op, shape, result, constants=(), options=None):
    graph = tflite_models.Graph()
    inputs = [graph.input(np.int8, shape, STEP), *map(graph.constant, constants)]
    graph.output(graph.op(op, inputs, np.int8, result, STEP, options=options))
    return tflite_models.save(path, graph)


@pytest.mark.parametrize(
    ("op", "shape", "result", "constants", "effect"),
    [
        ("TANH", [-1, 4, 4, 3], [-1, 4, 4, 3], [], None),
        ("TANH", [2, 4, 4, 3], [2, 4, 4, 3], [], "refused"),
        ("TANH", [1, -1, 4, 3], [1, -1, 4, 3], [], "fails"),
        ("GELU", [1, 4], [1, 4], [], "fails"),
        ("MEAN", [1, 4, 4, 8], [1, 4, 4], [[3]], None),
        ("MEAN", [1, 4, 4, 6], [1, 4, 4], [[3]], "refused"),
        ("MEAN", [1, 4, 4, 6], [1, 6], [[1, 2]], None),
        ("TRANSPOSE", [-1, 80, 80, 144], [-1, 144, 80, 80], [[0, 3, 1, 2]], "refused"),
    ],
)
def test_single_layers(tmp_path, op, shape, result, constants, effect):
    found = check(one_op(tmp_path / "m.tflite", op, shape, result, constants))
    assert [cause["effect"] for cause in found["unsupported"]] == ([effect] if effect else [])


def test_a_strided_slice_becomes_a_convolution_with_the_same_values(tmp_path):
    bounds = [[0, 1, 0, 0], [1, 9, 8, 3], [1, 2, 2, 1]]
    source = one_op(tmp_path / "m.tflite", "STRIDED_SLICE", [1, 9, 8, 3], [1, 4, 4, 3], bounds, ("StridedSlice", {}))
    result = convert(source, tmp_path / "out.tflite", "--target", "edgetpu")
    assert check(result)["verdict"] == "fits" and "DEPTHWISE_CONV_2D" in tflite_models.op_names(result)
    x = np.random.default_rng(0).integers(-128, 128, (1, 9, 8, 3), np.int8)
    vendors.assert_close(vendors.run(result, [x], reference=True), [x[:, 1::2, ::2]])
