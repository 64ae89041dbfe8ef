import os

import numpy as np
import pytest
from support.cli import CORPUS, needs_corpus, opfit, opfit_json
from support.small_models import convnet, node, noise, op_types, port, quantized_convnet, save, with_unknown_ops

from support import vendors

NHWC = (0, 2, 3, 1)


@pytest.mark.parametrize("suffix, runtime", [("onnx", "ONNX Runtime"), ("tflite", "LiteRT"), ("xml", "OpenVINO")])
def test_verifies_on_each_files_own_runtime(tmp_path, suffix, runtime):
    source = convnet(tmp_path / "m.onnx", ["n", 3, "h", "w"])
    check = opfit_json("convert", source, "-o", tmp_path / f"out.{suffix}", "--channels-last")["verification"]
    assert check["match"] and check["tested"]["runtime"].startswith(runtime) and not check["warnings"]
    assert "not optimised" in check["reference"]["runtime"]
    assert check["inputs"] == [
        "; ".join(f"seeded at [{sizes}]" for sizes in ("1,3,64,64", "2,3,50,90", "3,3,59,45", "1,3,1,1"))
    ]


def test_uses_the_engine_without_python_and_says_so(tmp_path):
    environment = os.environ | {"OPFIT_PYTHON": str(tmp_path / "none")}
    report = opfit("convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.onnx", env=environment).stdout
    assert "), verified" in report and report.count("on the built-in engine") == 2


def test_a_failing_result_is_written_only_with_force(tmp_path):
    target = tmp_path / "out.tflite"
    command = ["convert", convnet(tmp_path / "m.onnx"), "-o", target, "--tolerance", "0", "--mean", "0.3"]
    target.write_text("old")
    assert "Nothing was written" in opfit(*command, status=1).stderr
    assert target.read_text() == "old" and len(list(tmp_path.iterdir())) == 2
    opfit(*command, "--force", status=1)
    assert target.read_bytes()[4:8] == b"TFL3"


def test_names_every_blocked_layer_and_the_cause_once(tmp_path):
    source = with_unknown_ops(tmp_path / "m.onnx", 5)
    message = opfit("convert", source, "-o", tmp_path / "out.tflite", status=1).stderr
    assert "5 of 7 layers are blocked" in message and message.count("does not know") == 1
    assert all(f'"t{i}_layer"' in message for i in range(1, 6))
    assert len(opfit_json("convert", source, "-o", tmp_path / "out.xml", status=1)["unsupported"]) == 5
    assert list(tmp_path.iterdir()) == [source]


def test_preprocessing_is_reverse_then_mean_then_scale(tmp_path):
    source, target = convnet(tmp_path / "m.onnx"), tmp_path / "out.tflite"
    flags = ["--scale", "x=2,4,8", "--mean", "1,2,3", "--reverse-channels", "--channels-last"]
    assert opfit_json("convert", source, "-o", target, *flags)["verification"]["match"]
    raw = noise(1, 8, 6, 3)
    prepared = ((raw[..., ::-1] - [1, 2, 3]) / [2, 4, 8]).astype(np.float32).transpose(0, 3, 1, 2)
    vendors.assert_close(vendors.run(target, [raw]), [vendors.run(source, [prepared])[0].transpose(NHWC)])


def test_data_may_have_either_layout(tmp_path):
    source = convnet(tmp_path / "m.onnx")
    for shape in [(1, 3, 8, 6), (1, 8, 6, 3)]:
        np.save(tmp_path / "x.npy", noise(*shape))
        opfit("convert", source, "-o", tmp_path / "out.onnx", "--channels-last", "--data", tmp_path / "x.npy")


def test_cut_and_shape(tmp_path):
    source, target = convnet(tmp_path / "m.onnx", ["n", 3, 8, 6]), tmp_path / "out.onnx"
    flags = ["--input_arrays", "conv", "--output_arrays", "relu", "--input_shapes", "2,4,8,6"]
    result = opfit_json("convert", source, "-o", target, *flags)
    assert result["verification"]["match"] and result["result"]["inputs"][0]["shape"] == [2, 4, 8, 6]
    x = noise(2, 4, 8, 6)
    vendors.assert_close(vendors.run(target, [x]), [np.maximum(x, 0)])
    assert "relu" in opfit("convert", source, "-o", target, "--stop-at", "rellu", status=2).stderr


