"""A change of precision that ruins a model fails, unless the user's own measure overrides."""

import shlex
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support import vendors
from support.cli import CORPUS, needs_corpus, opfit, opfit_json
from support.small_models import node, noise, port, save


@pytest.fixture(scope="module")
def ruined(folder):
    """One mark for "no value" in the data leaves all other values a level or two."""
    nodes = [node("MatMul", "x w", "y")]
    model = save(folder / "m.onnx", nodes, [port("x", [1, 32])], [port("y", [1, 8])], w=noise(32, 8))
    data = noise(40, 1, 32, seed=1)
    data[7, 0, :] = 999
    np.save(folder / "data.npy", data)
    return ["convert", model, "--calibrate", folder / "data.npy"]


@pytest.mark.parametrize("flags", [["q.tflite"], ["q.onnx"], ["q.tflite", "--io-type", "int8"]])
def test_it_fails_and_prints_a_command_that_works(ruined, tmp_path, flags):
    target = tmp_path / flags[0]
    result = opfit_json(*ruined, "-o", target, *flags[1:], status=1)
    assert not target.exists() and not result["verification"]["match"] and not result["loss"]["match"]

    assert "), verified" in opfit(*shlex.split(result["command"])[1:]).stdout
    x = noise(1, 32, seed=2)
    vendors.assert_close(vendors.run(target, [x]), [x @ noise(32, 8)], tolerance=0.1)


def test_the_command_is_verified_on_the_same_data(ruined, tmp_path):
    checks = ["--data", str(ruined[-1]), "--samples", "5"]
    command = shlex.split(opfit_json(*ruined, "-o", tmp_path / "q.tflite", *checks, status=1)["command"])
    assert command[-4:] == checks and "), verified" in opfit(*command[1:]).stdout


def test_force_writes_it_and_still_fails(ruined, tmp_path):
    done = opfit(*ruined, "-o", tmp_path / "q.tflite", "--force", status=1)
    assert (tmp_path / "q.tflite").exists() and "FAILED" in done.stdout and "TOO MUCH" in done.stdout


@pytest.mark.parametrize(
    "flags", [["--tolerance", 2], ["--max-drop", 0, "--score", f"{sys.executable} -c 'print(1)' {{}}"]]
)
def test_the_users_own_measure_decides(ruined, tmp_path, flags):
    assert "), verified" in opfit(*ruined, "-o", tmp_path / "q.tflite", *flags).stdout


@needs_corpus
def test_dynamic_rounding_that_keeps_every_letter_passes(tmp_path):
    words = tmp_path / "words"
    words.mkdir()
    for word in ["hello", "world", "garden", "12345", "Station", "bridge", "silver", "rocket"]:
        picture = Image.new("RGB", (128, 32), "white")
        ImageDraw.Draw(picture).text((4, 1), word, font=ImageFont.load_default(24), fill="black")
        picture.save(words / f"{word}.png")
    flags = ["--quantize", "dynamic", "--data", words, "--prepare", "mean=127.5,scale=127.5"]
    done = opfit("convert", CORPUS / "models/onnx/ppocr_v2_rec_en.onnx", "-o", tmp_path / "q.tflite", *flags)
    assert "), verified" in done.stdout and " 0 of " in done.stdout
