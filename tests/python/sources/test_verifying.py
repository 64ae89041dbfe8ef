"""What stands as the reference for a framework's file, and what the verdict then says."""

import json
import os
import sys

import numpy as np
import pytest
from support.cli import CORPUS, needs_corpus, needs_full_sweep, opfit, opfit_json
from support.frameworks import framework_python
from support.tensorflow_files import constant, field, node, placeholder, save_graph, save_model

from support import vendors

SOURCES = CORPUS / "sources"
FLOAT = field(6, 1)
MISREADING = """
import sys
sys.modules["openvino_telemetry"] = None
import openvino
infer = openvino.InferRequest.infer
openvino.InferRequest.infer = lambda request, inputs: infer(request, [2 * x for x in inputs])
"""


def graph(folder):
    nodes = [placeholder("x", [2, 3]), placeholder("gain", []), constant("one", 1)]
    nodes[2] += field(5, field(1, "dtype") + field(2, FLOAT))
    nodes += [node("scaled", "Mul", "x", "gain", T=FLOAT), node("bent", "Tanh", "scaled", T=FLOAT)]
    return save_graph(folder, [*nodes, node("y", "AddV2", "bent", "one", T=FLOAT)])


def environment(folder, startup=""):
    """The tests' own Python has OpenVINO and no framework. It runs `startup` first."""
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text(startup)
    return os.environ | {"OPFIT_PYTHON": sys.executable, "PYTHONPATH": str(folder / "site")}


def without_openvino(folder):
    return environment(folder, "import sys; sys.modules['openvino'] = None")


@pytest.mark.parametrize("flags", [[], ["--stop-at", "bent", "--freeze", "gain=3"]])
def test_openvino_stands_in_for_tensorflow(tmp_path, flags):
    result = tmp_path / "m.onnx"
    report = opfit("convert", graph(tmp_path), "-o", result, *flags, env=environment(tmp_path)).stdout
    assert "(ONNX), verified\n" in report and " on OpenVINO " in report and "cannot import tensorflow" in report


@pytest.mark.parametrize("flags", [[], ["--start-at", "bent"], ["--shape", "x=4,5"], ["--freeze", "gain=3"]])
def test_opfits_own_import_does_not_count_as_verified(tmp_path, flags):
    command, env = ["convert", graph(tmp_path), "-o", tmp_path / "m.onnx", *flags], without_openvino(tmp_path)
    verification = opfit_json(*command, env=env)["verification"]
    assert verification["match"] and not verification["import_checked"]
    assert verification["reference"]["runtime"] == "the built-in engine"
    headline = opfit(*command, env=env).stdout.splitlines()[0]
    assert headline.endswith("but the import was not checked") and "verified" not in headline


def test_a_reader_that_disagrees_is_reported_and_does_not_condemn_the_result(tmp_path):
    found = opfit_json("convert", graph(tmp_path), "-o", tmp_path / "m.onnx", env=environment(tmp_path, MISREADING))
    verification = found["verification"]
    assert found["files"] and not verification["conclusive"] and not verification["import_checked"]
    assert "one of the two reads it wrongly" in verification["warnings"][0]


def test_run_and_compare_take_a_graph(tmp_path):
    source, result, env = graph(tmp_path), tmp_path / "m.onnx", without_openvino(tmp_path)
    x = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
    np.savez(tmp_path / "in.npz", x=x, gain=np.float32(2))
    for runtime in ("builtin", "openvino"):
        opfit("run", source, "--on", runtime, "--data", tmp_path / "in.npz", "-o", tmp_path / "y.npy")
        vendors.assert_close([np.load(tmp_path / "y.npy")], [np.tanh(2 * x) + 1])
    opfit("convert", source, "-o", result, "--no-verify")
    for pair in ((source, result), (result, source)):
        assert opfit("compare", *pair, env=env).stdout.startswith("the outputs match, but the import was not checked")
    opfit("convert", source, "-o", result, "--no-verify", "--stop-at", "bent")
    assert "No layer is named" in opfit("compare", source, result, status=1, env=env).stdout
    assert "pip install tensorflow" in opfit("run", source, "--on", "tensorflow", status=1, env=env).stderr


