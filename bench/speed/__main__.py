"""Measures opfit beside its peers, in the same run, and prints the tables of docs/speed.md.

    python -m bench.speed --work DIR [PART ...]

Needs GNU time, python3.12 (for onnx2tf), 20 GB of disk and an idle machine. DIR gets the models, and an environment for
each peer, and the README's chart, speed.svg.
"""

import argparse
from pathlib import Path

from bench.speed.checking import all_targets, one_target
from bench.speed.conversion import beside_cp, conversion, latency
from bench.speed.engine import engine
from bench.speed.growth import growth, huge
from bench.speed.quantizing import quantizing, quantizing_tflite
from bench.speed.verifying import verifying

CONVERTING = (conversion, beside_cp, growth, huge, one_target, all_targets)
RUNNING = (latency, engine, verifying, quantizing, quantizing_tflite)
PARTS = {part.__name__: part for part in CONVERTING + RUNNING}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or PARTS:
        for line in PARTS[name](arguments.work.resolve()):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
