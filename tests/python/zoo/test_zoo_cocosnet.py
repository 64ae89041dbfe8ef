"""The zoo's own files for a model with three inputs, on a small stand-in for the network."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import pytest
from PIL import Image
from support.cli import CORPUS, needs_corpus, needs_full_sweep, opfit_json

JOB = CORPUS / "jobs/cocosnet"
MODEL = Path("public/cocosnet")
SIDE, PAIRS = 64, 3


def copy_zoo(root):
    folder = root / "models" / MODEL
    folder.mkdir(parents=True)
    for name, size in (("model.yml", "256,"), ("accuracy-check.yml", "size: 256")):
        text = (CORPUS / "data/omz" / MODEL / name).read_text()
        (folder / name).write_text(text.replace(size, size.replace("256", str(SIDE))).replace("256]", f"{SIDE}]"))
    (root / "data").mkdir()
    shutil.copyfile(CORPUS / "data/omz/dataset_definitions.yml", root / "data/dataset_definitions.yml")


def make_ade20k(root):
    """Returns each sample's inputs for the source network, and its true picture."""
    random, samples, lines = np.random.default_rng(0), [], []

    def save(split, name):
        labels = random.integers(0, 151, (4, 4), np.uint8).repeat(SIDE // 4, 0).repeat(SIDE // 4, 1)
        paths = [root / "ADEChallengeData2016" / kind / split / name for kind in ("annotations", "images")]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(labels).save(paths[0].with_suffix(".png"))
        Image.fromarray(np.dstack([labels, 255 - labels, labels // 2])).save(paths[1], subsampling=0)
        return np.eye(151, dtype=np.float32)[labels].transpose(2, 0, 1)[None], np.float32(Image.open(paths[1]))

    for number in range(PAIRS):
        lines.append(f"ADE_val_{number:08}.jpg,ADE_train_{number:08}.jpg")
        (mask, truth), (ref_mask, exemplar) = map(save, ("validation", "training"), lines[-1].split(","))
        image = exemplar.transpose(2, 0, 1)[None] / 127.5 - 1
        samples.append(({"input_seg_map": mask, "ref_image": image, "ref_seg_map": ref_mask}, truth))
    (root / "cocosnet_ade20k_ref_test.txt").write_text("\n".join(lines))
    return samples


def luma_psnr(output, truth):
    picture = (output[0].transpose(1, 2, 0) * 127.5 + 127.5).clip(0, 255).astype(np.uint8)
    error = (picture - truth) @ [65.738, 129.057, 25.064] / 256 / 255
    return -10 * np.log10(np.mean(error**2))


def psnr_of(precision):
    flags = ["-c", "zoo/models" / MODEL / "accuracy-check.yml", "-d", "zoo/data/dataset_definitions.yml", "-s", "data"]
    metrics = opfit_json("eval", *flags, "-m", MODEL / precision)["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "psnr")


@needs_corpus
@needs_full_sweep
def test_convert_eval_and_quantize(zoo):
    copy_zoo(Path("zoo"))
    samples = make_ade20k(Path("data"))
    MODEL.mkdir(parents=True)
    shutil.copyfile(JOB / "cocosnet.onnx", MODEL / "cocosnet.onnx")
    quantize = ("quantize", "--name", "cocosnet", "--dataset_dir")
    assert "opfit zoo convert --name cocosnet" in zoo(*quantize, "data", status=1).err

    printed = zoo("convert", "--name", "cocosnet", "--precisions", "FP32").out
    assert "export is skipped" in printed and "), verified" in printed
    inputs = {name: np.load(JOB / f"{name}.npy") for name in samples[0][0]}
    inputs["ref_image"] = (inputs["ref_image"][:, ::-1] + 1) * 127.5
    compiled = openvino.Core().compile_model(MODEL / "FP32/cocosnet.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_allclose(compiled(inputs)[0], np.load(JOB / "expected_output.npy"), atol=1e-3)

    source = onnxruntime.InferenceSession(JOB / "cocosnet.onnx")
    expected = np.mean([luma_psnr(source.run(None, inputs)[0], truth) for inputs, truth in samples])
    assert psnr_of("FP32") == pytest.approx(expected, abs=0.01)

    assert "cocosnet_ade20k_ref_test.txt" in zoo(*quantize, "data/ADEChallengeData2016", status=1).err
    zoo(*quantize, "data")
    assert 'type="FakeQuantize"' in (MODEL / "FP32-INT8/cocosnet.xml").read_text()
    assert psnr_of("FP32-INT8") == pytest.approx(expected, abs=0.5)
