"""Runs opfit and its peers as whole processes, and says what each cost."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("OPFIT_BUILD", "build")
OPFIT = BUILD / "opfit"
CORPUS = (ROOT / os.environ.get("OPFIT_CORPUS", "../shared")).resolve()

PACKAGES = {
    "ai-edge-quantizer": ["ai-edge-quantizer"],
    "genai": ["onnxruntime-genai", "onnx", "onnx-ir", "torch", "transformers"],
    "nncf": ["nncf", "openvino"],
    "onnx2tf": ["onnx2tf"],
    "onnxruntime": ["onnxruntime", "onnx"],
    "onnxsim": ["onnxsim", "onnxruntime"],
    "onnxslim": ["onnxslim", "onnxruntime"],
    "ovc": ["openvino"],
    "tensorflow": ["tensorflow", "tf2onnx", "openvino"],
    "torch": ["torch", "onnx", "onnxruntime", "onnxscript", "spconv", "timm", "transformers"],
    "ultralytics": ["ultralytics", "ai-edge-litert", "onnx", "onnxruntime", "onnxslim"],
}


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float  # at the peak, mapped files included
    printed: str
    cpu_seconds: float  # of all its threads and children


def call(*command: object, cwd: Path | None = None, statuses: tuple[int, ...] = (0,)) -> Cost:
    """Raises RuntimeError if it fails. GNU time measures it, since a child of Python inherits Python's peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        words = ["time", "--quiet", "--format=%M %U %S", f"--output={usage.name}", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", cwd=cwd)
        seconds = time.perf_counter() - start
        if done.returncode not in statuses:
            raise RuntimeError(" ".join((done.stderr or done.stdout).split())[-300:])
        kilobytes, user, system = map(float, usage.read().split())
        return Cost(seconds, kilobytes * 1024 / 1e6, done.stdout, user + system)


def best_of(measure: Callable[..., Cost], *arguments: object) -> Cost:
    """The quickest of five runs, or of as many as begin within 20 seconds, so that a cold start does not count."""
    costs = [measure(*arguments)]
    while len(costs) < 5 and sum(cost.seconds for cost in costs) < 20:
        costs.append(measure(*arguments))
    return min(costs)


def files_of(model: Path) -> list[Path]:
    """The model and its weights, as far as they exist."""
    weights = model.with_suffix(".bin") if model.suffix == ".xml" else model.with_name(f"{model.name}.data")
    return [path for path in (model, weights) if path.exists()]


def remove(model: Path) -> None:
    """With its weights. Replacing a large file takes time, which would count against whoever writes it."""
    for path in files_of(model):
        path.unlink()


def environment(work: Path, tool: str) -> Path:
    """The bin folder of the tool's own virtual environment, which is made on first use."""
    folder = work / "environments" / tool
    if not (folder / "ready").exists():
        call("python3.12" if tool == "onnx2tf" else sys.executable, "-m", "venv", folder)
        call(folder / "bin/pip", "install", *PACKAGES[tool])
        call(folder / "bin/pip", "uninstall", "--yes", "openvino-telemetry")  # without it, no usage is reported
        (folder / "ready").touch()
    return folder / "bin"


def exported(work: Path, name: str) -> Path:
    """A model of export_models.py, which is downloaded and exported on first use."""
    path = work / "models" / f"{name}.onnx"
    if not path.exists():
        call(environment(work, "torch") / "python", ROOT / "bench/export_models.py", path.parent, name)
    return path
