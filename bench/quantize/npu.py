"""Quantizes vision transformers for an Ethos-U, compiles them with Vela, and scores them on LiteRT.

python -m bench.quantize.npu --work DIR [--only NAME] [--target ethos-u85]
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

from bench.processes import OPFIT, call
from bench.quantize import datasets
from bench.quantize.scoring import Bench


def layers_on_cpu(model: Path, target: str) -> int:
    vela = [sys.executable, "-m", "ethosu.vela", "--accelerator-config", f"{target}-256"]
    printed = call(*vela, "--output-dir", model.parent / "vela", model).printed
    return int(re.findall(r"CPU operators = (\d+)", printed)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=[""], help="the models whose names contain one of these")
    parser.add_argument("--target", default="ethos-u85")
    arguments = parser.parse_args()

    print("| Model | Layers on the CPU | Signal to noise, dB | Top-1, % | Float top-1, % |")
    print("|---|---:|---:|---:|---:|")
    for name, case in datasets.NPU_CASES.items():
        if not any(part in name for part in arguments.only):
            continue
        bench = Bench(name, case, arguments.work.resolve())
        result = bench.folder / f"{arguments.target}.tflite"
        call(
            OPFIT, "convert", bench.source, "-o", result, "--target", arguments.target, "--calibrate", bench.calibration
        )
        got = bench.outputs(result)[0]
        scores = [bench.top1(outputs) for outputs in (got, np.load(bench.expected))]
        cells = " | ".join("" if score is None else f"{score:.1f}" for score in scores)
        print(
            f"| {name} | {layers_on_cpu(result, arguments.target)} | {bench.decibels(got):.1f} | {cells} |", flush=True
        )


if __name__ == "__main__":
    main()
