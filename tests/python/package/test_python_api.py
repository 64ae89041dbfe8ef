import importlib.util
import inspect
import itertools
import operator
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import opfit
import pytest
from opfit import keywords
from opfit.native import native
from support.small_models import convnet, node, noise, port, save, with_unknown_ops
from support.sparse_models import Network

from support import cli

SHAPE = (1, 3, 8, 6)
PAGES = ("check", "convert", "compare")

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("opfit._native"), reason="built without OPFIT_BINDING")


@pytest.fixture
def model(tmp_path):
    return convnet(tmp_path / "net.onnx")


@pytest.fixture
def difference(tmp_path):
    ports = [port("a", [2, 3]), port("b/0", [2, 3])]
    return save(tmp_path / "sub.onnx", [node("Sub", "a b/0", "y")], ports, [port("y", [2, 3])])


def reference(path, x):
    return onnxruntime.InferenceSession(path).run(None, {"x": x})[0]


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes(), onnx.load])
def test_a_model_is_a_path_or_bytes_or_a_proto(model, form):
    x = noise(*SHAPE)
    np.testing.assert_allclose(opfit.run(form(model), x)["y"], reference(model, x), atol=1e-4)


def test_convert_verifies_on_the_runtimes_of_this_python(model, tmp_path):
    result = opfit.convert(model, tmp_path / "net.tflite")
    assert result.files == [str(tmp_path / "net.tflite")]
    assert result.verification["match"] and "LiteRT" in result.verification["tested"]["runtime"]
    assert str(result).startswith("wrote ")
    assert opfit.inspect((tmp_path / "net.tflite").read_bytes()).format == "TFLite"


def test_keywords_are_the_flags(tmp_path):
    model = convnet(tmp_path / "net.onnx", shape=("n", 3, 8, 6))
    options = {"shape": {"x": SHAPE}, "mean": np.array([-1, 2, 3]), "scale": 2, "reverse_channels": True, "opset": None}
    opfit.convert(model, tmp_path / "new.onnx", verify=False, stop_at=["y", "relu"], **options)
    inspection = opfit.inspect(tmp_path / "new.onnx")
    assert inspection.inputs[0]["shape"] == list(SHAPE)
    assert [output["name"] for output in inspection.outputs] == ["y", "relu"]
    x = noise(*SHAPE)
    prepared = (x[:, ::-1] - np.float32([-1, 2, 3]).reshape(3, 1, 1)) / 2
    np.testing.assert_allclose(reference(tmp_path / "new.onnx", x), reference(model, prepared), atol=1e-4)


@pytest.mark.parametrize("command", ["convert", "check", "inspect", "run", "compare"])
def test_every_flag_is_a_keyword(command):
    fields = getattr(keywords, command.upper())
    flags = set(re.findall(r"^ +(?:-\w, *)?--([a-z-]+)(?![\w-])", cli.opfit(command, "--help").stdout, re.MULTILINE))
    own = {"data", "calibrate", "report"} & set(inspect.signature(getattr(opfit, command)).parameters)
    assert {flag.replace("-", "_") for flag in flags} - {"help", "json"} == set(fields) | own
    options = getattr(native(), f"{command.title()}Options")()
    for path in fields.values():
        assert isinstance(operator.attrgetter(path)(options), int | str | list | None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 2.5}, '--batch takes a whole number, not "2.5"'),
        ({"tolerance": "wide"}, '--tolerance takes a number, not "wide"'),
        ({"io_type": ["int8", "uint8"]}, "--io-type takes one value"),
        ({"force": "no"}, "--force takes True or False"),
    ],
)
def test_a_keyword_of_the_wrong_type_is_named(model, tmp_path, options, message):
    with pytest.raises(opfit.BadInput, match=message):
        opfit.convert(model, tmp_path / "new.onnx", **options)


