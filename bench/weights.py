"""Quantizes the weights of SmolLM2-135M in each mode and format, and prints size, accuracy and cost beside NNCF's.

    python -m bench.weights --work DIR --text FILE --calibrate FILE

KL divergence is against the float model, on the first 300 tokens of the text. The other file calibrates.
"""

import argparse
from pathlib import Path

from .decoding import RUNTIMES, divergence, log_probabilities, scored_tokens
from .language_models import NNCF, file_bytes, float_model, load
from .processes import OPFIT, Cost, call, environment, remove


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--calibrate", type=Path, required=True)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    source = float_model(work)
    tokens = scored_tokens(work, arguments.text)
    wanted = log_probabilities(load(source), tokens)

    def print_row(name: str, result: Path, cost: Cost) -> None:
        kl = divergence(wanted, load(result), tokens)
        figures = f"{file_bytes(result) / 1e6:.0f} | {kl:.3f} | {cost.seconds:.1f} | {cost.megabytes:.0f}"
        print(f"| {name} | {RUNTIMES[result.suffix]} | {figures} |", flush=True)
        remove(result)

    print("| Mode | Runtime | MB | KL | Seconds | Peak MB |\n|---|---|---|---|---|---|")
    result = work / "weights.xml"
    print_row("NNCF, int4", result, call(environment(work, "nncf") / "python", "-c", NNCF, source, result))
    for mode in (["int4"], ["int4", "--calibrate", str(arguments.calibrate)], ["dynamic"], ["int8-weights"]):
        for result in (work / f"weights{extension}" for extension in RUNTIMES):
            cost = call(OPFIT, "convert", source, "-o", result, "--no-verify", "--quantize", *mode)
            print_row(" ".join(mode), result, cost)


if __name__ == "__main__":
    main()
