"""TVM, which compiles the model for this CPU."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Runtime, import_first, import_numpy

if TYPE_CHECKING:
    from .runtime import Array


class Tvm(Runtime):
    @staticmethod
    def import_package() -> Any:
        return import_first("tvm", package="apache-tvm")

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.tvm = self.import_package()
        relax = import_first("tvm.relax", package="apache-tvm")
        if path.suffix.lower() == ".onnx":
            model = import_first("onnx", package="onnx").load(str(path))
            module = import_first("tvm.relax.frontend.onnx", package="apache-tvm").from_onnx(model)
        elif path.suffix.lower() == ".tflite":
            model = import_first("tflite", package="tflite").Model.GetRootAsModel(path.read_bytes(), 0)
            module = import_first("tvm.relax.frontend.tflite", package="apache-tvm").from_tflite(model)
        else:
            raise ValueError("TVM reads only ONNX and TFLite files")
        module = relax.transform.DecomposeOpsForInference()(module)
        if not reference:
            module = relax.get_pipeline("zero")(module)  # folds and fuses
        self.machine = relax.VirtualMachine(self.tvm.compile(module, target="llvm"), self.tvm.cpu())
        self._describe("TVM", self.tvm.__version__, "not fused" if reference else "fused")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        results = self.machine["main"](*map(self.tvm.runtime.tensor, inputs))
        parts = [results] if hasattr(results, "numpy") else results
        return [part.numpy() if hasattr(part, "numpy") else import_numpy().array(list(part), "int64") for part in parts]
