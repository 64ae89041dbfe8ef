"""What the runner promises wherever it runs: no usage reports, any path, any signature, and an old Python."""

import ast
import os
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest
from opfit.runner.loading import load_model
from support.cli import ROOT, convert, opfit, opfit_json
from support.small_models import convnet, noise

from support import tflite_models

LATIN1 = os.fsdecode(b"mod\xe8le")
HERE = f"env OPFIT_PYTHON={shlex.quote(sys.executable)}"  # a --via that stays on this machine
REPORTING_ON = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}


@pytest.mark.parametrize("flags", [[], ["--via", HERE]], ids=["here", "via"])
def test_usage_reporting_is_off_before_onnx_runtime_loads(tmp_path, flags):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise ValueError('seen ' + os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = REPORTING_ON | {"PYTHONPATH": str(tmp_path)}
    done = opfit("run", convnet(tmp_path / "m.onnx"), "--on", "onnxruntime", *flags, env=environment, status=1)
    assert "seen 1" in done.stderr


@pytest.mark.parametrize(("flags", "starts"), [([], 1), (["--no-verify"], 0)])
def test_convert_starts_python_no_more_than_it_needs(tmp_path, flags, starts):
    log = tmp_path / "starts"
    log.touch()
    (tmp_path / "sitecustomize.py").write_text(f"with open({str(log)!r}, 'a') as log: log.write('.')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    opfit("convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "m.tflite", *flags, env=environment)
    assert len(log.read_text()) == starts


def test_a_crash_on_import_is_blamed_on_that_runtime_alone(tmp_path):
    (tmp_path / "ai_edge_litert.py").write_text("import os\nos.abort()")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    source = convnet(tmp_path / "m.onnx")
    check = opfit_json("convert", source, "-o", tmp_path / "m.tflite", env=environment, status=1)["verification"]
    assert "ONNX Runtime" in check["reference"]["runtime"]
    assert "litert cannot load m.tflite: it crashed" in check["failure"]


@pytest.mark.parametrize("package", ["opfit", "bench"])
def test_usage_reporting_is_off_in_the_children_of(package):
    code = f"import sys; sys.path[:0] = ['python']; import os, {package}; os.system('printenv ORT_DISABLE_TELEMETRY')"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=REPORTING_ON) == b"1\n"


@pytest.mark.parametrize("name", [f"{LATIN1}/m", LATIN1], ids=["folder", "file"])
@pytest.mark.parametrize("suffix", [".tflite", ".xml"])
def test_paths_that_are_not_utf8(tmp_path, name, suffix):
    (tmp_path / LATIN1).mkdir()
    plain = tmp_path / "plain.onnx"
    onnx.save(onnx.load(convnet(plain)), plain, save_as_external_data=True, location="weights", size_threshold=0)
    source = plain.rename(tmp_path / f"{name}.onnx")
    (tmp_path / "weights").rename(source.parent / "weights")
    check = opfit_json("convert", source, "-o", source.with_suffix(suffix))["verification"]
    assert check["match"] and not check["warnings"]
    assert "built-in" not in check["reference"]["runtime"] + check["tested"]["runtime"]


def test_a_signature_is_called_with_its_ports_in_the_order_asked_for(tmp_path):
    first, second = tflite_models.Graph(), tflite_models.Graph()
    first.output(first.op("NEG", [first.input(np.float32, [2])], np.float32, [2]))
    a, b = (second.input(np.float32, [-1]) for _ in range(2))
    second.output(second.op("SUB", [a, b], np.float32, [-1]), second.op("ABS", [a], np.float32, [-1]))
    model = load_model("litert", tflite_models.save(tmp_path / "m.tflite", first, second, signatures=["one", "two"]))
    model.choose_signature("two", ["in1", "in0"], ["out1", "out0"])
    x, y = noise(2, 5)
    np.testing.assert_array_equal(model.run([y, x]), [abs(x), x - y])


def test_other_runtimes_refuse_a_signature(tmp_path):
    model = load_model("tflite-micro", convert(convnet(tmp_path / "m.onnx"), tmp_path / "m.tflite"))
    with pytest.raises(ValueError, match="only a file's first graph"):
        model.choose_signature("two", [], [])


@pytest.mark.parametrize("path", sorted(ROOT.glob("python/opfit/runner/[a-z]*.py")), ids=lambda path: path.name)
def test_the_runner_keeps_to_the_grammar_of_python_3_7(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 7))
    assert "from __future__ import annotations" in ast.unparse(tree)  # or `X | None` would be evaluated
