import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.cli import convert, opfit, opfit_json
from support.feeding import pixels
from support.small_models import convnet, node, noise, port, save

from support import vendors

RELEASED_CACHE = Path(__file__).with_name("convnet_ranges_v2.npz")  # of convnet(), on noise(12, 1, 3, 8, 6), for TFLite


def calibrate(model, data, *flags, status=0):
    words = ["convert", model, "-o", model.with_name("q.tflite"), "--calibrate", data, "--no-verify", *flags]
    return opfit_json(*words) if status == 0 else opfit(*words, status=status).stderr


def save_array(folder, array):
    np.save(folder / "x.npy", array)
    return folder / "x.npy"


def save_photos(folder, pictures):
    folder.mkdir()
    for place, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{place}.png")
    return folder


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_one_value_that_is_not_finite_is_refused(tmp_path, value, word):
    data = noise(12, 1, 3, 8, 6)
    data[7, 0, 1, 2, 3] = value
    error = calibrate(convnet(tmp_path / "m.onnx"), save_array(tmp_path, data), status=2)
    assert "sample 7 of" in error and word in error and not (tmp_path / "q.tflite").exists()


def test_constant_arrays_and_blank_pictures_are_refused(tmp_path):
    model = convnet(tmp_path / "m.onnx")
    assert "is constant" in calibrate(model, save_array(tmp_path, np.ones((12, 1, 3, 8, 6))), status=2)
    black = save_photos(tmp_path / "black", np.zeros((3, 9, 9, 3), np.uint8))
    assert "is constant" in calibrate(model, black, "--prepare", "imagenet,letterbox,fill=114", status=2)


def test_a_constant_mask_beside_real_data_is_fine(tmp_path):
    inputs = [port("x", [1, 8]), port("mask", [1, 8])]
    model = save(tmp_path / "m.onnx", [node("Mul", "x mask", "y")], inputs, [port("y", [1, 8])])
    np.savez(tmp_path / "x.npz", x=noise(12, 1, 8), mask=np.ones((12, 1, 8)))
    assert calibrate(model, tmp_path / "x.npz")["quantization"]["samples"] == 12


@pytest.mark.parametrize(
    ("axis", "flags", "samples"), [(1, [], 40), (1, ["--calibration-samples", 15], 15), (0, [], 1)]
)
def test_a_dynamic_first_axis_holds_samples_unless_the_model_mixes_along_it(tmp_path, axis, flags, samples):
    nodes = [node("MatMul", "x w", "p"), node("Softmax", "p", "y", axis=axis)]
    model = save(tmp_path / "m.onnx", nodes, [port("x", ["n", 8])], [port("y", ["n", 4])], w=noise(8, 4))
    assert calibrate(model, save_array(tmp_path, noise(40, 8)), *flags)["quantization"]["samples"] == samples


def test_the_rows_of_one_array_are_verified_on_too(tmp_path):
    ports = [port("x", ["n", 32])], [port("y", ["n", 8])]
    model = save(tmp_path / "m.onnx", [node("MatMul", "x w", "y")], *ports, w=noise(32, 8))
    data = save_array(tmp_path, noise(40, 32))
    report = opfit_json("convert", model, "-o", tmp_path / "q.tflite", "--calibrate", data)
    assert report["verification"]["match"] and report["loss"]["samples"] == 40


class TestRangeCache:
    def test_serves_only_the_data_and_preparation_that_it_came_from(self, tmp_path):
        model, result = convnet(tmp_path / "m.onnx"), tmp_path / "q.tflite"
        photos = save_photos(tmp_path / "photos", pixels(4, 8, 6, 3))
        copies = shutil.copytree(photos, tmp_path / "copies")
        darker = save_photos(tmp_path / "darker", pixels(4, 8, 6, 3) // 2)
        for data, steps, is_reused in [
            (photos, "scale=1", False),
            (copies, "mean=0,scale=1", True),
            (photos, "imagenet", False),
            (darker, "imagenet", False),
            (darker, "imagenet", True),
        ]:
            fresh = convert(model, result, "--calibrate", data, "--prepare", steps).read_bytes()
            report = calibrate(model, data, "--prepare", steps, "--range-cache", tmp_path / "ranges.npz")
            assert result.read_bytes() == fresh
            assert ("the ranges are from" in report["quantization"]["data"][-1]) == is_reused

        flags = ["--range-cache", tmp_path / "ranges.npz", "--data", photos, "--prepare", "scale=255"]
        assert "made with --prepare imagenet" in opfit("convert", model, "-o", result, *flags, status=2).stderr

    def test_a_file_that_is_no_cache_is_left_alone(self, tmp_path):
        np.savez(data := tmp_path / "x.npz", x=noise(4, 1, 3, 8, 6))
        before = data.read_bytes()
        assert "not a range cache" in calibrate(convnet(tmp_path / "m.onnx"), data, "--range-cache", data, status=2)
        assert data.read_bytes() == before

    def test_a_released_cache_opens(self, tmp_path):
        model, cache = convnet(tmp_path / "m.onnx"), shutil.copy(RELEASED_CACHE, tmp_path)
        assert np.load(cache)["version"] == 2
        result = convert(model, tmp_path / "q.tflite", "--range-cache", cache)
        x = noise(1, 3, 8, 6)
        want, got = (vendors.run(path, [x])[0] for path in (model, result))
        assert 0 < np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)

        report = calibrate(model, save_array(tmp_path, noise(4, 1, 3, 8, 6, seed=1)), "--range-cache", cache)
        assert "made again" in report["quantization"]["data"][-1] and np.load(cache)["version"] == 3
