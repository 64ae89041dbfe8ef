"""Exports pretrained models from Hugging Face to ONNX with PyTorch's own exporter.

    python bench/export_models.py FOLDER [NAME ...]

Needs torch, onnxscript, transformers and timm. Files that are already there are kept.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import timm
import torch
import transformers


@dataclass
class Export:
    module: Any
    inputs: dict[str, Any]
    output: str
    dynamic: dict[int, str] = field(default_factory=dict)  # the same axes of every input


def image(name: str) -> dict[str, Any]:
    return {name: torch.randn(1, 3, 224, 224)}


def classifier(name: str) -> Export:
    return Export(timm.create_model(name, pretrained=True), image("image"), "logits")


def vit() -> Export:
    module = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Export(module, image("pixel_values"), "logits")


def dinov2() -> Export:
    module = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    return Export(module, image("pixel_values"), "last_hidden_state")


def minilm() -> Export:
    module = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False)
    inputs = {"input_ids": torch.randint(1000, (2, 16)), "attention_mask": torch.ones(2, 16, dtype=torch.int64)}
    return Export(module, inputs, "last_hidden_state", {0: "batch", 1: "sequence"})


def whisper_encoder() -> Export:
    module = transformers.AutoModel.from_pretrained("openai/whisper-tiny").get_encoder()
    return Export(module, {"input_features": torch.randn(1, 80, 3000)}, "last_hidden_state")


def wav2vec2() -> Export:
    module = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    return Export(module, {"input_values": torch.randn(1, 32000)}, "logits")


MODELS: dict[str, Callable[[], Export]] = {
    "resnet18": lambda: classifier("resnet18.a1_in1k"),
    "resnet50": lambda: classifier("resnet50.a1_in1k"),
    "mobilenetv4": lambda: classifier("mobilenetv4_conv_small.e2400_r224_in1k"),
    "vit_tiny": lambda: classifier("vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
    "deit_tiny": lambda: classifier("deit_tiny_patch16_224.fb_in1k"),
    "dinov2_small": dinov2,
    "minilm": minilm,
    "whisper_encoder": whisper_encoder,
    "vit_base": vit,
    "wav2vec2_base": wav2vec2,
}


def write(export: Export, path: Path) -> None:
    torch.onnx.export(
        export.module.eval(),
        tuple(export.inputs.values()),
        path,
        input_names=list(export.inputs),
        output_names=[export.output],
        dynamic_shapes=[export.dynamic] * len(export.inputs) if export.dynamic else None,
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MODELS)}; default: all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or MODELS:
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            write(MODELS[name](), path)
        print(path)


if __name__ == "__main__":
    main()
