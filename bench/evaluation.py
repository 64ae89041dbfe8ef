"""Measures `opfit eval` beside a plain loop over each runtime, in the same run.

    python -m bench.evaluation [--runs N] [--samples N] [RUNTIME ...]

Both load MobileNet v1 0.25, and then read, resize, normalize and classify the ImageNet sample of OPFIT_CORPUS. The
model is small, so that what `eval` adds to each sample shows. The two take turns, and each figure is the best wall
time.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from bench.processes import CORPUS, ROOT

sys.path.insert(0, str(ROOT / "python"))

import opfit  # noqa: E402

MODEL = CORPUS / "models/tflite/mobilenet_v1_025_float.tflite"
DATA = CORPUS / "data/imagenet-sample"
SIDE, HALF_RANGE = 224, 127.5

Classifier = Callable[[Any], Any]


def on_builtin(model: Path) -> Classifier:
    session = opfit.Session(model)
    return lambda picture: next(iter(session.run(picture).values()))


def on_onnxruntime(model: Path) -> Classifier:
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    name = session.get_inputs()[0].name
    return lambda picture: session.run(None, {name: picture})[0]


def on_litert(model: Path) -> Classifier:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model))
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def classify(picture: Any) -> Any:
        interpreter.set_tensor(source, picture)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return classify


def on_openvino(model: Path) -> Classifier:
    import openvino

    request = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return lambda picture: request.infer([picture])[0]


RUNTIMES = {
    "builtin": (on_builtin, ".tflite"),
    "onnxruntime": (on_onnxruntime, ".onnx"),
    "litert": (on_litert, ".tflite"),
    "openvino": (on_openvino, ".xml"),
}


def write_job(folder: Path, count: int) -> None:
    """The labels go up by one, since the model's first class is the background."""
    rows = [line.split() for line in (DATA / "val.txt").read_text().splitlines()[:count]]
    (folder / "val.txt").write_text("".join(f"{name} {int(label) + 1}\n" for name, label in rows))
    dataset = {
        "name": "sample",
        "data_source": str(DATA / "images"),
        "annotation_conversion": {"converter": "imagenet", "annotation_file": str(folder / "val.txt")},
        "preprocessing": [
            {"type": "resize", "size": SIDE},
            {"type": "bgr_to_rgb"},
            {"type": "normalization", "mean": HALF_RANGE, "std": HALF_RANGE},
        ],
        "metrics": [{"type": "accuracy"}],
    }
    model = {"name": "net", "launchers": [{"adapter": "classification"}], "datasets": [dataset]}
    (folder / "config.yml").write_text(yaml.safe_dump({"models": [model]}))


def plain_loop(folder: Path, model: Path, runtime: str) -> float:
    classify, hits = RUNTIMES[runtime][0](model), []
    for name, label in map(str.split, (folder / "val.txt").read_text().splitlines()):
        picture: Any = cv2.imread(str(DATA / "images" / name))
        picture = cv2.cvtColor(cv2.resize(picture, (SIDE, SIDE)), cv2.COLOR_BGR2RGB)
        hits.append(classify(((picture - HALF_RANGE) / HALF_RANGE).astype(np.float32)[None]).argmax() == int(label))
    return float(np.mean(hits))


def with_eval(folder: Path, model: Path, runtime: str) -> float:
    return float(opfit.evaluate(folder / "config.yml", model, on=runtime).metrics["accuracy"])


def row(folder: Path, runtime: str, runs: int) -> str:
    model = folder / f"{runtime}{RUNTIMES[runtime][1]}"
    opfit.convert(MODEL, model, verify=False)
    seconds: dict[object, list[float]] = {plain_loop: [], with_eval: []}
    accuracies = set()
    for way in (plain_loop, with_eval) * runs:
        start = time.perf_counter()
        accuracies.add(way(folder, model, runtime))
        seconds[way].append(time.perf_counter() - start)
    if len(accuracies) != 1:
        raise RuntimeError(f"the two disagree on {runtime}: {accuracies}")
    plain, own = min(seconds[plain_loop]), min(seconds[with_eval])
    return f"| {runtime} | {accuracies.pop():.1%} | {plain:.2f} s | {own:.2f} s | {own / plain:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("runtimes", nargs="*", metavar="RUNTIME", help=f"of {', '.join(RUNTIMES)}; default: all")
    arguments = parser.parse_args()
    print("| Runtime | Top-1 of both | Plain loop | `eval` | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_job(Path(folder), arguments.samples)
        for runtime in arguments.runtimes or RUNTIMES:
            print(row(Path(folder), runtime, arguments.runs), flush=True)


if __name__ == "__main__":
    main()
