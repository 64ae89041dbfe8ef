"""Exports a language model, or Whisper, from Hugging Face to ONNX with a key-value cache.

    python export.py HuggingFaceTB/SmolLM2-135M-Instruct smol     # smol/model.onnx
    python export.py openai/whisper-tiny whisper                  # whisper/encoder.onnx and whisper/decoder.onnx

The tokenizer and the configs are saved beside them. It needs `pip install torch transformers onnx`.
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

Ports = dict[str, Any]


class Traced(torch.nn.Module):  # type: ignore[misc]
    """A function of a model, from tensors by name to tensors by name."""

    def __init__(self, model: Any, function: Callable[[Any, Ports], Ports], names: Iterable[str]) -> None:
        super().__init__()
        self.model, self.function, self.names = model, function, list(names)

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        return tuple(self.function(self.model, dict(zip(self.names, tensors, strict=True))).values())


def dynamic_axes(name: str) -> dict[int, str]:
    if name.startswith(("past_key_values.", "present.")):
        return {2: "total_sequence_length" if name.startswith("present") else "past_sequence_length"}
    if name == "attention_mask":
        return {1: "total_sequence_length"}
    return {1: "sequence_length"} if name in ("input_ids", "position_ids", "logits") else {}


def export(model: Any, function: Callable[[Any, Ports], Ports], inputs: Ports, path: Path) -> Ports:
    """Returns the outputs for `inputs`."""
    outputs = function(model, inputs)
    torch.onnx.export(
        Traced(model, function, inputs).eval(),
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: dynamic_axes(name) for name in inputs | outputs},
        opset_version=18,
        dynamo=False,
    )
    return outputs


def as_cache(ports: Ports, prefix: str) -> Any:
    cache, layer = transformers.DynamicCache(), 0
    while f"{prefix}.{layer}.key" in ports:
        cache.update(ports[f"{prefix}.{layer}.key"], ports[f"{prefix}.{layer}.value"], layer)
        layer += 1
    return cache


def as_ports(cache: Any, prefix: str) -> Ports:
    ports: Ports = {}
    for index, layer in enumerate(cache.layers):
        ports |= {f"{prefix}.{index}.key": layer.keys, f"{prefix}.{index}.value": layer.values}
    return ports


def predict(model: Any, ports: Ports) -> Ports:
    text = {name: ports[name] for name in ("input_ids", "attention_mask", "position_ids")}
    result = model(**text, past_key_values=as_cache(ports, "past_key_values"), use_cache=True)
    return {"logits": result.logits} | as_ports(result.past_key_values, "present")


def listen(model: Any, ports: Ports) -> Ports:
    """Goes on to the keys and values that the decoder attends to, so that they are computed once for a sound."""
    return as_ports(first_step(model, ports).cross_attention_cache, "heard")


def first_step(model: Any, ports: Ports) -> Any:
    return model(**ports, decoder_input_ids=torch.arange(5)[None], use_cache=True).past_key_values


def transcribe(model: Any, ports: Ports) -> Ports:
    caches = transformers.EncoderDecoderCache(as_cache(ports, "past_key_values"), as_cache(ports, "heard"))
    unread = torch.zeros(1, 1, model.config.d_model)  # its keys and values are in the cache
    result = model(decoder_input_ids=ports["input_ids"], encoder_outputs=(unread,), past_key_values=caches)
    return {"logits": result.logits} | as_ports(result.past_key_values.self_attention_cache, "present")


def export_language_model(name: str, folder: Path) -> Any:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    past = model(torch.arange(5)[None], use_cache=True).past_key_values
    inputs = {
        "input_ids": torch.arange(2)[None],
        "attention_mask": torch.ones(1, 7, dtype=torch.int64),
        "position_ids": torch.arange(5, 7)[None],
    }
    export(model, predict, inputs | as_ports(past, "past_key_values"), folder / "model.onnx")
    return model


def export_whisper(name: str, folder: Path) -> Any:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    extractor.save_pretrained(folder)
    sound = {"input_features": torch.zeros(1, extractor.feature_size, extractor.nb_max_frames)}
    heard = export(model, listen, sound, folder / "encoder.onnx")
    past = as_ports(first_step(model, sound).self_attention_cache, "past_key_values")
    export(model, transcribe, {"input_ids": torch.arange(2)[None]} | past | heard, folder / "decoder.onnx")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="the model's name on Hugging Face, or its folder")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    is_whisper = transformers.AutoConfig.from_pretrained(arguments.name).model_type == "whisper"
    with torch.no_grad():
        model = (export_whisper if is_whisper else export_language_model)(arguments.name, arguments.folder)
    model.generation_config.save_pretrained(arguments.folder)
    transformers.AutoTokenizer.from_pretrained(arguments.name).save_pretrained(arguments.folder)


if __name__ == "__main__":
    main()
