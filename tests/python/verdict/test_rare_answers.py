"""Detectors say "nothing" on most inputs. That must neither hide a ruined one nor fail a good one."""

import numpy as np
import pytest
from support.cli import CORPUS, needs_corpus, opfit, opfit_json
from support.small_models import node, noise, port, save

READS_ONE_FEATURE = 3 * np.eye(32, 1, -1, dtype=np.float32)


def wake_word(path):
    nodes = [node("MatMul", "x w", "a"), node("Add", "a b", "c"), node("Sigmoid", "c", "y")]
    return save(path, nodes, [port("x", [1, 32])], [port("y", [1, 1])], w=READS_ONE_FEATURE, b=np.float32([-8]))


def rows_above_a_threshold(path):
    nodes = [node("MatMul", "x w", "a"), node("Greater", "a t", "high"), node("Reshape", "high flat", "kept")]
    nodes.append(node("Compress", "x kept", "y", axis=0))
    constants = {"w": READS_ONE_FEATURE, "t": np.float32([8]), "flat": np.int64([-1])}
    return save(path, nodes, [port("x", [1, 32])], [port("y", ["n", 32])], **constants)


def logits_after_top_k(path):
    nodes = [node("MatMul", "x w", "a"), node("TopK", "a k", "best places"), node("MatMul", "best v", "y")]
    constants = {"w": noise(32, 32), "k": np.int64([8]), "v": noise(8, 64, seed=3)}
    return save(path, nodes, [port("x", [1, 32])], [port("y", [1, 64])], **constants)


@pytest.mark.parametrize("build", [wake_word, rows_above_a_threshold, logits_after_top_k])
@pytest.mark.parametrize("is_ruined", [False, True])
def test_only_the_ruined_one_fails(tmp_path, build, is_ruined):
    data = 0.3 * noise(40, 1, 32, seed=1)
    data[::4, 0, 1] += 5
    if is_ruined:
        data[7] = -9999  # leaves all other samples one level
    np.save(tmp_path / "data.npy", data)
    flags = ["-o", tmp_path / "q.onnx", "--calibrate", tmp_path / "data.npy", "--force"]
    result = opfit_json("convert", build(tmp_path / "m.onnx"), *flags, status=int(is_ruined))
    assert result["loss"]["match"] != is_ruined


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
@pytest.mark.parametrize(("calibration", "status"), [("background", 1), ("objects", 0)])
def test_ranges_from_background_alone_lose_the_detections(tmp_path, last, calibration, status):
    nodes = [node("MatMul", "x w", "a"), node("Add", "a b", "logits"), node(last, "logits", "y")]
    constants = {"w": READS_ONE_FEATURE, "b": np.float32([-6])}
    model = save(tmp_path / "m.onnx", nodes, [port("x", [1, 200, 32])], [port("y", [1, 200, 1])], **constants)
    data = 0.3 * noise(16, 1, 200, 32, seed=1)
    data[:, 0, :, 2] *= 10  # so that only the range of the logits is too narrow
    np.save(tmp_path / "background.npy", data)
    data[:, 0, 5, 1] = 2.5
    np.save(tmp_path / "objects.npy", data)
    flags = ["--calibrate", tmp_path / f"{calibration}.npy", "--data", tmp_path / "objects.npy", "--force"]
    done = opfit("convert", model, "-o", tmp_path / "q.tflite", *flags, "--samples", 16, status=status)
    assert ("sure detections changed" in done.stdout) == bool(status)


@pytest.mark.parametrize(("steps", "status"), [(1, 0), (20, 1)])
def test_a_dequantized_output_may_differ_by_a_step(tmp_path, steps, status):
    def model(name, offset):
        nodes = [node("Add", "x b", "a"), node("QuantizeLinear", "a s zero", "q")]
        nodes.append(node("DequantizeLinear", "q s zero", "y"))
        constants = {"b": np.float32(offset / 256), "s": np.float32(1 / 256), "zero": np.int8(-128)}
        return save(tmp_path / name, nodes, [port("x", [1, 64])], [port("y", [1, 64])], **constants)

    np.save(tmp_path / "x.npy", np.float32([np.zeros((1, 64)), np.eye(1, 64) / 2]))
    opfit("compare", model("a.onnx", 0.4), model("b.onnx", steps - 0.4), "--data", tmp_path / "x.npy", status=status)


@needs_corpus
@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_a_face_detector_passes_on_pictures_without_faces(tmp_path, suffix):
    data = ["--calibrate", CORPUS / "data/coco-sample/train2017", "--calibration-samples", 24]
    model = CORPUS / "models/onnx/yunet_n_dynamic.onnx"
    done = opfit("convert", model, "-o", tmp_path / f"q.{suffix}", *data, "--prepare", "bgr,size=256x256")
    assert "), verified" in done.stdout
