"""The interpreter of tflite-micro."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Runtime, import_first, version_of

if TYPE_CHECKING:
    from .runtime import Array


class TfliteMicro(Runtime):
    @staticmethod
    def import_package() -> Any:
        return import_first("tflite_micro.python.tflite_micro.runtime", package="tflite-micro")

    def __init__(self, path: Path, reference: bool = False) -> None:
        module = self.import_package()
        self.interpreter = module.Interpreter.from_file(str(path), arena_size=2**28 + 4 * path.stat().st_size)
        self.output_count = _tflite_output_count(path.read_bytes())
        self._describe("tflite-micro", version_of(module), "reference kernels")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for index, value in enumerate(inputs):
            self.interpreter.set_input(value, index)
        self.interpreter.invoke()
        return [self.interpreter.get_output(index) for index in range(self.output_count)]

    def reset(self) -> None:
        self.interpreter.reset()


def _tflite_output_count(model: bytes) -> int:
    """The length of subgraphs[0].outputs, which tflite-micro's interpreter does not tell."""

    def number(code: str, at: int) -> int:
        return int(struct.unpack_from(code, model, at)[0])

    def follow(at: int) -> int:
        return at + number("<I", at)

    def third_field(table: int) -> int:
        return follow(table + number("<H", table - number("<i", table) + 8))

    return number("<I", third_field(follow(third_field(follow(0)) + 4)))
