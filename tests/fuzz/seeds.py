"""seeds.py FOLDER RANDOM_GRAPHS: fills FOLDER/FUZZER with first inputs, all made by the project."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER, RANDOM_GRAPHS = map(Path, sys.argv[1:])
LARGEST = 16384  # as -max_len in scripts/fuzz
FUZZERS = {".onnx": "onnx", ".tflite": "tflite", ".xml": "ir", ".pb": "graph_def", ".pt2": "pt2"}
TESTS = [
    "onnx_files",
    "onnx_import",
    "openvino_ir",
    "tflite_lower",
    "tflite_import",
    "sparse/test_layers.py",
    "tensorflow_files",
    "torch_import",
]
TEXTS = [
    "1 2 3\n4 5 6\n",
    "\ufeffa,b,c\r\n1.5,-2e3,+3\r\n\r\n4,nan,inf # end\r\n",
    "0,5;1;2\n3;4;5,25\n",
    "array([[1, 2, 3],\n       [4, 5, 6]], dtype=int8)",
    '{"1"|"2"}\t(7)',
]


def keep(fuzzer, contents):
    if len(contents) <= LARGEST:
        (FOLDER / fuzzer).mkdir(parents=True, exist_ok=True)
        (FOLDER / fuzzer / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def keep_saved_model(folder):
    """Packs the folder as targets/saved_model.cpp expects."""
    from support.tensorflow_files import field

    variables = sorted(folder.glob("variables/*"), reverse=True)  # the index, then the data
    fields = [field(14 + i, path.read_bytes()) for i, path in enumerate(variables)]
    keep("saved_model", b"".join([(folder / "saved_model.pb").read_bytes(), *fields]))


def keep_model(path):
    if path.name == "saved_model":
        keep_saved_model(path)
    if path.suffix in FUZZERS and path.is_file():
        weights = path.with_suffix(".bin")
        tail = b"\0" + weights.read_bytes() if path.suffix == ".xml" and weights.is_file() else b""
        keep(FUZZERS[path.suffix], path.read_bytes() + tail)
    return path


def keep_models_of_tests(scratch):
    """Runs the tests to collect their models. Each helper that would run a model is patched to save it, or to end the
    test."""
    os.environ["OPFIT_CORPUS"] = str(scratch / "none")
    sys.path.insert(0, str(ROOT / "tests/python"))
    sys.modules["openvino_telemetry"] = None
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from support import cli, ir_models, onnx_importing, tflite_importing, vendors

    def stop(*words):
        for word in words:
            keep_model(Path(word))
        pytest.skip()

    def keep_onnx(folder, nodes, inputs, constants=None, tolerance=0, steps=0, **options):
        return keep_model(onnx_importing.save(folder, nodes, inputs, constants, **options))

    def keep_tflite(graphs, *_, **__):
        keep_model(tflite_importing.save(scratch / "model.tflite", *(graphs if isinstance(graphs, list) else [graphs])))

    def keep_ir(build, *inputs, open_axes=(), **_):
        keep_model(ir_models.save(scratch / "model.xml", build, inputs, open_axes))

    cli.subprocess = mock.Mock(run=lambda command, **_: stop(*command))
    vendors.load = lambda path, *_, **__: stop(path)
    onnx_importing.check, tflite_importing.check, ir_models.check = keep_onnx, keep_tflite, keep_ir
    # ONNX's node cases are not the project's own.
    options = ["--ignore-glob=*/test_node_cases.py", "-q", "--tb=no", "--no-summary", "-p", "no:cacheprovider"]
    pytest.main([*options, f"--basetemp={scratch / 'tests'}", *(str(ROOT / "tests/python" / each) for each in TESTS)])


def keep_random_graphs(scratch):
    arguments = ["0", "150", "many", "any", "onnx", "tflite", "xml"]
    subprocess.run([RANDOM_GRAPHS, scratch / "graphs", *arguments], check=True)
    for path in scratch.glob("graphs/*/model.*"):
        keep_model(path)


def keep_keras_models(scratch):
    """Saves the tests' models with Keras. In an archive only the config stays uncompressed, where it can be mutated."""
    from support.frameworks import framework_python
    from support.keras_cases import CASES

    command = [framework_python("tensorflow"), "-m", "support.save_keras_cases", scratch, *CASES]
    subprocess.run(command, check=True, cwd=ROOT / "tests/python")
    for path in scratch.glob("keras*.h5"):
        keep("keras", path.read_bytes())
    for path in scratch.glob("keras*.keras"):
        file = io.BytesIO()
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(file, "w") as new:
            new.writestr("metadata.json", old.read("metadata.json"))
            new.writestr("config.json", json.dumps(json.loads(old.read("config.json")), separators=(",", ":")))
            new.writestr("model.weights.h5", old.read("model.weights.h5"), zipfile.ZIP_DEFLATED)
        keep("keras", file.getvalue())


def keep_arrays():
    for kind in ("?", "i1", ">u2", "<i8", "<f2", "<f4", ">f8"):
        for shape in ((), (6,), (2, 2, 3)):
            for save in (np.save, np.savez, np.savez_compressed):
                file = io.BytesIO()
                save(file, np.ones(shape, kind, order="F" if kind[0] == ">" else "C"))
                keep("npy", file.getvalue())


with tempfile.TemporaryDirectory() as name:
    keep_models_of_tests(Path(name))
    keep_random_graphs(Path(name))
    keep_keras_models(Path(name))
keep_arrays()
for text in TEXTS:
    keep("text", text.encode())
for profile in ROOT.glob("targets/*.yaml"):
    keep("profile", profile.read_bytes())
