"""Random core graphs, written to each format, must give on its vendor's runtime what they give on the engine."""

import os

import pytest
from support.random_graphs import judge

FIRST = int(os.environ.get("OPFIT_RANDOM_FIRST", "0"))
COUNT = int(os.environ.get("OPFIT_RANDOM_COUNT", "300"))


@pytest.mark.parametrize("ops", ["one", "many"])
@pytest.mark.parametrize("extension", ["onnx", "tflite", "xml"])
def test_runtime_agrees_with_engine(tmp_path, extension, ops):
    faults, refusals = judge(tmp_path, range(FIRST, FIRST + COUNT), ops, extension)
    assert not faults, "\n".join(f"{tmp_path / str(seed)}: {fault}" for seed, fault in faults.items())
    assert len(refusals) <= COUNT // 5, refusals


# Graphs in whose plainest form ONNX Runtime's optimiser or ONNX's shape inference goes wrong.
@pytest.mark.parametrize("seed", [398, 538, 700, 714, 760, 1078, 2992, 3736, 3744, 4439, 4906, 4918])
def test_forms_to_avoid_in_onnx(tmp_path, seed):
    assert judge(tmp_path, range(seed, seed + 1), "many", "onnx") == ({}, {})


# Graphs whose plainest form OpenVINO rejects or gets wrong.
IR_SEEDS = {
    "one": [709, 2319],
    "many": [472, 591, 705, 756, 906, 999, 1204, 1735, 1902, 2635, 2663, 3101, 3338, 3448, 3544, 3878, 4514],
}


@pytest.mark.parametrize(("ops", "seed"), [(ops, seed) for ops, seeds in IR_SEEDS.items() for seed in seeds])
def test_forms_to_avoid_in_ir(tmp_path, ops, seed):
    assert judge(tmp_path, range(seed, seed + 1), ops, "xml") == ({}, {})


@pytest.mark.parametrize(
    ("extension", "ops", "seed"), [("onnx", "many", 1465), ("onnx", "many", 1490), ("onnx", "one", 905)]
)
def test_graphs_that_were_once_written_wrongly(tmp_path, extension, ops, seed):
    assert judge(tmp_path, range(seed, seed + 1), ops, extension)[0] == {}
