"""Finds the extension module, which binds the C++ API."""

import functools
import importlib
import importlib.util
import sys
from typing import Any

from .errors import BadInput
from .program import program

_NAME = f"{__package__}._native"


@functools.cache
def native() -> Any:
    """Imported on first use, so that the opfit command starts without it."""
    if not importlib.util.find_spec(_NAME):  # in a checkout, it is in the build folder
        sys.modules[__package__].__path__.append(str(program().parent / "python/opfit"))
    if not importlib.util.find_spec(_NAME):
        raise BadInput(f"opfit's extension module is not built for {sys.executable}; `pip install .` builds it")
    return importlib.import_module(_NAME)
