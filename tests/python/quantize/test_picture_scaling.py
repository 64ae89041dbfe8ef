"""How pictures are scaled where --prepare does not say, and what happens where the model does not either."""

import json
import re

import numpy as np
import onnx
import pytest
from PIL import Image
from support.cli import convert, opfit, opfit_json
from support.feeding import fed, feeding_error, pixels, save_tone, tone
from support.small_models import convnet, node, noise, port, save

from support import vendors

PICTURES = pixels(12, 8, 6, 3)
BYTES = PICTURES.transpose(0, 3, 1, 2).astype(np.float32)
MEAN = np.float32([0.485, 0.456, 0.406]).reshape(1, 3, 1, 1)
STD = np.float32([0.229, 0.224, 0.225]).reshape(1, 3, 1, 1)
IMAGENET = (BYTES / 255 - MEAN) / STD
HUB = {"do_normalize": True, "image_mean": MEAN.ravel().tolist(), "image_std": STD.ravel().tolist()}
ULTRALYTICS = {"author": "Ultralytics", "imgsz": "[8, 6]"}


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for place, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{place}.png")
    return folder


def with_metadata(path, entries):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, entries)
    onnx.save(model, path)
    return path


def starting_with(path, steps):
    """x, then each step's op with its constant, then a convolution."""
    names = ["x", *(f"t{i}" for i in range(len(steps)))]
    nodes = [node(op, f"{names[i]} c{i}", names[i + 1]) for i, (op, _) in enumerate(steps)]
    constants = {f"c{i}": np.float32(value) for i, (_, value) in enumerate(steps)}
    nodes.append(node("Conv", f"{names[-1]} w", "y"))
    return save(path, nodes, [port("x", [1, 3, 8, 6])], [port("y", [1, 2, 8, 6])], w=noise(2, 3, 1, 1), **constants)


def assert_calibrated_for(inputs, model, photos, *flags, origin=None):
    """The 8-bit input of the result spans `inputs`, and verification prepares its pictures alike."""
    result = photos.with_name("q.tflite")
    data = ["--calibrate", photos, "--data", photos, "--samples", 2]
    report = opfit_json("convert", model, "-o", result, *data, "--io-type", "int8", *flags)
    scale, zero_point = vendors.load(result).interpreter.get_input_details()[0]["quantization"]
    span = (np.array([-128, 127]) - zero_point) * scale
    np.testing.assert_allclose(span, [inputs.min(), inputs.max()], atol=2 * scale)
    assert report["verification"]["match"]
    assert report["quantization"]["data"][0] in [
        line.replace("quantized, ", "") for line in report["verification"]["inputs"]
    ]
    told = [note for note in report["notes"] if "is fed with" in note]
    assert not told if origin is None else origin in told[0]


def test_without_a_word_on_scaling_it_stops_and_each_choice_works(tmp_path, photos):
    model = convnet(tmp_path / "m.onnx")
    error = opfit("convert", model, "-o", tmp_path / "q.tflite", "--calibrate", photos, status=2).stderr
    assert not (tmp_path / "q.tflite").exists()
    choices = re.findall(r"^ *--prepare (\S+)", error, re.MULTILINE)
    for steps, inputs in zip(choices, [IMAGENET, BYTES / 127.5 - 1, BYTES / 255, BYTES], strict=True):
        assert_calibrated_for(inputs, model, photos, "--prepare", steps)


def test_geometry_alone_means_0_to_255_unless_the_model_says_otherwise(tmp_path, photos):
    model = convnet(tmp_path / "m.onnx")
    assert_calibrated_for(BYTES, model, photos, "--prepare", "letterbox")
    with_metadata(model, ULTRALYTICS)
    assert_calibrated_for(BYTES / 255, model, photos, "--prepare", "letterbox", origin="metadata")
    assert_calibrated_for(IMAGENET, model, photos, "--prepare", "imagenet")


@pytest.mark.parametrize("extension", ["tflite", "xml"])
def test_the_metadata_of_other_formats(tmp_path, photos, extension):
    source = with_metadata(convnet(tmp_path / "m.onnx"), {"Image.NominalPixelRange": "Normalized_1_1"})
    assert_calibrated_for(BYTES / 127.5 - 1, convert(source, tmp_path / f"m.{extension}"), photos, origin="metadata")


@pytest.mark.parametrize(
    ("steps", "inputs"),
    [
        ([("Div", 255)], BYTES),
        ([("Mul", 1 / 127.5), ("Add", -1)], BYTES),
        ([("Sub", MEAN * 255)], BYTES),
        ([("Sub", MEAN), ("Div", STD)], BYTES / 255),
        ([("Mul", 2), ("Sub", 1)], BYTES / 255),
        ([("Mul", 0.3), ("Add", 5)], None),
    ],
)
def test_first_layers_that_plainly_normalize(tmp_path, photos, steps, inputs):
    model = starting_with(tmp_path / "m.onnx", steps)
    if inputs is None:
        opfit("convert", model, "-o", tmp_path / "q.tflite", "--calibrate", photos, status=2)
    else:
        assert_calibrated_for(inputs, model, photos, origin="first layers")


