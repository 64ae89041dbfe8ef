"""`--loader ultralytics`. The vendors' runtimes run each result, which is read as Ultralytics' back ends read it."""

import ast
import json
import zipfile

import numpy as np
import onnxruntime
import openvino
import pytest
import yaml
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from support.cli import ROOT, convert, opfit, opfit_json
from support.tiny_yolo import CLASSES

from support import tiny_yolo

LOADER = ["--loader", "ultralytics"]
HEIGHT, WIDTH = 64, 96
PIXELS = np.kron(np.random.default_rng(0).integers(0, 256, (4, 8, 12, 3)), np.ones((1, 8, 8, 1))).astype(np.uint8)
PICTURE = PIXELS[:1].transpose(0, 3, 1, 2).astype(np.float32) / 255


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def from_onnx(path):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: PICTURE})


def from_tflite(path):
    """The outputs in the form of the ONNX export: real numbers, in pixels, channels first."""
    metadata = json.loads(zipfile.ZipFile(path).read("metadata.json"))
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    (port,) = interpreter.get_input_details()
    assert port["dtype"] in (np.float32, np.int8)
    picture = PICTURE.transpose(0, 2, 3, 1)
    scale, zero_point = port["quantization"]
    stored = np.clip(np.round(picture / scale + zero_point), -128, 127) if scale else picture
    interpreter.set_tensor(port["index"], stored.astype(port["dtype"]))
    interpreter.invoke()

    outputs = []
    for port in interpreter.get_output_details():
        scale, zero_point = port["quantization"]
        x = (interpreter.get_tensor(port["index"]).astype(np.float32) - zero_point) * (scale or 1)
        if x.ndim == 3:
            is_end_to_end = ast.literal_eval(metadata["end2end"])
            numbers = x[0].T if is_end_to_end else x[0]
            first_point = 6 if is_end_to_end else 4 + CLASSES
            for at in [0, 2, *(range(first_point, len(numbers), 3) if metadata["task"] == "pose" else [])]:
                numbers[at] *= WIDTH
                numbers[at + 1] *= HEIGHT
        outputs.append(x.transpose(0, 3, 1, 2) if x.ndim == 4 else x)
    return outputs


def assert_same(got, expected):
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "end2end"),
    [(task, False) for task in ("detect", "segment", "pose", "obb", "classify")] + [("segment", True), ("pose", True)],
)
def test_each_task_goes_to_tflite_and_back(tmp_path, task, end2end):
    source = tiny_yolo.save(tmp_path / "y.onnx", task, end2end=end2end)
    result = convert(source, tmp_path / "y.tflite", *LOADER)
    assert_same(from_tflite(result), from_onnx(source))
    assert_same(from_onnx(convert(result, tmp_path / "back.onnx", *LOADER)), from_onnx(source))


def test_the_unit_of_the_source_is_measured_and_not_taken_from_its_format(tmp_path):
    source = tiny_yolo.save(tmp_path / "y.onnx")
    in_pixels = tmp_path / "pixels.tflite"
    assert "--loader ultralytics" in " ".join(opfit_json("convert", source, "-o", in_pixels, "--no-verify")["notes"])
    once = convert(in_pixels, tmp_path / "once.tflite", *LOADER)
    assert_same(from_tflite(convert(once, tmp_path / "twice.tflite", *LOADER)), from_onnx(source))
    in_fractions = convert(once, tmp_path / "fractions.onnx")
    assert_same(from_onnx(convert(in_fractions, tmp_path / "back.onnx", *LOADER)), from_onnx(source))


def test_a_dynamic_export_is_fixed_for_tflite_and_verified(tmp_path):
    source = tiny_yolo.save(tmp_path / "y.onnx", "segment", dynamic_batch=True)
    report = opfit_json("convert", source, "-o", tmp_path / "y.tflite", *LOADER)
    assert report["verification"]["match"]
    assert report["result"]["inputs"][0]["shape"] == [1, HEIGHT, WIDTH, 3]
    metadata = json.loads(zipfile.ZipFile(tmp_path / "y.tflite").read("metadata.json"))
    assert not ast.literal_eval(metadata["args"])["dynamic"]


