"""Decodes with SmolLM2-135M in each form of its caches, beside the exporter's own file on the same runtime.

    python -m bench.caches --work DIR

Prints tokens a second, and how many of 20 greedy tokens are those of the source on ONNX Runtime.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .decoding import tokens_a_second
from .language_models import PAST, Decoder, float_model, load, on_openvino
from .processes import OPFIT, ROOT, call

sys.path.insert(0, str(ROOT / "python"))

from opfit.runner.tokenizer import Tokenizer  # noqa: E402

SLOTS = 256
PROMPT = "<|im_start|>user\nWhat is the capital of France, and why?<|im_end|>\n<|im_start|>assistant\n"
GREEDY_TOKENS = 20


class StatefulDecoder(Decoder):
    def __init__(self, path: Path) -> None:
        import openvino

        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        self.request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
        order = {"beam_idx": np.zeros(1, np.int32)}
        super().__init__(
            ["input_ids", "attention_mask", "position_ids"],
            lambda feeds: {"logits": self.request.infer(feeds | order)[0]},
        )

    def reset(self) -> None:
        super().reset()
        self.request.reset_state()


class FixedDecoder(Decoder):
    """On LiteRT. A prompt must fit one call of prefill."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(str(path), num_threads=1)
        self.decode, self.prefill = map(interpreter.get_signature_runner, ("decode", "prefill"))

    def reset(self) -> None:
        self.length = 0
        ports = self.decode.get_input_details()
        self.caches = {name: np.zeros(ports[name]["shape"], np.float32) for name in ports if name.startswith(PAST)}
        self.prefill_tokens = self.prefill.get_input_details()["input_ids"]["shape"][1]

    def logits(self, tokens: list[int]) -> Any:
        run, steps = (self.decode, 1) if len(tokens) == 1 else (self.prefill, self.prefill_tokens)
        outputs = run(
            input_ids=np.array([tokens + [0] * (steps - len(tokens))], np.int64),
            attention_mask=(np.arange(SLOTS) < self.length + steps)[None].astype(np.int64),
            position_ids=self.length + np.arange(steps)[None],
            cache_position=np.array([self.length], np.int32),
            **self.caches,
        )
        self.length += len(tokens)
        self.caches = {name: outputs[name.replace(PAST, "present.")] for name in self.caches}
        return outputs["logits"][0, : len(tokens)]


def greedy(decoder: Decoder, tokens: list[int]) -> list[int]:
    decoder.reset()
    written: list[int] = []
    while len(written) < GREEDY_TOKENS:
        written.append(int(decoder.logits(written[-1:] or tokens)[-1].argmax()))
    return written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    work = parser.parse_args().work.resolve()
    source = float_model(work)
    tokenizer = Tokenizer(source.with_name("tokenizer.json"))
    prompt = tokenizer.encode(PROMPT)
    text = tokenizer.encode((ROOT / "docs/architecture.md").read_text())
    expected = greedy(load(source), prompt)

    # For each runtime: how it loads the exporter's file, and how each form's.
    Loader = Callable[[Path], Decoder]
    runtimes: dict[str, tuple[Loader | None, dict[str, Loader]]] = {
        ".onnx": (load, {"ports": load}),
        ".xml": (on_openvino, {"ports": load, "stateful": StatefulDecoder}),
        ".tflite": (None, {"ports": load, str(SLOTS): FixedDecoder}),
    }
    print("| Format | --kv-cache | Same tokens | Tokens a second | Of the exporter's file |\n|---|---|---|---|---|")
    for extension, (load_source, forms) in runtimes.items():
        decoders = {source: load_source(source)} if load_source else {}
        results = {form: work / f"caches_{form}{extension}" for form in forms}
        for form, result in results.items():
            call(OPFIT, "convert", source, "-o", result, "--kv-cache", form, "--no-verify")
            decoders[result] = forms[form](result)
        speeds = tokens_a_second(decoders, text)
        for form, result in results.items():
            same = int(np.cumprod(np.equal(greedy(decoders[result], prompt), expected)).sum())
            share = f"{speeds[result] / speeds[source]:.0%}" if load_source else ""
            print(f"| {extension} | {form} | {same} | {speeds[result]:.1f} | {share} |", flush=True)


if __name__ == "__main__":
    main()
