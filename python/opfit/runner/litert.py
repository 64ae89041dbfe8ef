"""LiteRT, or the older tflite-runtime."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Runtime, import_first, import_numpy, version_of

if TYPE_CHECKING:
    from .runtime import Array


class LiteRt(Runtime):
    @staticmethod
    def import_package() -> Any:
        return import_first("ai_edge_litert.interpreter", "tflite_runtime.interpreter", package="ai-edge-litert")

    def __init__(self, path: Path, reference: bool = False) -> None:
        module = self.import_package()
        # On Windows, LiteRT cannot open a path with accents.
        can_open = sys.platform != "win32" or str(path).isascii()
        self.model: dict[str, str | bytes] = (
            {"model_path": str(path)} if can_open else {"model_content": path.read_bytes()}
        )
        self.module = module
        self.signature: tuple[str, Sequence[str], Sequence[str]] | None = None
        kinds = module.OpResolverType
        plain = (kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES, "builtin kernels")
        resolver, mode = plain if reference else (kinds.AUTO, "default delegates")
        self._open(resolver)
        if reference and self._has_blockwise_weights():  # the builtin kernel for them is hundreds of times slower
            self._open(kinds.AUTO)
            mode = "default delegates"
        # The reference kernels define the rounding of quantized ops. For float ops they are only slower.
        elif reference and self._is_quantized():
            try:
                self._open(kinds.BUILTIN_REF)
                mode = "reference kernels"
            except (RuntimeError, ValueError):  # some ops have none
                self._open(resolver)
        self._describe("LiteRT", version_of(module), mode)

    def _open(self, resolver: Any) -> None:
        self.resolver = resolver
        self.interpreter = self.module.Interpreter(**self.model, experimental_op_resolver_type=resolver)
        # A dynamic model may not work at the sizes that stand in for the unknown ones.
        self.allocated = not any(-1 in port["shape_signature"] for port in self.interpreter.get_input_details())
        if self.allocated:
            self.interpreter.allocate_tensors()

    def _has_blockwise_weights(self) -> bool:
        return any(t["quantization_parameters"].get("block_size") for t in self.interpreter.get_tensor_details())

    def _is_quantized(self) -> bool:
        operators = self.interpreter._get_ops_details()
        computed = {int(index) for operator in operators for index in operator["outputs"]}
        return any(t["index"] in computed and t["quantization"][0] for t in self.interpreter.get_tensor_details())

    def choose_signature(self, key: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.signature = (key, inputs, outputs)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        if self.signature:
            key, input_names, output_names = self.signature
            feeds = {name: inputs[index] for index, name in enumerate(input_names)}
            results = self.interpreter.get_signature_runner(key)(**feeds)
            return [results[name] for name in output_names]
        ports = self.interpreter.get_input_details()
        for index, port in enumerate(ports):
            if tuple(port["shape"]) != inputs[index].shape:
                self.interpreter.resize_tensor_input(port["index"], inputs[index].shape)
                self.allocated = False
        if not self.allocated:  # allocating again would reset the state
            self.interpreter.allocate_tensors()
            self.allocated = True
        for index, port in enumerate(ports):
            self.interpreter.set_tensor(port["index"], inputs[index])
        self.interpreter.invoke()
        return [self._result(port) for port in self.interpreter.get_output_details()]

    def _result(self, port: dict[str, Any]) -> Any:
        if 0 in port["shape"]:  # an empty tensor of dynamic size has no memory, and get_tensor refuses it
            return import_numpy().empty(port["shape"], port["dtype"])
        return self.interpreter.get_tensor(port["index"])

    def reset(self) -> None:
        self._open(self.resolver)  # reset_all_variables leaves resource variables as they are