def test_arrays_need_no_files_and_act_as_files_do(model, tmp_path, monkeypatch):
    samples = noise(4, *SHAPE)
    np.save(tmp_path / "x.npy", samples)
    expected = cli.convert(model, tmp_path / "file.onnx", "--calibrate", tmp_path / "x.npy").read_bytes()

    def in_one_buffer(buffer):
        for buffer[...] in samples:
            yield buffer

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    for data in (samples, {"x": samples}, list(samples), [{"x": x} for x in samples], in_one_buffer(noise(*SHAPE))):
        opfit.convert(model, tmp_path / "memory.onnx", calibrate=data, verify=False)
        assert (tmp_path / "memory.onnx").read_bytes() == expected
    assert opfit.convert(model, tmp_path / "net.tflite", calibrate=samples, data=samples[:3]).loss["samples"] == 3
    assert opfit.compare(model, on="onnxruntime", against="builtin", data=samples).inputs == ["x: <data> (4 samples)"]


def test_an_array_may_go_beside_a_file(difference, tmp_path):
    a, b = noise(2, 2, 3)
    np.savetxt(tmp_path / "b.txt", b)
    data = {"a": a, "b/0": tmp_path / "b.txt"}
    np.testing.assert_array_equal(opfit.run(difference, data)["y"], a - b)
    assert opfit.convert(difference, tmp_path / "new.onnx", data=data, on="builtin").verification["samples"] == 1


def test_a_point_cloud_in_memory_is_voxelized(tmp_path):
    net = Network([8, 4, 2], channels=5)
    model, _ = net.save(tmp_path, net.scatter(net.input))
    points, steps = noise(200, 5), "voxel=0.5,1,2,range=-2,-2,-2,2,2,2"
    np.save(tmp_path / "points.npy", points)
    (expected,) = opfit.run(model, tmp_path / "points.npy", prepare=steps).values()
    assert expected.any()
    np.testing.assert_array_equal(*opfit.run(model, points, prepare=steps).values(), expected)
    np.testing.assert_array_equal(*opfit.run(model, [points] * 3, prepare=steps).values(), [expected] * 3)


def test_a_page_is_written_where_it_is_asked_for(model, tmp_path):
    opfit.check(model, "tflite", report=tmp_path / "check.html")
    opfit.convert(model, tmp_path / "net.xml", verify=False, report=tmp_path / "convert.html")
    comparison = opfit.compare(model, on="onnxruntime", against="builtin", report=tmp_path / "compare.html")
    assert comparison.layers and all("net.onnx" in (tmp_path / f"{name}.html").read_text() for name in PAGES)


def test_results_are_those_of_the_command(model):
    assert opfit.inspect(model).to_dict() == cli.opfit_json("inspect", model)
    assert str(opfit.check(model, "tflite")) == cli.opfit("check", model, "--target", "tflite").stdout.rstrip()


def test_a_no_is_a_false_result(model, tmp_path):
    blocked = opfit.check(with_unknown_ops(tmp_path / "odd.onnx"), "tflite")
    assert not blocked and blocked.unsupported[0]["op"].endswith("Mystery")
    on_engine = {"on": "builtin", "against": "builtin"}
    assert opfit.compare(model, model.read_bytes(), **on_engine)
    assert not opfit.compare(model, convnet(tmp_path / "other.onnx", seed=1), **on_engine)


def test_several_inputs_go_by_name_or_by_order(difference):
    a, b = noise(2, 3), noise(2, 3, seed=1)
    for data in ({"b/0": b, "a": a}, (a, b), [(a, b)], iter([{"a": a, "b/0": b}])):
        np.testing.assert_array_equal(opfit.run(difference, data)["y"], a - b)
    np.testing.assert_array_equal(opfit.run(difference, [(a, b), (b, a)])["y"], [a - b, b - a])
    np.testing.assert_array_equal(opfit.run(difference, {"a": a, "b/0": 2})["y"], a - 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no samples"),
        ([(noise(2, 3),) * 3], "3 parts"),
        ([object()], "arrays of numbers"),
        ({"c": 1}, "inputs are"),
    ],
)
def test_bad_data_is_named(difference, data, message):
    with pytest.raises(opfit.BadInput, match=message):
        opfit.run(difference, data)


