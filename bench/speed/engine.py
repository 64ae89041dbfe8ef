"""The built-in engine's latency beside ONNX Runtime's, as CPU time on one thread."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import runtimes
from bench.processes import BUILD
from bench.speed.models import NAMES, model_file


def engine(work: Path) -> Iterator[str]:
    yield "| Model | opfit, ms | ONNX Runtime, ms | Ratio |"
    yield "|---|---:|---:|---:|"
    given, got = work / "inputs.npz", work / "outputs.npz"
    for name in NAMES:
        source = model_file(work, name)
        (peer,) = runtimes.latencies([source], seconds=2)
        np.savez(given, *runtimes.load(source).seeded_inputs())
        runs = max(2, round(1 / peer))
        own = float(subprocess.check_output([BUILD / "tests/time_engine", source, given, got, str(runs)]))
        yield f"| {name} | {own:.1f} | {1000 * peer:.1f} | {own / peer / 1000:.2f} |"
