"""Turns a model in memory into a file."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from .errors import BadInput
from .files import PathLike


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class TorchModule(Protocol):
    training: bool


Model = PathLike | bytes | bytearray | memoryview | ModelProto | TorchModule


def is_torch_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


@contextmanager
def as_file(
    model: Model, example_inputs: Any = None, export: Mapping[str, Any] | None = None, stem: str = "model"
) -> Iterator[str]:
    """The model's own path, or else that of a temporary file, which is named `stem` with an extension."""
    if isinstance(model, str | os.PathLike):
        path = os.fspath(model)
        yield os.path.join(".", path) if path.startswith("-") else path  # reports quote it in commands
        return
    with tempfile.TemporaryDirectory(prefix="opfit-") as folder:
        yield write_model(model, Path(folder, stem), example_inputs, export or {})


def write_model(model: Any, stem: Path, example_inputs: Any, export: Mapping[str, Any]) -> str:
    if is_torch_module(model):
        return export_module(model, stem.with_suffix(".onnx"), example_inputs, export)
    content = model.SerializeToString() if hasattr(model, "SerializeToString") else model
    if not isinstance(content, bytes | bytearray | memoryview):
        raise BadInput(
            f"a model is a path, bytes, an onnx.ModelProto or a torch.nn.Module, not a {type(model).__name__}"
        )
    written = stem.with_suffix(".tflite" if content[4:8] == b"TFL3" else ".onnx")
    written.write_bytes(content)
    return str(written)


def export_module(module: Any, path: Path, example_inputs: Any, options: Mapping[str, Any]) -> str:
    if example_inputs is None:
        raise BadInput("a torch.nn.Module needs example_inputs: a tensor, or a tuple or a dict of its arguments")
    arguments: dict[str, Any]
    if isinstance(example_inputs, Mapping):
        arguments = {"args": (), "kwargs": dict(example_inputs)}
    else:
        arguments = {"args": tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)}
    modes = [(part, part.training) for part in module.modules()]
    try:
        sys.modules["torch"].onnx.export(module.eval(), f=str(path), **{"verbose": False, **arguments, **options})
    finally:
        for part, training in modes:
            part.training = training
    return str(path)
