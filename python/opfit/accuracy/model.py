"""A model file on a runtime, with named inputs and outputs."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..api import convert, inspect
from ..errors import Error
from ..runner.loading import RUNTIMES
from ..session import Session
from .data import Array
from .errors import EvalError, blaming, shape_text

_OWN_RUNTIMES = {".xml": "openvino", ".onnx": "onnxruntime", ".tflite": "litert"}
_MODULES = {"openvino": "openvino", "onnxruntime": "onnxruntime", "litert": "ai_edge_litert"}
_STATEFUL_OPS = ("ReadValue", "VAR_HANDLE", "SEQUENCE_LSTM", "SEQUENCE_RNN", "SVDF", "RNN", "LSTM")

FORMATS = tuple(_OWN_RUNTIMES)


@contextmanager
def _as_eval_error() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise EvalError(str(error)) from error


@dataclass(frozen=True)
class Port:
    name: str
    type: str = "float32"
    shape: tuple[int, ...] | None = None  # -1 is dynamic
    scale: float | None = None
    zero_point: int = 0

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Port:
        shape, grid = entry.get("shape"), entry.get("quantization") or {"scales": [None], "zero_points": [0]}
        if len(grid["scales"]) != 1:
            raise EvalError(f"{entry['name']} has a scale for each channel; an input or output may have only one")
        known = None if shape is None else tuple(shape)
        return cls(entry["name"], entry["type"], known, grid["scales"][0], grid["zero_points"][0])

    def accepts(self, shape: Sequence[int]) -> bool:
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            own in (-1, got) for own, got in zip(self.shape, shape, strict=True)
        )

    def __str__(self) -> str:
        return self.type + ("" if self.shape is None else shape_text(self.shape))


@dataclass(frozen=True)
class ModelFile:
    path: Path
    runtime: str
    inputs: list[Port]
    outputs: list[Port]
    has_state: bool

    @classmethod
    def inspected(cls, path: Path, framework: str, runtime: str | None) -> ModelFile:
        with _as_eval_error():
            facts = inspect(path.absolute()).to_dict()
        if runtime is None:
            preferred = ["openvino"] * (framework == "openvino") + [_OWN_RUNTIMES[path.suffix.lower()]]
            runtime = next((name for name in preferred if importlib.util.find_spec(_MODULES[name])), "builtin")
        if runtime != "builtin" and runtime not in RUNTIMES:
            raise EvalError(f"there is no runtime {runtime}; there are builtin, {', '.join(RUNTIMES)}")
        inputs, outputs = ([Port.from_json(entry) for entry in facts[side]] for side in ("inputs", "outputs"))
        return cls(path.absolute(), runtime, inputs, outputs, any(op.endswith(_STATEFUL_OPS) for op in facts["ops"]))


class Model:
    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.session = self._load(file.path)
        self.runtime = self.session.runtime.removeprefix("the ")
        self.reshaped: tuple[dict[str, tuple[int, ...]], Session, object] | None = None

    def _load(self, path: Path) -> Session:
        with blaming(f"cannot load {self.file.path} on {self.file.runtime}"), _as_eval_error():
            return Session(path, on=self.file.runtime, in_process=True)

    def _session_for(self, inputs: dict[str, Array]) -> Session:
        """Only with allow_reshape_input do inputs arrive that the file does not accept."""
        if all(port.accepts(inputs[port.name].shape) for port in self.file.inputs):
            return self.session
        shapes = {name: value.shape for name, value in inputs.items() if value.ndim}
        if self.reshaped is None or self.reshaped[0] != shapes:
            folder = tempfile.TemporaryDirectory(prefix="opfit-")
            path = Path(folder.name, self.file.path.name)
            with _as_eval_error():
                convert(self.file.path, path, verify=False, shape=shapes)
            self.reshaped = (shapes, self._load(path), folder)
        return self.reshaped[1]

    def run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """Takes stored values and gives real ones. No sample sees another's state."""
        session = self._session_for(inputs)
        with blaming(f"{self.file.runtime} failed"), _as_eval_error():
            if self.file.has_state:
                session.reset()
            results = session.run([inputs[port.name] for port in self.file.inputs])
        outputs = {}
        for port in self.file.outputs:
            value = results[port.name]
            if port.scale is not None or value.dtype == np.float16:
                value = (value.astype(np.float32) - port.zero_point) * np.float32(port.scale or 1)
            outputs[port.name] = value
        return outputs