@pytest.mark.parametrize(
    ("metadata", "flags", "inputs"),
    [
        ({}, ["--mean", "127.5", "--scale", "127.5"], BYTES),
        ({}, ["--mean", "0.5", "--scale", "0.25"], BYTES / 255),
        (ULTRALYTICS, ["--scale", "255"], BYTES),
        (ULTRALYTICS, ["--mean=-1", "--scale", "10"], BYTES / 25.5 - 1),
    ],
)
def test_a_mean_and_scale_that_are_built_in(tmp_path, photos, metadata, flags, inputs):
    model = with_metadata(convnet(tmp_path / "m.onnx"), metadata)
    assert_calibrated_for(inputs, model, photos, *flags, origin="--mean and --scale")


@pytest.mark.parametrize("extension", ["onnx", "tflite", "xml"])
def test_a_result_with_its_scaling_built_in_does_not_go_by_the_sources_config(tmp_path, photos, extension):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(HUB))
    result = convert(convnet(tmp_path / "m.onnx"), tmp_path / f"raw.{extension}", "--scale", "2")
    assert_calibrated_for(IMAGENET * 2, result, photos, origin="metadata")


def test_a_quantized_source_says_it_by_its_input(tmp_path, photos):
    flags = ["--calibrate", photos, "--prepare", "scale=255", "--io-type", "uint8"]
    source = convert(convnet(tmp_path / "m.onnx"), tmp_path / "m.tflite", *flags)
    assert_calibrated_for(BYTES / 255, source, photos, origin="8-bit input")


def test_a_config_above_the_folder_of_exports_calibrates(tmp_path, photos):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(HUB))
    (tmp_path / "onnx").mkdir()
    assert_calibrated_for(IMAGENET, convnet(tmp_path / "onnx" / "m.onnx"), photos, origin="preprocessor_config.json")


@pytest.mark.parametrize(
    ("config", "inputs"),
    [
        (HUB, IMAGENET),
        (HUB | {"do_normalize": False}, BYTES / 255),
        ({"do_rescale": False, "image_mean": 128, "image_std": 64}, BYTES / 64 - 2),
        ({"do_rescale": True, "rescale_factor": 1 / 255, "do_flip_channel_order": True}, BYTES[:, ::-1] / 255),
        ({"rescale_factor": 1 / 127.5, "rescale_offset": True, "do_normalize": False}, BYTES / 127.5 - 1),
        (HUB | {"include_top": True}, IMAGENET / STD),
        ({"pretrained_cfg": {"mean": [0.5], "std": [0.5], "input_size": [3, 8, 6], "crop_pct": 1}}, BYTES / 127.5 - 1),
    ],
)
def test_what_configs_say(tmp_path, photos, config, inputs):
    name = "config.json" if "pretrained_cfg" in config else "preprocessor_config.json"
    (tmp_path / name).write_text(json.dumps(config), encoding="utf-8-sig")
    np.testing.assert_allclose(fed(tmp_path, [1, 3, 8, 6], photos)[:, 0], inputs, atol=1e-4)


def test_a_timm_config_that_squashes_keeps_the_whole_picture(tmp_path, photos):
    stretched = fed(tmp_path, [1, 3, 6, 6], photos, "--prepare", "scale=255,filter=pillow-cubic")
    config = {"mean": [0], "std": [1], "input_size": [3, 6, 6], "crop_pct": 1, "crop_mode": "squash"}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": config}))
    np.testing.assert_array_equal(fed(tmp_path, [1, 3, 6, 6], photos), stretched)


def test_a_config_sizes_a_dynamic_input(tmp_path, photos):
    geometry = {"size": {"shortest_edge": 6}, "do_center_crop": True, "crop_size": {"height": 4, "width": 4}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(HUB | geometry))
    np.testing.assert_allclose(fed(tmp_path, [1, 3, "h", "w"], photos)[:, 0], IMAGENET[..., 2:6, 1:5], atol=1e-4)


@pytest.mark.parametrize(
    "text", ['{"image_mean": [0.5', '{"image_mean": "a", "image_std": 1}', '{"image_mean": 0, "image_std": 0}']
)
def test_a_damaged_config_is_named(tmp_path, photos, text):
    (tmp_path / "preprocessor_config.json").write_text(text)
    assert "preprocessor_config.json" in feeding_error(tmp_path, [1, 3, 8, 6], photos)


def test_a_config_gives_the_rate_of_sounds(tmp_path):
    (tmp_path / "preprocessor_config.json").write_text('{"sampling_rate": 16000, "do_normalize": true}')
    got = fed(tmp_path, [1, "n"], save_tone(tmp_path / "a.wav", 44100))[0]
    np.testing.assert_allclose(got[200:-200], (tone(16000) / tone(16000).std())[200:-200], atol=5e-3)
