"""Converts the peers' int4 files of SmolLM2-135M to each format, and prints their size, accuracy and speed.

    python -m bench.decoding --work DIR [MODEL...]

Size and KL divergence are against each result's source. Speed is against the fastest peer's own file on that runtime.
Further files of the same model, such as opfit's own int4, are measured against the float model.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from .language_models import Decoder, file_bytes, float_model, load, peer_files
from .processes import OPFIT, ROOT, call

sys.path.insert(0, str(ROOT / "python"))

from opfit.runner.tokenizer import Tokenizer  # noqa: E402

RUNTIMES = {".onnx": "ONNX Runtime", ".xml": "OpenVINO", ".tflite": "LiteRT"}
SCORED_TOKENS = 300
PROMPT_TOKENS = 16
TIMED_TOKENS = 40


def scored_tokens(work: Path, text: Path) -> list[int]:
    return Tokenizer(float_model(work).with_name("tokenizer.json")).encode(text.read_text())[:SCORED_TOKENS]


def log_probabilities(decoder: Decoder, tokens: list[int]) -> Any:
    decoder.reset()
    logits = decoder.logits(tokens)
    logits = logits - logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def divergence(wanted: Any, decoder: Decoder, tokens: list[int]) -> float:
    """The mean KL divergence from the log-probabilities `wanted`."""
    return float((np.exp(wanted) * (wanted - log_probabilities(decoder, tokens))).sum(-1).mean())


def tokens_a_second(decoders: dict[Path, Decoder], tokens: list[int]) -> dict[Path, float]:
    """The decoders take turns, so that a busy moment slows them alike."""
    seconds: dict[Path, list[float]] = {path: [] for path in decoders}
    for decoder in decoders.values():
        decoder.reset()
        decoder.logits(tokens[:PROMPT_TOKENS])
    for token in tokens[PROMPT_TOKENS : PROMPT_TOKENS + TIMED_TOKENS]:
        for path, decoder in decoders.items():
            start = time.process_time()
            decoder.logits([token])
            seconds[path].append(time.process_time() - start)
    return {path: 1 / statistics.median(times) for path, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("models", type=Path, nargs="*", metavar="MODEL")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    peers = peer_files(work)
    tokens = scored_tokens(work, ROOT / "docs/architecture.md")

    rows = [(str(path), float_model(work), path) for path in arguments.models]
    for index, (name, source) in enumerate(peers.items()):
        for extension in RUNTIMES:
            rows.append((name, source, work / f"result{index}{extension}"))
            call(OPFIT, "convert", source, "-o", rows[-1][2], "--no-verify")
    expected = {source: log_probabilities(load(source), tokens) for source in {source for _, source, _ in rows}}

    print("| Source | Runtime | Size | KL | Tokens a second | Of the best peer's |\n|---|---|---|---|---|---|")
    for extension, runtime in RUNTIMES.items():
        own = [row for row in rows if row[2].suffix == extension]
        rivals = [path for path in peers.values() if path.suffix == extension]
        decoders = {path: load(path) for path in [*rivals, *(result for _, _, result in own)]}
        speeds = tokens_a_second(decoders, tokens)
        for name, source, result in own:
            kl = divergence(expected[source], decoders[result], tokens)
            share = f"{speeds[result] / max(speeds[path] for path in rivals):.0%}" if rivals else ""
            size = file_bytes(result) / file_bytes(source)
            print(f"| {name} | {runtime} | {size:.2f}x | {abs(kl):.4f} | {speeds[result]:.0f} | {share} |")


if __name__ == "__main__":
    main()
