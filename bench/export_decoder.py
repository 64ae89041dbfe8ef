"""Exports a causal language model from Hugging Face to ONNX, with its key-value cache as inputs and outputs.

    python bench/export_decoder.py NAME FOLDER

Writes FOLDER/model.onnx and its tokenizer.json. Needs torch and transformers.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
import transformers

KINDS = ("key", "value")


class WithFlatCache(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(name: str, folder: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    caches = [f"{layer}.{kind}" for layer in range(config.num_hidden_layers) for kind in KINDS]
    new, old = 2, 3  # tokens in the example
    inputs = {
        "input_ids": (torch.ones(1, new, dtype=torch.int64), {1: "sequence_length"}),
        "attention_mask": (torch.ones(1, old + new, dtype=torch.int64), {1: "total_sequence_length"}),
        "position_ids": (torch.arange(old, old + new)[None], {1: "sequence_length"}),
    }
    outputs = {"logits": {1: "sequence_length"}}
    for cache in caches:
        example = torch.zeros(1, config.num_key_value_heads, old, config.head_dim)
        inputs[f"past_key_values.{cache}"] = example, {2: "past_sequence_length"}
        outputs[f"present.{cache}"] = {2: "total_sequence_length"}
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    torch.onnx.export(
        WithFlatCache(model).eval(),
        tuple(example for example, _ in inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={port: axes for port, (_, axes) in inputs.items()} | outputs,
        opset_version=18,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    export(arguments.name, arguments.folder)
