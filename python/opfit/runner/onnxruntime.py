"""ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Missing, Runtime, import_first
from .saturation import would_saturate

if TYPE_CHECKING:
    from .runtime import Array


class OnnxRuntime(Runtime):
    @staticmethod
    def import_package() -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        return import_first("onnxruntime", package="onnxruntime")

    def __init__(self, path: Path, reference: bool = False) -> None:
        ort = self.import_package()
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.x64quantprecision", "1")  # int8 would saturate without VNNI
        if __package__ == "opfit.runner":  # in a program with other threads, such as eval, idle ones must not spin
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        mode = "optimised"
        if reference and would_saturate(ort, path):  # that setting works through an optimisation of this level
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            options.add_session_config_entry("session.disable_quant_qdq", "1")
            mode = "partly optimised, so as not to saturate"
        elif reference:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            mode = "not optimised"
        try:
            self.session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:
            if "Unsupported model IR version" in str(error) or "is under development" in str(error):
                raise Missing(f"ONNX Runtime {ort.__version__} is older than this file's opset") from error
            raise
        self._describe("ONNX Runtime", ort.__version__, mode)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = {port.name: inputs[index] for index, port in enumerate(self.session.get_inputs())}
        return list(self.session.run(None, feeds))
