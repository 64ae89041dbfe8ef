"""OpenVINO's CPU device."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Ports, Runtime, import_first, import_numpy
from .tensorflow import saved_model_folder

if TYPE_CHECKING:
    from .runtime import Array


class OpenVino(Runtime):
    @staticmethod
    def import_package() -> Any:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, no usage is reported
        openvino = import_first("openvino", package="openvino")
        has_core = hasattr(openvino, "Core")  # from 2023.1 on
        return openvino if has_core else import_first("openvino.runtime", package="openvino")

    def __init__(self, path: Path, reference: bool = False) -> None:
        openvino = self.import_package()
        config = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
        core = openvino.Core()
        if reference:
            config["EXECUTION_MODE_HINT"] = "ACCURACY"
        supported = core.get_property("CPU", "SUPPORTED_PROPERTIES")
        self.config = {key: config[key] for key in config if key in supported}
        if reference:  # leaves out the int8 kernels, which saturate without VNNI; the property is not listed
            self.config["LP_TRANSFORMS_MODE"] = "NO"
        self.openvino, self.core, self.path = openvino, core, path
        self.part: Any = None  # of a TensorFlow model, which is compiled once its inputs' shapes are known
        self.shapes: list[tuple[int, ...]] | None = None
        self.request: Any = None
        self._describe("OpenVINO", openvino.get_version().split("-")[0], "accuracy mode" if reference else "float32")
        if path.is_dir() or path.suffix.lower() == ".pb":
            return
        weights = path.with_suffix(".BIN")  # OpenVINO itself looks only for .bin
        is_in_capitals = path.suffix.lower() == ".xml" and weights.exists() and not path.with_suffix(".bin").exists()
        self._compile(core.read_model(str(path), str(weights)) if is_in_capitals else str(path))

    def _compile(self, source: Any) -> None:
        self.model = self.core.compile_model(source, "CPU", self.config)
        self.request = self.model.create_infer_request()

    def choose_ports(self, ports: Ports) -> None:
        folder = saved_model_folder(self.path)
        whole = self.core.read_model(str(folder or self.path))

        def tensor(name: str) -> str:
            is_key = folder is not None and name in ports.file_inputs + ports.file_outputs
            return name if is_key or ":" in name else f"{name}:0"

        parameters = [whole.input(tensor(name)).get_node() for name in ports.inputs]
        results = [whole.add_outputs(tensor(name))[0].get_node() for name in ports.outputs]
        self.part = self.openvino.Model(results, whole.get_sinks(), parameters)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        shapes = [value.shape for value in inputs]
        if self.part is None and self.request is None:  # a .pb file of another format
            self._compile(str(self.path))
        if self.part is not None and shapes != self.shapes:
            self.shapes = None
            self.part.reshape({index: self.openvino.PartialShape(list(shape)) for index, shape in enumerate(shapes)})
            self._compile(self.part)
            self.shapes = shapes
        results = self.request.infer(list(inputs))
        return [import_numpy().array(results[port]) for port in self.model.outputs]

    def reset(self) -> None:
        for state in self.request.query_state() if self.request else []:
            state.reset()
