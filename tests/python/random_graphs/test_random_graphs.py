"""Random core graphs, written to each format, must give on its vendor's runtime what they give on the engine."""

import os

import pytest
from support.cli import FULL_SWEEP
from support.random_graphs import judge

FIRST = int(os.environ.get("OPFIT_RANDOM_FIRST", "0"))
COUNT = int(os.environ.get("OPFIT_RANDOM_COUNT", "300" if FULL_SWEEP else "100"))


@pytest.mark.parametrize("ops", ["one", "many"])
@pytest.mark.parametrize("extension", ["onnx", "tflite", "xml"])
def test_runtime_agrees_with_engine(tmp_path, extension, ops):
    faults, refusals = judge(tmp_path, range(FIRST, FIRST + COUNT), ops, extension)
    assert not faults, "\n".join(f"{tmp_path / str(seed)}: {fault}" for seed, fault in faults.items())
    assert len(refusals) <= COUNT // 5, refusals