def test_a_signature_is_chosen(tmp_path):
    nodes = [placeholder("x", [2]), node("read", "ReadVariableOp", "w")]
    nodes += [node("sum", "AddV2", "x", "read"), node("product", "Mul", "x", "read")]
    signatures = {"serving_default": ({"a": "x:0"}, {"b": "sum:0"}), "scale": ({"c": "x:0"}, {"d": "product:0"})}
    source, result = save_model(tmp_path, nodes, signatures, {"w": [2, 3]}), tmp_path / "m.tflite"
    flags = [f"--saved_model_dir={source}", f"--output_file={result}", "--saved_model_signature_key=scale"]
    assert opfit_json("tflite_convert", *flags, env=without_openvino(tmp_path))["verification"]["match"]
    vendors.assert_close(vendors.run(result, [np.float32([5, 7])]), [np.float32([10, 21])])
    assert '"scale"' in opfit("convert", source, "-o", result, "--signature", "other", status=2).stderr


def on_framework(framework):
    """The result runs on the built-in engine, since that Python need have no other runtime."""
    return os.environ | {"OPFIT_PYTHON": str(framework_python(framework))}


@needs_corpus
@needs_full_sweep
@pytest.mark.parametrize(
    ("case", "framework", "runtime"),
    [
        ("pb_kws_crnn", "tensorflow", "TensorFlow"),
        ("made_pb_training_flag", "tensorflow", "TensorFlow"),
        ("sm1_half_plus_two", "tensorflow", "TensorFlow"),
        ("sm2_dtln", "tensorflow", "TensorFlow"),
        ("made_h5_recurrent", "tensorflow", "Keras 2"),
        ("made_keras3_transformer", "tensorflow", "Keras 3"),
        ("made_pt2_dynamic", "torch", "PyTorch"),
    ],
)
def test_the_framework_is_the_reference(tmp_path, case, framework, runtime):
    rules = json.loads((SOURCES / case / "case.json").read_text())
    command = ["convert", SOURCES / case / rules["source"], "-o", tmp_path / "m.onnx", *rules["flags"]]
    found = opfit_json(*command, "--on", "builtin", env=on_framework(framework))["verification"]
    assert found["reference"]["runtime"].startswith(runtime), found["notes"]
    assert found["match"] and found["import_checked"]


@needs_full_sweep
def test_tensorflow_is_given_no_op_that_writes_a_file(tmp_path):
    def text(name, value):
        return node(name, "Const", dtype=field(6, 7), value=field(8, field(1, 7) + field(8, value)))

    nodes = [
        text("path", str(tmp_path / "written")),
        text("content", "x"),
        node("write", "WriteFile", "path", "content"),
    ]
    source = save_graph(tmp_path, [*nodes, placeholder("x", [2]), node("y", "Tanh", "x", "^write", T=FLOAT)])
    done = opfit("run", source, "--on", "tensorflow", status=1, env=on_framework("tensorflow"))
    assert "WriteFile" in done.stderr and not (tmp_path / "written").exists()


@needs_corpus
@pytest.mark.parametrize("name", ["lambda.h5", "lambda.keras", "custom_layer_named_dense.keras"])
def test_keras_is_given_no_file_that_holds_code(tmp_path, name):
    env = environment(tmp_path)
    (tmp_path / "site/h5py.py").write_text(f"open({str(tmp_path / 'started')!r}, 'w')")
    done = opfit("run", SOURCES / "refusals" / name, "--on", "keras", status=None, env=env)
    assert done.returncode in (1, 2) and "pip install" not in done.stderr and "holds code, in a" not in done.stderr
    assert not (tmp_path / "started").exists()
