"""What the runtimes' classes share."""

from __future__ import annotations

import importlib
import platform
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]


class Missing(Exception):
    """A package that is not installed, or is too old."""


class BadUsage(Exception):
    """The request is at fault, and not the model."""


def import_first(*modules: str, package: str) -> Any:
    """The first of the modules that is installed."""
    causes = []
    for module in modules:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            causes.append(error)
    cause = causes[0]  # the others stand in for the first module
    raise Missing(f"{sys.executable} cannot import {package} ({cause}); `pip install {package}` adds it") from cause


def import_numpy() -> Any:
    return import_first("numpy", package="numpy")


def version_of(module: Any) -> str:
    """That of the package which the module belongs to."""
    return str(getattr(sys.modules[module.__name__.split(".")[0]], "__version__", "(version unknown)"))


class Ports(NamedTuple):
    """What to run of a framework's file, as opfit has read it. An inner tensor among the ports cuts the model."""

    signature: str
    inputs: list[str]
    outputs: list[str]
    file_inputs: list[str]  # these two in the file's order
    file_outputs: list[str]
    known_ops: list[str]  # those that opfit imports


class Runtime:
    """A loaded model. With `reference`, the runtime's optimisations are off. Either way it computes in float32."""

    description: str
    links: tempfile.TemporaryDirectory[str] | None = None  # lasts as long as the model that was loaded through it

    @staticmethod
    def import_package() -> Any:
        """Imports the vendor's package, where that does not depend on the model."""

    def __init__(self, path: Path, reference: bool = False) -> None:
        raise NotImplementedError

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Takes and gives stored values, in the file's order. State carries over from one call to the next."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forgets the state."""

    def choose_signature(self, key: str, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Later runs call this signature, with its ports in the given order."""
        raise ValueError("it runs only a file's first graph")

    def choose_ports(self, ports: Ports) -> None:
        """Comes before the first run of a framework's file."""
        raise ValueError("it reads no framework's files")

    def _describe(self, name: str, version: str, mode: str) -> None:
        self.description = f"{name} {version} ({platform.machine()} CPU, {mode})"
