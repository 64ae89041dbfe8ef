"""Runs files as an x86 CPU without VNNI would, with each vendor's default options.

oneDNN obeys a variable, which it reads once, so this takes a process of its own. ONNX Runtime asks the CPU, so there
the process is emulated.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

EMULATOR = ["qemu-x86_64", "-cpu", "Haswell"]


def run(jobs):
    """`jobs` are pairs of a path and a list of inputs, all of one format. Returns a list of outputs for each."""
    emulator = EMULATOR if Path(jobs[0][0]).suffix == ".onnx" else []
    done = subprocess.run(
        [*emulator, sys.executable, __file__],
        input=pickle.dumps([(str(path), inputs) for path, inputs in jobs]),
        env={**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"},
        capture_output=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def outputs(path, inputs):
    if path.endswith(".onnx"):
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
    import openvino

    return list(openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs).values())


if __name__ == "__main__":
    sys.modules["openvino_telemetry"] = None  # without this package, openvino reports no usage
    pickle.dump([outputs(*job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
