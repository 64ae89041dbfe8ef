"""Finds a runtime by its name, and loads a model on it."""

from __future__ import annotations

import importlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from .runtime import Runtime

# Each class is in the module that has the runtime's name.
RUNTIMES = {
    "onnxruntime": "OnnxRuntime",
    "litert": "LiteRt",
    "openvino": "OpenVino",
    "tvm": "Tvm",
    "tflite-micro": "TfliteMicro",
    "tensorflow": "TensorFlow",
    "keras": "Keras",
    "torch": "Torch",
}


def runtime_class(runtime: str) -> type[Runtime]:
    name = RUNTIMES[runtime]
    found: type[Runtime] = getattr(importlib.import_module("." + runtime.replace("-", "_"), __package__), name)
    return found


def load_model(runtime: str, path: Path, reference: bool = False) -> Runtime:
    return opened(path, lambda reachable: runtime_class(runtime)(reachable, reference))


def opened(path: Path, load: Callable[[Path], Runtime]) -> Runtime:
    """The runtimes take only UTF-8 paths, so any other is reached through a folder of links to the model's files."""
    if _is_utf8(str(path)):
        return load(path)
    links = tempfile.TemporaryDirectory(prefix="opfit-")
    for entry in path.absolute().parent.iterdir():
        Path(links.name, entry.name).symlink_to(entry)  # external data is found by its own name
        if entry.stem == path.stem and not _is_utf8(path.name):
            Path(links.name, quote(os.fsencode(entry.name))).symlink_to(entry)
    name = path.name if _is_utf8(path.name) else quote(os.fsencode(path.name))
    model = load(Path(links.name, name))
    model.links = links
    return model


def _is_utf8(path: str) -> bool:
    return os.fsencode(path) == path.encode(errors="replace")
