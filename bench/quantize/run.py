"""Quantizes six models with opfit and with each vendor's own tool, from the same samples, and prints the table.

    python bench/quantize/run.py --work DIR [--only NAME] [--again]

Needs espeak-ng, and the ONNX files of bench/export_models.py in DIR/models. Peers get environments of their own in DIR.
Results are kept in DIR, so an interrupted run goes on where it stopped.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import runtimes

ROOT = Path(__file__).resolve().parents[2]
OPFIT = ROOT / os.environ.get("OPFIT_BUILD", "build") / "opfit"
CORPUS = (ROOT / os.environ.get("OPFIT_CORPUS", "../shared")).resolve()
PEERS = {".tflite": "ai-edge-quantizer", ".onnx": "onnxruntime", ".xml": "nncf"}
PACKAGES = {
    "ai-edge-quantizer": ["ai-edge-quantizer"],
    "onnxruntime": ["onnxruntime", "onnx"],
    "nncf": ["nncf", "openvino"],
}


def call(*command: object) -> float:
    """Returns the CPU seconds that it took."""
    before = os.times()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(" ".join(done.stderr.split())[-300:])
    return os.times().children_user + os.times().children_system - before.children_user - before.children_system


def peer_python(work: Path, tool: str) -> Path:
    folder = work / "environments" / tool
    if not (folder / "ready").exists():
        call(sys.executable, "-m", "venv", folder)
        call(folder / "bin/pip", "install", *PACKAGES[tool])
        (folder / "ready").touch()
    return folder / "bin/python"


class Bench:
    def __init__(self, name: str, case: datasets.Case, work: Path) -> None:
        self.case, self.work, self.folder = case, work, work / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.calibration, self.scoring, self.expected = (
            self.folder / f"{n}.npy" for n in ("calibration", "scoring", "float")
        )
        if not self.expected.exists():
            for path, stack in zip((self.calibration, self.scoring), datasets.samples(case, CORPUS), strict=True):
                np.save(path, stack)
            np.save(self.expected, self.outputs(case.file)[0])

    def outputs(self, model: Path) -> tuple[Any, int, float]:
        run, in_float = runtimes.load(model)
        start = time.process_time()
        results = np.stack([run(np.array(sample)) for sample in np.load(self.scoring, mmap_mode="r")])
        return results, in_float, (time.process_time() - start) / len(results)

    def top1(self, outputs: Any) -> float | None:
        if self.case.label_offset is None:
            return None
        return 100 * float(
            np.mean(outputs.argmax(-1).ravel() - self.case.label_offset == datasets.held_out_labels(CORPUS))
        )

    def quantize(self, tool: str, target: Path) -> float:
        if tool == "opfit":
            return call(OPFIT, "convert", self.case.file, "-o", target, "--calibrate", self.calibration, "--no-verify")
        source = self.case.file
        if target.suffix != ".xml" and (source.suffix != target.suffix or target.suffix == ".tflite"):
            source = target.with_stem("float")  # these tools take only their own format, and TFLite with a signature
            call(OPFIT, "convert", self.case.file, "-o", source, "--no-verify")
        python = peer_python(self.work, tool.removesuffix("-transformer"))
        return call(python, Path(__file__).with_name("peers.py"), tool, source, self.calibration, target)

    def measure(self, tool: str, suffix: str, again: bool) -> dict[str, Any]:
        record = self.folder / f"{tool}{suffix}.json"
        if again or not record.exists():
            target = self.folder / f"{tool}{suffix}"
            try:
                seconds = self.quantize(tool, target)
                got, in_float, latency = self.outputs(target)
            except RuntimeError as error:
                return {"failure": str(error)}
            want = np.load(self.expected)
            noise = np.square(want - got.reshape(want.shape)).sum(dtype=np.float64) / np.square(want).sum(
                dtype=np.float64
            )
            figures = {"decibels": -10 * np.log10(noise), "top1": self.top1(got), "in_float": in_float}
            record.write_text(json.dumps(figures | {"seconds": seconds, "latency": latency}))
        return dict(json.loads(record.read_text()))


def row(model: str, suffix: str, tool: str, result: dict[str, Any]) -> str:
    if "failure" in result:
        return f"| {model} | {suffix} | {tool} | failed: {result['failure']} | | | | |"
    top1 = "" if result["top1"] is None else f"{result['top1']:.1f}"
    cost = f"{result['in_float']} | {1000 * result['latency']:.1f} | {result['seconds']:.0f}"
    return f"| {model} | {suffix} | {tool} | {result['decibels']:.1f} | {top1} | {cost} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=[""], help="the models whose names contain one of these")
    parser.add_argument("--to", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--tools", nargs="+", default=["opfit", "peers"], choices=["opfit", "peers"])
    parser.add_argument("--again", action="store_true", help="measure opfit anew")
    arguments = parser.parse_args()

    print("| Model | Format | Tool | Signal to noise, dB | Top-1, % | Products in float | Latency, ms | CPU time, s |")
    print("|---|---|---|---:|---:|---:|---:|---:|")
    for name, case in datasets.cases(CORPUS, arguments.work / "models").items():
        if not any(part in name for part in arguments.only):
            continue
        bench = Bench(name, case, arguments.work)
        if (top1 := bench.top1(np.load(bench.expected))) is not None:
            print(f"| {name} | | float | | {top1:.1f} | | | |")
        for suffix in arguments.to:
            # NNCF asks to be told of a transformer, and its default is then another.
            is_transformer = name.startswith(("ViT", "wav2vec2"))
            peer = PEERS[suffix] + ("-transformer" if is_transformer and suffix == ".xml" else "")
            for tool in ["opfit" if each == "opfit" else peer for each in arguments.tools]:
                print(
                    row(name, suffix, tool, bench.measure(tool, suffix, arguments.again and tool == "opfit")),
                    flush=True,
                )


if __name__ == "__main__":
    main()
