"""Paths as people have them: with spaces, accents, capitals and links."""

import os
import shlex
import sys

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit, opfit_json
from support.evaluating import color_job
from support.small_models import convnet, noise, op_types

ODD = "l'été à Köln $HOME (1)"
HERE = f"env OPFIT_PYTHON={shlex.quote(sys.executable)}"  # a --via that stays on this machine


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ODD).mkdir()
    return tmp_path / ODD


def with_external_data(path, location):
    onnx.save(onnx.load(convnet(path)), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


@pytest.mark.parametrize("suffix", ["ONNX", "TFLITE", "XML"])
def test_every_path_of_a_conversion(folder, suffix):
    source = with_external_data(folder / f"{ODD}.Onnx", f"{ODD}.poids")
    (folder / "données").mkdir()
    with (folder / "données" / f"{ODD}.NPY").open("wb") as file:
        np.save(file, noise(1, 3, 8, 6))
    profile = folder / f"{ODD}.YAML"
    profile.write_text(f"format: {suffix.lower().replace('xml', 'openvino')}\n")
    target, page = folder / f"résultat 2.{suffix}", folder / f"{ODD}.HTML"
    flags = ["--target", profile, "--data", folder / "données", "--report", page, "--via", HERE]
    result = opfit_json("convert", source, "-o", target, *flags, env=os.environ | {"TMPDIR": str(folder)})
    check = result["verification"]
    assert check["match"] and not check["warnings"] and "built-in" not in check["reference"]["runtime"]
    assert result["files"][0] == str(target) and page.exists()


def test_external_data_goes_along_through_via(folder):
    (folder / "à part").mkdir()
    source = with_external_data(folder / "m.onnx", "à part/poids")
    assert opfit_json("compare", source, "--via", HERE, "--against", "builtin")["match"]


def test_an_ir_pair_in_capitals(tmp_path):
    source = convnet(tmp_path / "m.onnx")
    ir = convert(source, tmp_path / "ir.xml").rename(tmp_path / "MODEL.XML")
    (tmp_path / "ir.bin").rename(tmp_path / "MODEL.BIN")
    assert opfit_json("compare", source, ir, "--against", "builtin")["match"]


@pytest.mark.parametrize("name", ["model.onnx", "model.xml"])
def test_a_hugging_face_cache_is_verified_on_the_vendors_runtime(tmp_path, name):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/part"
    snapshot.mkdir(parents=True)
    blobs.mkdir()
    convert(with_external_data(snapshot / "model.onnx", "model.onnx_data"), snapshot / "model.xml")
    for number, path in enumerate(sorted(snapshot.iterdir())):
        path.rename(blobs / f"{number:040}")
        path.symlink_to(f"../../../blobs/{number:040}")
    check = opfit_json("convert", snapshot / name, "-o", tmp_path / "out.tflite", "--on", "builtin")["verification"]
    assert check["match"] and "built-in" not in check["reference"]["runtime"]


def test_external_data_behind_a_linked_folder_is_refused(tmp_path):
    (tmp_path / "model/inner").mkdir(parents=True)
    source = with_external_data(tmp_path / "model/m.onnx", "inner/weights")
    (tmp_path / "model/inner").rename(tmp_path / "elsewhere")
    (tmp_path / "model/inner").symlink_to("../elsewhere")
    assert "outside the model's folder" in opfit("inspect", source, status=2).stderr


def test_an_irs_weights_behind_a_link_are_refused(tmp_path):
    (tmp_path / "model").mkdir()
    source = convert(convnet(tmp_path / "m.onnx"), tmp_path / "model/m.xml")
    source.with_suffix(".bin").symlink_to(source.with_suffix(".bin").rename(tmp_path / "private"))
    assert "outside the model's folder" in opfit("convert", source, "-o", tmp_path / "y.onnx", status=2).stderr


def test_run_replaces_no_sample_of_a_folder(tmp_path):
    (tmp_path / "data").mkdir()
    np.save(sample := tmp_path / "data/a.npy", noise(1, 3, 8, 6))
    done = opfit("run", convnet(tmp_path / "m.onnx"), "--data", sample.parent, "-o", sample, status=2)
    assert "would replace the data" in done.stderr and np.load(sample).shape == (1, 3, 8, 6)


def test_run_replaces_no_sample_behind_a_link(tmp_path):
    (tmp_path / "data").mkdir()
    np.save(sample := tmp_path / "a.npy", noise(1, 3, 8, 6))
    (tmp_path / "data/a.npy").symlink_to(sample)
    done = opfit("run", convnet(tmp_path / "m.onnx"), "--data", tmp_path / "data", "-o", sample, status=2)
    assert "would replace the data" in done.stderr and np.load(sample).shape == (1, 3, 8, 6)


def test_a_space_in_a_models_name_is_no_failure_to_reduce(tmp_path):
    command = ["--", "sh", "-c", "test -f {}"]
    done = opfit("reduce", convnet(tmp_path / "my model.onnx"), "-o", tmp_path / "small.onnx", *command, status=1)
    assert "does not fail" in done.stderr


def test_commands_that_are_given_a_path(folder):
    source = convnet(folder / f"{ODD}.onnx")
    environment = os.environ | {"TMPDIR": str(folder)}
    small = folder / "petit modèle.onnx"
    opfit("reduce", source, "-o", small, "--match", "Relu", "--", "grep", "-ao", "Relu", "{}", env=environment)
    assert op_types(small) == ["Relu"]

    np.save(folder / "x.npy", noise(2, 3, 8, 6))
    flags = ["--calibrate", folder / "x.npy", "--range-cache", folder / f"{ODD}.npz", "--no-verify"]
    flags += ["--max-drop", "0", "--score", "test -s {} && echo 7"]
    assert opfit_json("convert", source, "-o", small, *flags, env=environment)["quantization"]["score"] == 7


def test_eval(folder):
    *flags, model = color_job(folder)
    os.rename(model, folder / "NET.ONNX")
    table = folder / "résultats.csv"
    table.write_text("a last line with no end")
    result = opfit_json("eval", *flags, folder, "--on", "builtin", "--csv_result", table)
    assert result["metrics"][0]["value"] == pytest.approx(2 / 3)
    assert table.read_text().splitlines()[1].startswith("net,")
