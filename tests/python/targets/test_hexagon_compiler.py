"""The Hexagon profiles against Qualcomm's real compiler and its emulator."""

import subprocess
from pathlib import Path

import pytest
from support.cli import ROOT, needs_corpus, needs_full_sweep
from support.compilers import with_real_compiler
from support.frameworks import framework_python
from support.qdq_cases import INTEGER_CASES, small_network
from support.vendor_cases import CASES, DIVISIONS, HUGE_CONSTANTS, MASKS
from support.vendor_verdicts import agreement, assert_as_recorded, causes, converted, converted_reference_models

from support import qnn

pytestmark = needs_full_sweep

# Relative L2 errors. The emulator's Softplus is off by 0.007, and a wrong layer by 0.2 or more.
TOLERANCES = {"hexagon": 0.02, "hexagon-int": 0.1}


@pytest.fixture(scope="module")
def python():
    return Path(with_real_compiler("qnn")["OPFIT_COMPILERS"]) / "qnn/bin/python"


def faulty(verdicts):
    return [path.stem for path, each in verdicts.items() if not each["is_whole"] or each["wrong"]]


@pytest.mark.parametrize(("target", "cases"), [("hexagon", CASES), ("hexagon-int", INTEGER_CASES)], ids=qnn.CHIPS)
def test_the_verdicts_are_as_recorded(python, target, cases, tmp_path):
    paths = [case.save(tmp_path / f"{name}.onnx") for name, case in cases.items()]
    verdicts = qnn.verdicts(python, target, paths, TOLERANCES[target])
    assert_as_recorded(target, {path.stem: verdict for path, verdict in verdicts.items()})


def test_rewritten_layers_are_on_the_npu_and_right(python, tmp_path):
    sources = [CASES[name].save(tmp_path / f"{name}.onnx") for name in qnn.FIXABLE]
    results = [converted(source, tmp_path / "results", "hexagon") for source in sources]
    assert faulty(qnn.verdicts(python, "hexagon", results, TOLERANCES["hexagon"])) == []


def test_constants_that_the_npu_mishandles_give_right_results(python, tmp_path):
    cases = HUGE_CONSTANTS | MASKS | DIVISIONS
    sources = [case.save(tmp_path / f"{name}.onnx") for name, case in cases.items()]
    results = [converted(source, tmp_path / "results", "hexagon") for source in sources]
    assert faulty(qnn.verdicts(python, "hexagon", results, TOLERANCES["hexagon"])) == []


@pytest.mark.parametrize(("target", "mode"), [("hexagon-int", "int8"), ("hexagon", "int8"), ("hexagon", "int16")])
def test_a_quantized_network_is_on_the_npu_and_right(python, target, mode, tmp_path):
    source = small_network.save(tmp_path / "network.onnx")
    result = converted(
        source, tmp_path / "results", target, "--quantize", mode, "--calibrate", tmp_path / "network.npz"
    )
    assert faulty(qnn.verdicts(python, target, [result], TOLERANCES["hexagon-int"])) == []


def test_held_out_models_are_placed_as_foreseen_and_convert_wholly(python, tmp_path):
    subprocess.run([framework_python("torch"), ROOT / "tests/python/support/held_out_models.py", tmp_path], check=True)
    sources = [qnn.with_named_nodes(path, tmp_path) for path in sorted(tmp_path.glob("*.onnx"))]
    verdicts = qnn.verdicts(python, "hexagon", sources)
    assert agreement(verdicts, "hexagon") >= 0.98
    assert all(causes(path, "hexagon") for path, verdict in verdicts.items() if not verdict["accepted"])
    results = [converted(source, tmp_path / "results", "hexagon") for source in sources]
    assert faulty(qnn.verdicts(python, "hexagon", results)) == []


@needs_corpus
def test_the_reference_models_convert_wholly(python, tmp_path):
    results = converted_reference_models(tmp_path, "hexagon")
    assert faulty(qnn.verdicts(python, "hexagon", results)) == []
