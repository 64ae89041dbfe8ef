"""What the drivers share."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]


class UnknownChip(Exception):
    """The compiler has no chip of that name, so the model is not at fault."""


class Request(NamedTuple):
    model: Path
    chip: str
    wants_device_file: bool
    memory_limit: int | None  # in bytes


@dataclass
class Layer:
    name: str
    op: str
    reason: str = ""
    cycles: int = 0


class Build:
    """A compiled model. A driver subclasses it as `Driver`; the members are those of opfit/compilation.h."""

    description: str

    def __init__(self, request: Request) -> None:
        self.on_npu: list[Layer] = []
        self.on_cpu: list[Layer] = []
        self.npu_parts = 0
        self.cycles: int | None = None
        self.ram_bytes: int | None = None
        self.memory_bytes: dict[str, int] = {}
        self.notes: list[str] = []
        self.device_file = b""
        self._folder = tempfile.TemporaryDirectory()  # the compilers leave files in the current folder
        with _inside(self._folder.name):
            self.compile(request)

    def compile(self, request: Request) -> None:
        """Fills in the members, or raises an exception with the vendor's reason."""
        raise NotImplementedError

    def simulate(self, inputs: Sequence[Array]) -> list[Array]:
        raise ValueError("it has no simulator")

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with _inside(self._folder.name):
            return self.simulate(inputs)

    def reset(self) -> None:
        """The simulators keep no state."""

    def records(self) -> list[bytes]:
        """Each is a kind and its fields, with a zero byte between them. src/runtime/vendor_compiler.cpp reads them."""
        figures = {"parts": self.npu_parts, "cycles": self.cycles, "ram": self.ram_bytes}
        records: list[tuple[object, ...]] = [(kind, value) for kind, value in figures.items() if value is not None]
        for place, layers in (("npu", self.on_npu), ("cpu", self.on_cpu)):
            records += [(place, layer.name, layer.op, layer.reason, layer.cycles) for layer in layers]
        records += [("memory", kind, size) for kind, size in self.memory_bytes.items()]
        records += [("note", note) for note in self.notes]
        return ["\0".join(str(field).replace("\0", " ") for field in each).encode(errors="replace") for each in records]


@contextmanager
def _inside(folder: str) -> Iterator[None]:
    before = os.getcwd() if sys.platform == "win32" else os.open(".", os.O_RDONLY)  # which outlasts a rename
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
        if isinstance(before, int):
            os.close(before)


class Log:
    """Collects what Python and native code print to standard output within a `with` block."""

    text = ""

    def __enter__(self) -> Log:
        _flush()
        self._file, self._output = tempfile.TemporaryFile(), os.dup(1)
        os.dup2(self._file.fileno(), 1)
        return self

    def __exit__(self, *exception: object) -> None:
        _flush()
        os.dup2(self._output, 1)
        os.close(self._output)
        with self._file as file:
            file.seek(0)
            self.text = re.sub(r"\x1b\[[0-9;]*m|\r(?=\n)", "", file.read().decode(errors="replace"))  # colours, CRLF


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)  # C's buffers are apart from Python's
