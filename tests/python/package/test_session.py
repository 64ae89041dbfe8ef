"""opfit.Session, on the built-in engine, in a child process and in this one."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import opfit
import pytest
from support.cli import ROOT, convert
from support.small_models import convnet, identity, node, noise, port, save

from support import tflite_models

SHAPE = (1, 3, 8, 6)


def everywhere(runtime):
    ways = [{}, {"on": runtime}, {"on": runtime, "in_process": True}]
    return pytest.mark.parametrize("where", ways, ids=["builtin", "child", "in_process"])


@pytest.fixture
def difference(tmp_path):
    ports = [port("a", ["n", 3]), port("b/0", ["n", 3])]
    return save(tmp_path / "sub.onnx", [node("Sub", "a b/0", "y")], ports, [port("y", ["n", 3])])


@everywhere("onnxruntime")
def test_a_model_is_loaded_once_for_many_calls(tmp_path, where):
    model = convnet(tmp_path / "net.onnx")
    reference = onnxruntime.InferenceSession(model)
    session = opfit.Session(model, **where)
    assert (session.inputs, session.outputs) == (opfit.inspect(model).inputs, opfit.inspect(model).outputs)
    assert ("ONNX Runtime" if where else "built-in") in session.runtime
    model.unlink()
    inputs = noise(3, *SHAPE)
    results = [session.run(x)["y"] for x in inputs]
    np.testing.assert_allclose(results, [reference.run(None, {"x": x})[0] for x in inputs], atol=1e-4)


@everywhere("onnxruntime")
def test_inputs_go_by_name_or_by_order_and_are_cast(difference, where):
    with opfit.Session(difference.read_bytes(), **where) as session:
        for a, b in (noise(2, 2, 3), noise(2, 5, 3)):
            for inputs in ({"b/0": b, "a": a}, (a, b), [a.astype(">f8"), np.asfortranarray(b)]):
                np.testing.assert_array_equal(session.run(inputs)["y"], a - b, strict=True)
    with pytest.raises(opfit.BadInput, match="closed"):
        session.run((a, b))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.int64, np.float16, np.float64])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_arrays_cross_unchanged(tmp_path, dtype, shape):
    x = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    model = identity(tmp_path / "same.onnx", ["a", "b"][: len(shape)], dtype)
    for y in (opfit.Session(model).run(x), opfit.Session(model, on="onnxruntime", in_process=True).run(x)):
        np.testing.assert_array_equal(y["y"], x, strict=True)
        assert y["y"].flags.writeable and not np.shares_memory(x, y["y"])


def test_floats_are_quantized_where_an_input_is(tmp_path):
    x = noise(*SHAPE)
    opfit.convert(convnet(tmp_path / "net.onnx"), tmp_path / "q.tflite", calibrate=x, io_type="int8", verify=False)
    session = opfit.Session(tmp_path / "q.tflite", on="litert")
    (scale,), (zero_point,) = session.inputs[0]["quantization"].values()
    stored = (np.rint(x / np.float32(scale)) + zero_point).clip(-128, 127).astype(np.int8)
    np.testing.assert_array_equal(session.run(x)["y"], session.run(stored)["y"], strict=True)


@everywhere("litert")
def test_state_carries_over_until_it_is_reset(tmp_path, where):
    def handle(graph):
        return graph.op("VAR_HANDLE", [], "RESOURCE", options=("VarHandle", {"container": "", "sharedName": "sum"}))

    setup, graph = tflite_models.Graph(), tflite_models.Graph()
    setup.add("ASSIGN_VARIABLE", [handle(setup), setup.constant(np.zeros(2, np.float32))], [])
    x = graph.input(np.float32, [2])
    graph.add("CALL_ONCE", [], [], ("CallOnce", {"initSubgraphIndex": 1}))
    variable = handle(graph)
    total = graph.op("ADD", [x, graph.op("READ_VARIABLE", [variable], np.float32, [2])], np.float32, [2])
    graph.add("ASSIGN_VARIABLE", [variable, total], [])
    graph.output(total)
    session = opfit.Session(tflite_models.save(tmp_path / "sum.tflite", graph, setup), **where)

    def add(*values):
        return next(iter(session.run(values).values())).tolist()

    assert [add(1, 2), add(10, 20)] == [[1, 2], [11, 22]]
    session.reset()
    assert add(5, 6) == [5, 6]


@everywhere("onnxruntime")
def test_threads_may_share_a_session(difference, where):
    session, pairs = opfit.Session(difference, **where), noise(32, 2, 4, 3)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: session.run(tuple(pair))["y"], pairs))
    np.testing.assert_array_equal(results, pairs[:, 0] - pairs[:, 1])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (noise(2, 3), 'got 1 array, but the inputs are "a", "b/0"'),
        ({"a": noise(2, 3)}, 'no data for "b/0"'),
        ({"a": noise(2, 3), "c": noise(2, 3)}, 'no input "c"'),
        ((noise(2, 3), noise(2, 4)), r'\[2,4\], but the input "b/0" is'),
        ({"a": "text", "b/0": 1}, "arrays of numbers"),
    ],
)
def test_bad_inputs_are_named(difference, inputs, message):
    with pytest.raises(opfit.BadInput, match=message):
        opfit.Session(difference).run(inputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "abacus"}, "the runtimes are builtin, onnxruntime"),
        ({"on": "litert"}, "does not read ONNX"),
        ({"on": "onnxruntime", "threads": 2}, "built-in engine only"),
        ({"on": "onnxruntime", "in_process": True, "timeout": 1}, "child process"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_bad_options_are_named(difference, options, message):
    with pytest.raises(opfit.BadInput, match=message):
        opfit.Session(difference, **options)


# Stands in for LiteRT. Its output is its input, whose first element says what else to do.
FAKE_RUNTIME = """
import os, signal, time
class OpResolverType:
    AUTO = BUILTIN_WITHOUT_DEFAULT_DELEGATES = None
