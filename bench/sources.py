"""Converts SavedModels with opfit, TensorFlow's TFLite converter, tf2onnx and ovc, and prints the tables.

python -m bench.sources --work DIR [MODEL...]
"""

import argparse
from pathlib import Path

from .processes import CORPUS, OPFIT, Cost, call, environment, remove
from .runtimes import latencies

MODELS = ["sm2_kws", "sm1_cifar", "MobileNetV2", "ResNet50"]

EXPORT = """
import sys, keras, tensorflow as tf
keras.utils.set_random_seed(0)
model = getattr(keras.applications, sys.argv[1])(weights=None)
model.export(sys.argv[2], input_signature=[tf.TensorSpec((1, *model.input_shape[1:]))])
"""
TFLITE_CONVERTER = """
import pathlib, sys, tensorflow as tf
pathlib.Path(sys.argv[2]).write_bytes(tf.lite.TFLiteConverter.from_saved_model(sys.argv[1]).convert())
"""
OVC = """
import sys
sys.modules["openvino_telemetry"] = None  # without it, no usage is reported
from openvino.tools.ovc.main import main
sys.exit(main())
"""


def saved_model(name: str, work: Path, python: Path) -> Path:
    """A published one of the corpus, or else that class of keras.applications, with seeded weights."""
    published, made = CORPUS / "sources" / name / "saved_model", work / "models" / name
    if not published.exists() and not made.exists():
        call(python, "-c", EXPORT, name, made)
    return published if published.exists() else made


def quickest(runs: int, result: Path, *command: object) -> Cost:
    """The command's last word is the result."""
    costs = []
    for _ in range(runs):
        remove(result)
        costs.append(call(*command, result))
    return min(costs)


def print_conversions(name: str, source: Path, work: Path, python: Path, runs: int) -> None:
    peers: list[tuple[str, str, list[object]]] = [
        ("TFLite converter", "tflite", ["-c", TFLITE_CONVERTER, source]),
        ("tf2onnx", "onnx", ["-m", "tf2onnx.convert", "--saved-model", source, "--output"]),
        ("ovc", "xml", ["-c", OVC, source, "--compress_to_fp16=False", "--output_model"]),
    ]
    for peer, extension, arguments in peers:
        ours = quickest(runs, work / f"{name}_opfit.{extension}", OPFIT, "convert", source, "--no-verify", "-o")
        try:
            theirs = quickest(runs, work / f"{name}_peer.{extension}", python, *arguments)
        except RuntimeError as failure:
            print(f"| {name} | {peer} | {ours.seconds:.3f} | fails: {failure} | | {ours.megabytes:.0f} | |", flush=True)
            continue
        times = f"{ours.seconds:.3f} | {theirs.seconds:.2f} | {theirs.seconds / ours.seconds:.0f}"
        print(f"| {name} | {peer} | {times} | {ours.megabytes:.0f} | {theirs.megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="cases of the corpus, or keras.applications' classes")
    parser.add_argument("--work", type=Path, required=True, help="a folder for environments, models and results")
    parser.add_argument("--python", type=Path, help="one that has the peers; by default an environment is made")
    parser.add_argument("--runs", type=int, default=3, help="of each conversion; the quickest counts")
    options = parser.parse_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    python = options.python or environment(work, "tensorflow") / "python"
    sources = {name: saved_model(name, work, python) for name in options.models}

    print("| Model | Peer | opfit, s | Peer, s | Times faster | opfit, MB | Peer, MB |\n|---|---|" + "---:|" * 5)
    for name, source in sources.items():
        print_conversions(name, source, work, python, options.runs)

    print("\n| Model | opfit's file, ms | The TFLite converter's, ms | Ratio |\n|---|" + "---:|" * 3)
    for name in sources:
        files = [work / f"{name}_{maker}.tflite" for maker in ("opfit", "peer")]
        if files[1].exists():
            ours, theirs = latencies(files)
            print(f"| {name} | {1000 * ours:.3f} | {1000 * theirs:.3f} | {ours / theirs:.3f} |")


if __name__ == "__main__":
    main()
