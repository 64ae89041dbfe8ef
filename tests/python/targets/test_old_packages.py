"""The runner on what boards of 2022 have: Python 3.7, OpenVINO 2022 and an early tflite-runtime."""

import os
import shutil
import subprocess

import pytest
from support.cli import convert, needs_corpus, needs_full_sweep, opfit, opfit_json
from support.small_models import convnet, quantized_convnet

from support import wav2vec2

pytestmark = [needs_full_sweep, pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is missing")]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("old") / "python"
    subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "python=3.7", "pip"], check=True)
    return prefix / "bin/python"


@pytest.fixture(scope="module", params=[("2022.1.0", "2.7.0"), ("2022.3.2", "2.9.1")], ids="-".join)
def board(request, python, tmp_path_factory):
    """The flags that run a model on these versions of OpenVINO and tflite-runtime, and the versions."""
    openvino, tflite = request.param
    packages = tmp_path_factory.mktemp("packages")
    wanted = [f"openvino=={openvino}", f"tflite-runtime=={tflite}"]
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", "--target", packages, *wanted], check=True)
    # With AVX-512, OpenVINO 2022.3 gets wav2vec2's positional convolution wrong, in the ONNX file too.
    via = f"env OPFIT_PYTHON={python} PYTHONPATH={packages} ONEDNN_MAX_CPU_ISA=AVX2"
    return ["--via", via], openvino, tflite


@needs_corpus
def test_the_last_step_of_the_arm_how_to(board, tmp_path):
    via, version, _ = board
    result = convert(wav2vec2.MODEL, tmp_path / "kws_arm.xml", "--target", "openvino-arm-2022")
    report = opfit_json(
        "compare", wav2vec2.MODEL, result, "--on", "openvino", *via, "--data", wav2vec2.JOB / "input.txt"
    )
    assert report["match"] and f"OpenVINO {version}" in report["tested"]["runtime"]


def test_a_wrong_layer_is_found_on_old_openvino(board, tmp_path):
    faulty = convert(convnet(tmp_path / "b.onnx", seed=1), tmp_path / "b.xml", "--target", "openvino-arm-2022")
    report = opfit_json("compare", convnet(tmp_path / "a.onnx"), faulty, *board[0], status=1)
    assert report["first_bad"]["reference_layers"][0]["node"] == "conv_layer"


@pytest.mark.parametrize("make", [convnet, quantized_convnet])
@pytest.mark.parametrize("mode", ["deployed", "reference"])
def test_old_tflite_runtime(board, tmp_path, make, mode):
    via, _, version = board
    source = make(tmp_path / "m.onnx")
    report = opfit_json("compare", source, convert(source, tmp_path / "m.tflite"), "--on", f"litert:{mode}", *via)
    assert report["match"] and f"LiteRT {version}" in report["tested"]["runtime"]


def test_a_crash_is_named_on_python_3_7(python, tmp_path):
    (tmp_path / "numpy.py").write_text("import os\nos.abort()")
    environment = os.environ | {"OPFIT_PYTHON": str(python), "PYTHONPATH": str(tmp_path)}
    done = opfit("run", convnet(tmp_path / "m.onnx"), "--on", "onnxruntime", env=environment, status=1)
    assert "crashed (SIGABRT)" in done.stderr
