"""What all adapters share."""

from __future__ import annotations

import re

import numpy as np

from ..components import Kind
from ..data import Array
from ..errors import EvalError

ADAPTERS = Kind("adapter", arguments=1)

Outputs = dict[str, Array]


def bare_name(name: str) -> str:
    """Without the suffix that one format gives a tensor and another does not."""
    return re.sub(r"(:0|/sink_port_0)$", "", name)


def output(outputs: Outputs, name: str | None = None) -> Array:
    """The output of that name, or the first."""
    if name is None:
        return next(iter(outputs.values()))
    found = [name] if name in outputs else [key for key in outputs if bare_name(key) == bare_name(name)]
    if len(found) != 1:
        raise EvalError(f"the model has no output {name}")
    return outputs[found[0]]


def rows_of(array: Array, width: int) -> Array:
    if array.ndim == 0 or array.shape[-1] != width:
        raise EvalError(f"needs rows of {width} numbers")
    return array.reshape(-1, width)


def before_end_mark(rows: Array) -> Array:
    """A row that starts with -1 ends a list of fixed length."""
    return np.asarray(rows[np.cumsum(rows[:, 0] == -1) == 0])


def from_centres(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def cell_origins(rows: int, columns: int) -> Array:
    """(x, y) of each cell, row by row."""
    return np.indices((rows, columns))[::-1].reshape(2, -1).T


def sigmoid(values: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -values)))


def softmax(values: Array, axis: int | None = -1) -> Array:
    powers = np.exp(values - values.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))
