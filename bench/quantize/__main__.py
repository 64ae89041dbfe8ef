"""Quantizes models with opfit and with each vendor's own tool, from the same samples, and prints the table.

    python -m bench.quantize --work DIR [--only NAME] [--again]

Needs espeak-ng and GNU time. DIR gets the pretrained models, an environment for each peer, and the results, so
an interrupted run goes on where it stopped.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from bench.quantize import datasets
from bench.quantize.scoring import Bench
from bench.quantize.tools import PEERS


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
