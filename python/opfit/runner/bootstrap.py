"""Goes on Python's command line, which has no room for the other modules, and reads those from standard input.

They come as a 64-bit little-endian length, and then each file's name and text, with a zero byte after each.
"""

from __future__ import annotations

import importlib.machinery
import os
import sys
from types import ModuleType

PACKAGE = "opfit_runner"
READY = b"\nopfit runner 2\n"


def read(size: int) -> bytes:
    """Without a buffer, which would swallow the first request."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit()
    return data


class Importer:
    def __init__(self, files: list[str]) -> None:
        names = (f"{PACKAGE}.{name[:-3]}".replace(".__init__", "") for name in files[:-1:2])
        self.texts = {name: files[2 * index + 1] for index, name in enumerate(names)}

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in self.texts:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.texts[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


if __name__ == "__main__":
    os.write(1, READY)
    sys.meta_path.insert(0, Importer(read(int.from_bytes(read(8), "little")).decode().split("\0")))
    importlib.import_module(f"{PACKAGE}.process").serve()