def test_openvino_gets_a_folder_with_metadata(tmp_path):
    source = tiny_yolo.save(tmp_path / "y.onnx", "pose")
    folder = tmp_path / "y_openvino_model"
    convert(source, f"{folder}/", *LOADER)
    assert sorted(path.name for path in folder.iterdir()) == ["metadata.yaml", "y.bin", "y.xml"]
    metadata = yaml.safe_load((folder / "metadata.yaml").read_text(encoding="utf-8"))
    assert list(metadata["names"].values()) == ["cat", "it's: #1", "käfer"]
    assert (metadata["task"], metadata["imgsz"], metadata["kpt_shape"]) == ("pose", [HEIGHT, WIDTH], [2, 3])
    compiled = openvino.compile_model(folder / "y.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert_same(compiled(PICTURE).values(), from_onnx(source))


@pytest.mark.parametrize(("task", "target"), [("detect", "edgetpu"), ("pose", "ethos-u55"), ("segment", "ethos-u55")])
def test_an_npu_gets_int8_ports_and_every_layer(tmp_path, photos, task, target):
    source = tiny_yolo.save(tmp_path / "y.onnx", task)
    result = tmp_path / "y.tflite"
    flags = ["--target", target, *LOADER]
    assert opfit_json("check", source, *flags, status=1)["verdict"] == "fixable"
    report = opfit_json("convert", source, "-o", result, *flags, "--calibrate", photos, "--no-verify")
    assert report["fit"]["layers_on_cpu"] == 0
    assert {port["type"] for port in report["result"]["inputs"] + report["result"]["outputs"]} == {"int8"}

    got, expected = from_tflite(result), from_onnx(source)
    assert np.abs(got[0] - expected[0])[0, :4].max() < 1  # pixels
    assert np.abs(got[0] - expected[0])[0, 4 : 4 + CLASSES].max() < 0.02
    if task == "pose":
        errors = np.abs(got[0] - expected[0])[0, 4 + CLASSES :]
        assert errors.max() < 1 and errors[2::3].max() < 0.02
    if task == "segment":
        masks, true_masks = (
            np.einsum("kn,khw->nhw", each[0][0, 4 + CLASSES :], each[1][0]) for each in (got, expected)
        )
        assert np.abs(masks - true_masks).max() < 0.05 * np.abs(true_masks).max()


@pytest.mark.parametrize("flags", [[], ["--io-type", "int8"]])
def test_a_quantized_result_is_verified_across_the_edit(tmp_path, photos, flags):
    source = tiny_yolo.save(tmp_path / "y.onnx", "pose")
    report = opfit_json("convert", source, "-o", tmp_path / "y.tflite", *LOADER, "--calibrate", photos, *flags)
    assert report["verification"]["match"]
    assert report["loss"]["match"]


@pytest.mark.parametrize(
    ("metadata", "flags", "cause"),
    [
        ({}, ["-o", "y.xml"], "y_openvino_model/y.xml"),
        ({}, ["-o", "y.tflite", "--scale", "255"], "--mean or --scale"),
        ({}, ["-o", "y.tflite", "--io-type", "uint8"], "--io-type uint8"),
        ({}, ["-o", "y2.onnx", "--channels-last"], "--channels-last"),
        ({"names": {0: "cat"}}, ["-o", "y_openvino_model"], "does not go with its metadata"),
        ({"names": "?"}, ["-o", "y.tflite"], "lacks Ultralytics' metadata"),
        ({"head": "RTDETRDecoder"}, ["-o", "y.tflite"], "RT-DETR"),
        ({"model_info scale_values": "1"}, ["-o", "y.tflite"], "RGB from 0 to 1"),
    ],
)
def test_what_the_loader_would_misread_is_refused(tmp_path, metadata, flags, cause):
    source = tiny_yolo.save(tmp_path / "y.onnx", **metadata)
    assert cause in opfit_json("convert", source, *LOADER, *flags, status=2, cwd=tmp_path)["error"]
    assert list(tmp_path.iterdir()) == [source]


def test_keypoints_of_two_numbers_are_refused_for_the_edge_tpu(tmp_path, photos):
    source = tiny_yolo.save(tmp_path / "y.onnx", "pose", kpt_shape=[3, 2])
    flags = ["-o", tmp_path / "y.tflite", "--target", "edgetpu", "--calibrate", photos]
    assert "keypoints" in opfit_json("convert", source, *LOADER, *flags, status=1)["error"]


def test_another_model_and_another_loader_are_refused(tmp_path):
    model = ROOT / "examples/quickstart/shapes.onnx"
    assert "yolo export" in opfit_json("convert", model, "-o", tmp_path / "y.tflite", *LOADER, status=2)["error"]
    opfit("convert", model, "-o", tmp_path / "y.tflite", "--loader", "other", status=2)