def test_errors_have_the_messages_of_the_command(tmp_path):
    odd, output = with_unknown_ops(tmp_path / "odd.onnx"), tmp_path / "odd.tflite"
    with pytest.raises(opfit.Refused) as refusal:
        opfit.convert(odd, output)
    assert f"error: {refusal.value}\n" == cli.opfit("convert", odd, "-o", output, status=1).stderr
    assert refusal.value.layers[0]["node"] == "t1_layer"
    with pytest.raises(opfit.BadInput, match="missing.onnx"):
        opfit.inspect(tmp_path / "missing.onnx")
    with pytest.raises(opfit.BadInput, match="--no-such-thing"):
        opfit.inspect(odd, no_such_thing=1)


def test_a_failed_verification_raises_and_writes_nothing(model, tmp_path):
    with pytest.raises(opfit.VerificationFailed, match="Nothing was written") as failure:
        opfit.convert(model, tmp_path / "net.xml", scale=3, on="builtin", against="onnxruntime", tolerance=1e-12)
    assert not failure.value.result.verification["match"]
    assert os.listdir(tmp_path) == ["net.onnx"]


def test_calibration_takes_an_endless_iterable_and_any_score(model, tmp_path):
    x, scored = noise(*SHAPE), []

    def score(path):
        scored.append(-np.abs(opfit.run(path, x)["y"] - reference(model, x)).mean())
        return scored[-1]

    endless = (noise(*SHAPE, seed=seed) for seed in itertools.count())
    options = {"calibration_samples": 5, "max_drop": 1, "score": score, "verify": False}
    result = opfit.convert(model, tmp_path / "int8.onnx", calibrate=endless, **options)
    assert result.quantization["samples"] == 5 and result.result["quantized_layers"] > 0
    assert len(scored) == 2 and result.quantization["score"] == pytest.approx(scored[1])


def test_an_exception_in_the_score_comes_through(model, tmp_path):
    with pytest.raises(ZeroDivisionError):
        opfit.convert(model, tmp_path / "int8.onnx", calibrate=[noise(*SHAPE)], max_drop=1, score=lambda path: 1 / 0)
    assert os.listdir(tmp_path) == ["net.onnx"]


def test_other_threads_run_and_ctrl_c_stops_a_call(model, tmp_path, monkeypatch):
    """The call waits for a Python that never answers, and only a second thread can send the signal."""
    silent, started = tmp_path / "silent", tmp_path / "started"
    silent.write_text(f"#!/bin/sh\ntouch '{started}'\nread nothing\n")
    silent.chmod(0o755)
    monkeypatch.setenv("OPFIT_PYTHON", str(silent))

    # In a process of its own, since signals go to the main thread, which under xdist is not the test's.
    program = f"""
import os, signal, threading, time, opfit
opfit.__path__[:] = {list(opfit.__path__)!r}
def interrupt():
    while not os.path.exists({str(started)!r}):
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt, daemon=True).start()
try:
    opfit.convert({str(model)!r}, {str(tmp_path / "net.tflite")!r})
except KeyboardInterrupt:
    print("stopped, and goes on:", opfit.inspect({str(model)!r}).layers)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(opfit.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, env=environment)
    assert done.stdout == "stopped, and goes on: 3\n", done.stderr
    assert sorted(os.listdir(tmp_path)) == ["net.onnx", "silent", "started"]


def test_the_module_exports_only_its_entry_point():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", importlib.util.find_spec("opfit._native").origin])
    assert [line.split()[-1] for line in listing.splitlines()] == [b"PyInit__native"]


def test_a_torch_module_is_exported_in_evaluation_mode(tmp_path):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout())
    x = torch.from_numpy(noise(*SHAPE))
    opfit.convert(module, tmp_path / "net.tflite", example_inputs=x, verify=False)
    assert module.training
    (y,) = opfit.run(tmp_path / "net.tflite", x).values()
    np.testing.assert_allclose(y, module.eval()(x).detach(), atol=1e-4)


def test_the_package_is_the_command_too(model):
    environment = os.environ | {"PYTHONPATH": str(cli.ROOT / "python"), "OPFIT_PROGRAM": str(cli.BUILD / "opfit")}
    printed = subprocess.check_output([sys.executable, "-m", "opfit", "inspect", model], env=environment, text=True)
    assert printed == cli.opfit("inspect", model).stdout