def test_cuts_around_and_keeps_unknown_ops(tmp_path):
    source, target = with_unknown_ops(tmp_path / "m.onnx", 2), tmp_path / "out.onnx"
    assert "not verified" in opfit("convert", source, "-o", target, "--start-at", "t0").stdout
    assert op_types(target) == ["Mystery", "Mystery", "Neg"]
    opfit("convert", source, "-o", tmp_path / "head.tflite", "--stop-at", "t0")
    tail = opfit_json("convert", source, "-o", tmp_path / "tail.tflite", "--start-at", "t2", "--shape", "t2=2,3")
    assert tail["verification"]["match"] and tail["result"]["ops"] == {"NEG": 1}


@pytest.mark.parametrize("name", ["a", "y_layer"])
def test_a_layout_may_name_a_cuts_input_by_its_layer(tmp_path, name):
    shape = ["steps", "n", 3]
    nodes = [node("Relu", "x", "a"), node("Neg", "a", "y")]
    source = save(tmp_path / "m.onnx", nodes, [port("x", shape)], [port("y", shape)])
    flags = ["--start-at", "y_layer", "--layout", f"{name}=snc", "--batch", 4, "--no-verify"]
    result = opfit_json("convert", source, "-o", tmp_path / "out.onnx", *flags)["result"]
    assert result["inputs"][0]["shape"] == [-1, 4, 3]


def test_changes_of_precision_and_of_boundary_type(tmp_path):
    half = opfit_json("convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "half.xml", "--quantize", "fp16")
    assert half["verification"]["match"] and 0 < half["loss"]["outputs"][0]["error"] < 1e-2

    source = quantized_convnet(tmp_path / "q.onnx")
    plain = opfit_json("convert", source, "-o", tmp_path / "plain.onnx", "--quantize", "none")
    assert plain["verification"]["match"] and plain["result"]["quantized_layers"] == 0
    stored = opfit_json("convert", source, "-o", tmp_path / "stored.tflite", "--io-type", "uint8")
    assert stored["verification"]["match"] and stored["result"]["inputs"][0]["quantization"]["zero_points"] == [128]


def test_seeded_inputs_are_valid_indices_and_sizes(tmp_path):
    nodes = [node("Gather", "table ids", "rows"), node("Reshape", "rows shape", "y")]
    constants = {"table": noise(3, 1), "shape": np.array([-1, 5])}
    source = save(tmp_path / "m.onnx", nodes, [port("ids", ["n"], np.int64)], [port("y", ["m", 5])], **constants)
    assert opfit_json("convert", source, "-o", tmp_path / "out.tflite")["verification"]["match"]


@needs_corpus
def test_ssd_cut_gives_the_expected_tensors_exactly(tmp_path):
    job, target = CORPUS / "jobs/ssd", tmp_path / "cut.tflite"
    flags = ["--stop-at", "Squeeze,convert_scores", "--no-verify"]
    opfit("convert", job / "ssd_mobilenet_v1_coco_uint8.tflite", "-o", target, *flags)
    opfit("run", target, "--on", "litert:reference", "--data", job / "input_300.png", "-o", tmp_path / "y.npz")
    for name in ("Squeeze", "convert_scores"):
        np.testing.assert_array_equal(np.load(tmp_path / "y.npz")[name], np.load(job / f"expected_{name}.npy"))


@needs_corpus
def test_state_is_carried_through_three_calls(tmp_path):
    result = opfit_json("convert", CORPUS / "models/tflite/wakeword_okay_nabu.tflite", "-o", tmp_path / "out.onnx")
    assert len(result["result"]["inputs"]) > 1
    assert result["verification"]["match"] and result["verification"]["samples"] >= 3
