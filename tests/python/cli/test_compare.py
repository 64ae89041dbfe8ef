import os
import sys

import numpy as np
import onnx
import pytest
from support.cli import ENGINE, convert, opfit, opfit_json
from support.small_models import convnet, identity, node, port, save


def test_tells_equal_from_different(tmp_path):
    a, b = convnet(tmp_path / "a.onnx"), convnet(tmp_path / "b.onnx", seed=1)
    same = opfit_json("compare", a, convert(a, tmp_path / "a.tflite", "--channels-last"))
    assert same["match"] and same["first_bad"] is None
    other = opfit_json("compare", a, b, "--on", "builtin", status=1)
    assert not other["match"] and other["outputs"][0]["name"] == "y" and other["outputs"][0]["error"] > 0.1
    opfit("compare", a, b, *ENGINE, "--tolerance", "10")


def test_refuses_what_cannot_be_compared(tmp_path):
    a = convnet(tmp_path / "a.onnx")
    assert "[1,3,8,6]" in opfit("compare", a, identity(tmp_path / "b.onnx", [5]), status=1).stderr
    assert "does not read ONNX" in opfit("compare", a, "--on", "litert", status=2).stderr
    assert "onnxruntime" in opfit("compare", a, "--on", "ort", status=2).stderr


def test_state_that_drifts_shows_on_a_later_call(tmp_path):
    def accumulator(name, decay):
        nodes = [node("Add", "x h", "y"), node("Mul", "y decay", "next")]
        inputs, outputs = [port("x", [4]), port("h", [4])], [port("y", [4]), port("next", [4])]
        return save(tmp_path / name, nodes, inputs, outputs, decay=np.float32(decay))

    stateless = identity(tmp_path / "a.onnx", [4])
    opfit("compare", stateless, accumulator("b.onnx", 0), *ENGINE)
    opfit("compare", stateless, accumulator("c.onnx", 0.5), *ENGINE, status=1)


def test_via_sends_the_files_over_the_stream(tmp_path):
    model = tmp_path / "it's.onnx"
    onnx.save(onnx.load(convnet(model)), model, save_as_external_data=True, location="w.data", size_threshold=0)
    environment = os.environ | {"OPFIT_PYTHON": sys.executable}
    result = opfit_json("compare", model.name, "--via", "echo welcome; cd / && env", cwd=tmp_path, env=environment)
    assert result["match"] and result["tested"]["runtime"].startswith("ONNX Runtime")
    assert "status 1" in opfit("compare", model, "--via", "false", status=2).stderr


@pytest.mark.parametrize(
    "code, finding",
    [
        (
            "import os; print('kernel panic', flush=True); os.abort()",
            "crashed (Aborted); it last printed: kernel panic",
        ),
        ("import time; time.sleep(60)", "gave no answer in 2 s"),
    ],
)
def test_a_runtime_that_crashes_or_hangs_is_a_finding(tmp_path, code, finding):
    (tmp_path / "onnxruntime.py").write_text(code)
    flags = ["--against", "builtin", "--timeout", "2"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = opfit_json("compare", convnet(tmp_path / "m.onnx"), *flags, env=environment, status=1)
    assert not result["match"] and finding in result["failure"]


def test_further_ports_are_state_only_of_the_tested_model(tmp_path):
    nodes, names = [node("Identity", "x", "y"), node("Neg", "h", "next")], ["x", "h", "y", "next"]
    ports = [port(name, [4]) for name in names]
    one, two = identity(tmp_path / "a.onnx", [4]), save(tmp_path / "b.onnx", nodes, ports[:2], ports[2:])
    assert "state" in opfit("compare", one, two, *ENGINE).stdout
    assert "has 2 inputs" in opfit("compare", two, one, *ENGINE, status=1).stderr


def test_tied_rows_beyond_the_first_are_compared(tmp_path):
    def ranking(name, kept):
        nodes = [node("Mul", "x zero", "tied"), node("TopK", "tied k", "scores all"), node("Mul", "all kept", "places")]
        outputs = [port("scores", [1000]), port("places", [1000], np.int64)]
        constants = {"zero": np.float32(0), "k": np.array([1000]), "kept": (np.arange(1000) < kept).astype(np.int64)}
        return save(tmp_path / name, nodes, [port("x", [1000])], outputs, **constants)

    files = ranking("a.onnx", 1000), ranking("b.onnx", 300)
    assert not opfit_json("compare", *files, *ENGINE, status=1)["match"]


def test_run_refuses_what_it_would_misread(tmp_path):
    model = identity(tmp_path / "m.onnx", ["a", "b"])
    assert "[1,224" in opfit("run", model, "--shape", "x=[1,224", status=2).stderr
    assert "--via" in opfit("run", model, "--via", "false", status=2).stderr
