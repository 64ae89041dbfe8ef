"""Checks the profiles of tflite-micro and TVM on those runtimes. OPFIT_FULL_SWEEP=1 adds the corpus and more graphs."""

import numpy as np
import pytest
from support.cli import CORPUS, FULL_SWEEP, needs_corpus, opfit, opfit_json

from support import importers, random_graphs

PACKAGES = {"tflite-micro": "tflite_micro", "tvm": "tvm"}


@pytest.fixture(scope="module")
def bench():
    bench = importers.Bench()
    yield bench
    bench.close()


def fits(path, target):
    return opfit_json("check", path, "--target", target, status=None)["verdict"] == "fits"


def fault_on(bench, target, path):
    folder = path.parent
    got = bench.attempt(target, path, random_graphs.arrays(folder / "inputs_0.npz"))
    if isinstance(got, str):
        return got
    expected = random_graphs.arrays(folder / "expected_0.npz")
    try:
        random_graphs.compare(got, expected, np.load(folder / "steps.npy"))
    except AssertionError as error:
        return str(error)
    return None


def faults_in_random_graphs(bench, folder, target, extension, seeds):
    """Runs each graph's file, converted first if `check` rejects it. Returns the faults, and how many files ran."""
    assert not random_graphs.generate(folder, seeds, "one", "any", extension)
    faults, tried = {}, 0
    for seed in seeds:
        path = folder / str(seed) / f"model.{extension}"
        if not path.exists() or (path.parent / "inputs_1.npz").exists():  # refused, or dynamic
            continue
        if not fits(path, target):
            source, path = path, path.with_stem("fitted")
            if opfit("convert", source, "-o", path, "--target", target, "--no-verify", status=None).returncode:
                continue
        tried += 1
        if fault := fault_on(bench, target, path):
            faults[f"{seed}/{path.name}"] = fault
    return faults, tried


@pytest.mark.parametrize(
    ("target", "extension", "count"), [("tflite-micro", "tflite", 60), ("tvm", "tflite", 10), ("tvm", "onnx", 10)]
)
def test_what_is_said_to_fit_computes_the_right_values(bench, tmp_path, target, extension, count):
    pytest.importorskip(PACKAGES[target])
    count *= 10 if FULL_SWEEP else 1
    faults, tried = faults_in_random_graphs(bench, tmp_path, target, extension, range(count))
    assert not faults
    assert tried >= count // 3


@needs_corpus
@pytest.mark.skipif(not FULL_SWEEP, reason="takes about 15 minutes; ./test --full runs it")
@pytest.mark.parametrize(("target", "suffixes"), [("tflite-micro", {".tflite"}), ("tvm", {".tflite", ".onnx"})])
def test_the_corpus_runs_where_check_says_so(bench, target, suffixes):
    pytest.importorskip(PACKAGES[target])
    paths = sorted(path for path in CORPUS.glob("*/*/*") if path.suffix in suffixes)
    running = {path for path in paths if not isinstance(bench.attempt(target, path, importers.plain_inputs(path)), str)}
    fitting = {path for path in paths if fits(path, target)}
    assert fitting <= running
    assert len(fitting) >= 0.9 * len(running)
