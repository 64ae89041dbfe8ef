"""The Ethos-U profiles against the real Vela. `./test --full` takes every 8-bit model to every NPU."""

import numpy as np
import pytest
from support.cli import CORPUS, FULL_SWEEP, convert, needs_corpus, needs_full_sweep, opfit_json
from support.ethos_layers import ABORTING, CASES, FIXABLE, describe
from support.tflite_models import Graph, save

from support import vela, vendors

pytestmark = vela.needs_vela

TARGETS = ["ethos-u55", "ethos-u65", "ethos-u85"]


def check(path, target):
    return opfit_json("check", path, "--target", target, status=None)


def model_of(path, cases):
    graph = Graph()
    for case in cases:
        case(graph)
    return save(path, graph)


@needs_full_sweep
@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u85"])
def test_single_layers_are_placed_as_vela_places_them(target, tmp_path):
    path = model_of(tmp_path / "layers.tflite", CASES)
    predicted, real = set(check(path, target)["on_cpu"]), vela.on_cpu(path, target)
    assert 50 < len(real) < len(CASES) - 50
    assert [describe(CASES[index]) for index in sorted(predicted ^ real)] == []


@pytest.mark.parametrize(("target", "case"), ABORTING, ids=lambda each: getattr(each, "keywords", {}).get("op"))
def test_what_stops_vela_is_said_to_fail(target, case, tmp_path):
    path = model_of(tmp_path / "layer.tflite", [case])
    assert "fails" in {cause["effect"] for cause in check(path, target)["unsupported"]}
    with pytest.raises(vela.Aborted):
        vela.on_cpu(path, target)


def test_refused_layers_are_rewritten_for_the_npu(tmp_path):
    source = model_of(tmp_path / "layers.tflite", FIXABLE)
    assert len(vela.on_cpu(source, "ethos-u55")) == len(FIXABLE)
    converted = convert(source, tmp_path / "converted.tflite", "--target", "ethos-u55")
    assert vela.on_cpu(converted, "ethos-u55") == set()
    original, random = vendors.load(source, reference=True), np.random.default_rng(0)
    ports = original.interpreter.get_input_details()
    inputs = [random.integers(-128, 128, port["shape"]).astype(port["dtype"]) for port in ports]
    vendors.assert_close(vendors.run(converted, inputs, reference=True), original(inputs), steps=1)


@needs_corpus
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "path", vela.eight_bit_models() if FULL_SWEEP else [], ids=lambda path: getattr(path, "stem", None)
)
@needs_full_sweep
def test_corpus_models_are_placed_as_predicted_and_legalizing_never_adds_to_the_cpu(target, path, tmp_path):
    before = vela.on_cpu(path, target)
    predicted = set(check(path, target)["on_cpu"])
    if (CORPUS / "faults") in path.parents:  # these have patterns that Vela folds and the profile does not model
        assert predicted >= before
    else:
        assert predicted == before
    converted = convert(path, tmp_path / "converted.tflite", "--target", target)
    assert len(vela.on_cpu(converted, target)) <= len(before)


@needs_corpus
@pytest.mark.parametrize("target", TARGETS)
def test_yolox_nano_comes_to_no_layer_on_the_cpu(target, tmp_path):
    source = CORPUS / "jobs/yolox/yolox_nano_nchw_int8.tflite"
    converted = convert(source, tmp_path / "converted.tflite", "--target", target, "--channels-last")
    assert vela.on_cpu(converted, target) == set()


@pytest.mark.parametrize("port", ["input", "output"])
def test_a_boolean_port_stops_vela_before_the_u85(tmp_path, port):
    g = Graph()
    x = g.input(np.int8, [1, 8], (0.05, 0))
    if port == "input":
        g.output(g.op("SELECT_V2", [g.input(np.bool_, [1, 8]), x, x], np.int8, [1, 8], (0.05, 0)))
    else:
        g.output(g.op("LESS", [x, g.input(np.int8, [1, 8], (0.05, 0))], np.bool_, [1, 8]))
    path = save(tmp_path / "m.tflite", g)
    assert check(path, "ethos-u55")["verdict"] == "blocked"
    with pytest.raises(vela.Aborted):
        vela.on_cpu(path, "ethos-u55")
    assert set(check(path, "ethos-u85")["on_cpu"]) == vela.on_cpu(path, "ethos-u85")
