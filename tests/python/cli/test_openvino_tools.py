import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus, opfit, opfit_json
from support.small_models import convnet, node, noise, port, save

from support import vendors


@pytest.mark.parametrize(
    "flags, written",
    [([], "m.xml"), (["--output_model", "a/b/"], "a/b/m.xml"), (["--output_model", "v1.2"], "v1.2.xml")],
)
def test_ovc_output_paths(tmp_path, flags, written):
    opfit("ovc", convnet(tmp_path / "m.onnx"), *flags, "--no-verify", cwd=tmp_path)
    assert (tmp_path / written).with_suffix(".bin").exists()


def test_ovc_compresses_unless_told_not_to(tmp_path):
    command = ["ovc", convnet(tmp_path / "m.onnx", ["n", 3, "h", "w"]), "--input", "[2,3,?,5]", "--no-verify"]
    result = opfit_json(*command, cwd=tmp_path)["result"]
    assert "float16" in result["weight_bytes"] and result["inputs"][0]["shape"] == [2, 3, -1, 5]
    for flags in (["--compress_to_fp16=False"], ["--compress", "False"]):
        assert "float16" not in opfit_json(*command, *flags, cwd=tmp_path)["result"]["weight_bytes"]


def test_mo_layout_preprocessing_and_batch(tmp_path):
    source = convnet(tmp_path / "m.onnx", ["n", 3, 8, 6])
    flags = "--layout x(nchw->nhwc) --mean_values (1,2,3) --scale 4 --reverse_input -b 2 --data_type FP32 --silent"
    opfit("mo", "--input_model", source, "--output_dir", tmp_path / "ir", "--model_name", "net", *flags.split())
    raw = noise(2, 8, 6, 3)
    prepared = ((raw[..., ::-1] - [1, 2, 3]) / 4).astype(np.float32).transpose(0, 3, 1, 2)
    vendors.assert_close(vendors.run(tmp_path / "ir/net.xml", [raw]), vendors.run(source, [prepared]))


def test_mo_input_orders_and_freezes(tmp_path):
    nodes = [node("Sub", "a b", "d"), node("Mul", "d c", "y")]
    source = save(tmp_path / "m.onnx", nodes, [port(name, ["n"]) for name in "abc"], [port("y", ["n"])])
    opfit("mo", "-m", source, "--input", "b[2],a[2]{f32},c[2]->[2 3]", cwd=tmp_path)
    a, b = noise(2, 2)
    vendors.assert_close(vendors.run(tmp_path / "m.xml", [b, a]), [(a - b) * np.float32([2, 3])])


@pytest.mark.parametrize(
    "flags, named",
    [
        ("--transformations_config x.json", "--transformations_config"),
        ("--input_meta x", "--input_meta_graph"),
        ("--scale 2 --scale_values [2]", "--scale_values"),
        ("--input_shape [1,3,8..16,6]", "bounds"),
        ("--input x{u8}", "uint8"),
        ("--framework caffe", "--framework"),
    ],
)
def test_mo_refuses_by_name(tmp_path, flags, named):
    assert named in opfit("mo", "-m", convnet(tmp_path / "m.onnx"), *flags.split(), cwd=tmp_path, status=2).stderr


@needs_corpus
@pytest.mark.parametrize("data_type, limit", [("FP32", 1e-3), ("FP16", 2e-2)])
def test_cocosnet_takes_bgr_bytes(tmp_path, data_type, limit):
    job = CORPUS / "jobs/cocosnet"
    flags = ["--mean_values=ref_image[127.5,127.5,127.5]", "--scale_values=ref_image[127.5,127.5,127.5]"]
    flags += ["--reverse_input_channels", "--data_type", data_type, "--no-verify"]
    result = opfit_json("mo", "--input_model", job / "cocosnet.onnx", *flags, cwd=tmp_path)["result"]
    assert ("float16" in result["weight_bytes"]) == (data_type == "FP16")
    inputs = {each["name"]: np.load(job / f"{each['name']}.npy") for each in result["inputs"]}
    inputs["ref_image"] = inputs["ref_image"][:, ::-1] * 127.5 + 127.5
    (output,) = vendors.run(tmp_path / "cocosnet.xml", inputs.values())
    assert np.abs(output - np.load(job / "expected_output.npy")).max() <= limit


@pytest.mark.parametrize("suffix", ["onnx", "tflite", "xml"])
def test_float16_weights_are_widened_on_request(tmp_path, suffix):
    half = convert(convnet(tmp_path / "m.onnx"), tmp_path / "half.xml", "--quantize", "fp16")
    for flags in ([], ["--quantize", "none"]):
        result = opfit_json("convert", half, "-o", tmp_path / f"result.{suffix}", "--no-verify", *flags)["result"]
        assert ("float16" in result["weight_bytes"]) == (not flags)
