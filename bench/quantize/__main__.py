"""Quantizes six models with opfit and with each vendor's own tool, from the same samples, and prints the table.

    python -m bench.quantize --work DIR [--only NAME] [--again]

Needs espeak-ng and GNU time. DIR gets the pretrained models, an environment for each peer, and the results, so
an interrupted run goes on where it stopped.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from bench import runtimes
from bench.quantize import datasets
from bench.quantize.tools import PEERS, quantize


class Bench:
    def __init__(self, name: str, case: datasets.Case, work: Path) -> None:
        self.case, self.work, self.folder = case, work, work / name
        self.source = case.file(work)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.calibration, self.scoring, self.expected = (
            self.folder / f"{n}.npy" for n in ("calibration", "scoring", "float")
        )
        if not self.expected.exists():
            for path, stack in zip((self.calibration, self.scoring), datasets.samples(case), strict=True):
                np.save(path, stack)
            np.save(self.expected, self.outputs(self.source)[0])

    def outputs(self, path: Path) -> tuple[Any, int]:
        model = runtimes.load(path)
        results = [model.run([np.array(sample)]) for sample in np.load(self.scoring, mmap_mode="r")]
        return np.stack(results), model.products_in_float

    def top1(self, outputs: Any) -> float | None:
        if self.case.label_offset is None:
            return None
        return 100 * float(np.mean(outputs.argmax(-1).ravel() - self.case.label_offset == datasets.held_out_labels()))

    def measure(self, tool: str, suffix: str, again: bool) -> dict[str, Any]:
        record = self.folder / f"{tool}{suffix}.json"
        if again or not record.exists():
            target = self.folder / f"{tool}{suffix}"
            try:
                quantize(tool, self.source, self.calibration, target, self.work)
                got, in_float = self.outputs(target)
            except RuntimeError as error:
                return {"failure": str(error)}
            want = np.load(self.expected)
            noise = np.square(want - got.reshape(want.shape)).sum(dtype=np.float64) / np.square(want).sum(
                dtype=np.float64
            )
            figures = {"decibels": -10 * np.log10(noise), "top1": self.top1(got), "in_float": in_float}
            record.write_text(json.dumps(figures))
        return dict(json.loads(record.read_text()))


def row(model: str, suffix: str, tool: str, result: dict[str, Any]) -> str:
    if "failure" in result:
        return f"| {model} | {suffix} | {tool} | failed: {result['failure']} | | |"
    top1 = "" if result["top1"] is None else f"{result['top1']:.1f}"
    return f"| {model} | {suffix} | {tool} | {result['decibels']:.1f} | {top1} | {result['in_float']} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=[""], help="the models whose names contain one of these")
    parser.add_argument("--to", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--tools", nargs="+", default=["opfit", "peers"], choices=["opfit", "peers"])
    parser.add_argument("--again", action="store_true", help="measure opfit anew")
    arguments = parser.parse_args()

    print("| Model | Format | Tool | Signal to noise, dB | Top-1, % | Products in float |")
    print("|---|---|---|---:|---:|---:|")
    for name, case in datasets.CASES.items():
        if not any(part in name for part in arguments.only):
            continue
        bench = Bench(name, case, arguments.work.resolve())
        if (top1 := bench.top1(np.load(bench.expected))) is not None:
            print(f"| {name} | | float | | {top1:.1f} | |")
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