class Interpreter:
    def __init__(self, **options): pass
    def allocate_tensors(self): pass
    def get_signature_list(self): return {}
    def get_input_details(self): return [{"index": 0, "shape": [2], "shape_signature": [2]}]
    get_output_details = get_input_details
    def set_tensor(self, index, value): self.value = value
    def get_tensor(self, index): return self.value
    def invoke(self):
        if self.value[0] == -1:
            os.abort()
        if self.value[0] == -2:
            os.kill(int(self.value[1]), signal.SIGINT)
            time.sleep(30)
"""

# In a process of its own, since signals go to the main thread, which under xdist is not the test's.
SURVIVOR = """
import os, signal, sys, opfit
signal.signal(signal.SIGINT, signal.default_int_handler)
session = opfit.Session(sys.argv[1], on="litert")
for order in (-1, -2):
    try:
        session.run([order, os.getpid()])
    except (opfit.Refused, KeyboardInterrupt) as error:
        print(repr(error), session.run([1, 2])["y"])
"""


def test_a_session_outlives_a_crash_and_ctrl_c(tmp_path):
    (tmp_path / "ai_edge_litert").mkdir()
    (tmp_path / "ai_edge_litert/__init__.py").touch()
    (tmp_path / "ai_edge_litert/interpreter.py").write_text(FAKE_RUNTIME)
    model = convert(identity(tmp_path / "same.onnx", [2]), tmp_path / "same.tflite")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT / 'python'}"}
    printed = subprocess.check_output([sys.executable, "-c", SURVIVOR, model], env=environment, text=True, timeout=60)
    assert printed.splitlines() == [
        f"Refused('litert failed to run same.tflite: it crashed ({signal.strsignal(signal.SIGABRT)})') [1. 2.]",
        "KeyboardInterrupt() [1. 2.]",
    ]
