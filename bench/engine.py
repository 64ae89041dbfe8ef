"""Compares the built-in engine's latency with ONNX Runtime's, as CPU time on one thread.

    bench/engine.py yolox_nano.onnx minilm.onnx

Needs the test tools to be built. Inputs are seeded; a dynamic first dimension is 1, and any other is --size.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

TIMER = Path(__file__).resolve().parents[1] / "build" / "tests" / "time_engine"
INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(uint8)": np.uint8}


def seeded_inputs(session: onnxruntime.InferenceSession, size: int) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(0)
    inputs: dict[str, NDArray[Any]] = {}
    for port in session.get_inputs():
        shape = [dim if isinstance(dim, int) else size if axis else 1 for axis, dim in enumerate(port.shape)]
        if port.type in INTEGERS:
            inputs[port.name] = random.integers(0, 2, shape).astype(INTEGERS[port.type])
        else:
            inputs[port.name] = random.random(shape, dtype=np.float32)
    return inputs


def compare(model: Path, size: int, runs: int) -> str:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    inputs = seeded_inputs(session, size)
    expected = dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs), strict=True))
    times = []
    for _ in range(runs):
        start = time.process_time()
        session.run(None, inputs)
        times.append(1000 * (time.process_time() - start))

    with tempfile.TemporaryDirectory() as folder:
        given, got = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(given, allow_pickle=False, **inputs)
        printed = subprocess.check_output([TIMER, model, given, got, str(runs)], text=True)
        outputs = np.load(got)
        error = max(
            np.abs(outputs[name] - value).max() / (np.abs(value).max() or 1) for name, value in expected.items()
        )
    plain, observed = map(float, printed.split())
    peer = min(times)
    return f"| {model.stem} | {peer:.1f} | {plain:.1f} | {plain / peer:.2f} | {observed:.1f} | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    print("| Model | ONNX Runtime, ms | opfit, ms | Ratio | opfit observed, ms | Difference |")
    print("|---|---|---|---|---|---|")
    for model in arguments.models:
        print(compare(model, arguments.size, arguments.runs), flush=True)


if __name__ == "__main__":
    main()
