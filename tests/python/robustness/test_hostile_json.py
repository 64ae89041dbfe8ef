"""JSON in a model's metadata, or beside the model, neither hangs nor crashes opfit."""

import time

import onnx
from PIL import Image
from support.cli import convert
from support.feeding import feeding_error, pixels
from support.small_models import convnet


def test_a_long_list_of_objects_is_read_quickly(tmp_path):
    model = onnx.load(convnet(tmp_path / "m.onnx"))
    onnx.helper.set_model_props(model, {"classes": "[" + ",".join(["{}"] * 300_000) + "]"})
    onnx.save(model, tmp_path / "m.onnx")
    start = time.monotonic()
    convert(tmp_path / "m.onnx", tmp_path / "m.tflite", "--no-verify")
    assert time.monotonic() - start < 20


def test_a_deeply_nested_config_is_an_error(tmp_path):
    Image.fromarray(pixels(8, 6, 3)).save(tmp_path / "a.png")
    nest = "[" * 300_000 + "]" * 300_000
    (tmp_path / "preprocessor_config.json").write_text(f'{{"do_rescale": true, "size": {nest}}}')
    assert "preprocessor_config.json: it is nested too deeply" in feeding_error(
        tmp_path, [1, 3, 8, 6], tmp_path / "a.png"
    )
