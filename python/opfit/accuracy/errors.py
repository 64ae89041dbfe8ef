"""What can go wrong, and the words for it."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import BadInput


class EvalError(BadInput):
    """Bad usage or unreadable input: exit status 2."""


class Unsupported(EvalError):
    """The config names components or options that opfit lacks."""

    def __init__(self, message: str, lacks: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.lacks = lacks


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Says where a failure happened. The code inside may be OpenCV's or the user's, and raise anything."""
    try:
        yield
    except EvalError as error:
        raise EvalError(f"{culprit}: {error}") from error
    except Exception as error:
        raise EvalError(f"{culprit}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def suggestion(word: object, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(word), list(choices), n=1, cutoff=0.85)
    return f" (did you mean {close[0]}?)" if close else ""


def shape_text(shape: Iterable[int]) -> str:
    return "[" + ",".join("?" if size < 0 else str(size) for size in shape) + "]"


@functools.lru_cache(256)  # each step of each sample asks, and NumPy is slow to name a type
def _array_text(dtype: np.dtype[Any], shape: tuple[int, ...]) -> str:
    return f"{dtype}{shape_text(shape)}"


def described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _array_text(value.dtype, value.shape)
    if isinstance(value, dict):
        return ", ".join(f"{name} {described(part)}" for name, part in value.items())
    return type(value).__name__
