"""The user's own metrics: a function, a formula or a command."""

from __future__ import annotations

import ast
import io
import operator
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import shell
from ..annotation import files_of
from ..components import Step
from ..data import Frame, Meta, flattened
from ..errors import EvalError
from .base import METRICS, Metric, Score
from .distances import known_values, named_pairs

_FUNCTIONS = ("abs", "sqrt", "exp", "log", "log10", "mean", "median", "sum", "min", "max", "minimum", "maximum")
_OPERATORS: dict[type, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Eq: operator.eq},
}


def as_npz(truth: Any, prediction: Any, files: list[str]) -> bytes:
    stream = io.BytesIO()
    arrays: dict[str, Any] = flattened("truth", truth) | flattened("prediction", prediction) | flattened("files", files)
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


class _Averaged(Metric):
    unit = ""

    def summarize(self, measured: list[float | None], meta: Meta) -> Score:
        values = [value for value in measured if value is not None]
        if not values:
            raise EvalError("no sample gave a number")
        return Score(float(np.mean(values)))


@dataclass
class UserFunction(_Averaged):
    step: Step

    def measure(self, truth: Any, prediction: Any, frame: Frame) -> float | None:
        value = self.step(truth, prediction, frame=frame)
        if np.size(value) != 1:
            raise EvalError("must return one number for a sample, or None to leave it out")
        return None if value is None else float(np.asarray(value).item())


def _computed(node: ast.expr, names: dict[str, Any]) -> Any:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.Name) and node.id in names:
        return names[node.id]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_computed(node.operand, names)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_computed(node.left, names), _computed(node.right, names))
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _OPERATORS:
        return 1.0 * _OPERATORS[type(node.ops[0])](_computed(node.left, names), _computed(node.comparators[0], names))
    if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in _FUNCTIONS and not node.keywords:
        if len(node.args) != (2 if name.endswith("imum") else 1):
            raise EvalError(f"{ast.unparse(node)} has the wrong number of arguments")
        return getattr(np, name)(*(_computed(argument, names) for argument in node.args))
    raise EvalError(f"cannot compute {ast.unparse(node)}; a formula has truth, prediction and {', '.join(_FUNCTIONS)}")


@METRICS.add("formula")
@dataclass
class Formula(_Averaged):
    formula: str
    truths = ("depth", "values", "picture", "mask")

    def measure(self, truth: Any, prediction: Any, frame: Frame) -> float | None:
        pairs = list(named_pairs(truth, prediction).values())
        if len(pairs) != 1:
            raise EvalError("a formula takes one array of truth; a Python function can take several")
        truth, prediction = known_values(*pairs[0])
        tree = ast.parse(self.formula.strip(), mode="eval").body
        return float(np.mean(_computed(tree, {"truth": truth, "prediction": prediction}))) if truth.size else None


@METRICS.add("command")
@dataclass
class Command(Metric):
    """`{}` is a folder with a .npz for each sample; the command prints its number last."""

    command: str
    unit = ""

    def measure(self, truth: Any, prediction: Any, frame: Frame) -> bytes:
        return as_npz(truth, prediction, files_of(frame.sample))

    def summarize(self, measured: list[bytes], meta: Meta) -> Score:
        with tempfile.TemporaryDirectory(prefix="opfit-") as folder:
            for index, contents in enumerate(measured):
                Path(folder, f"{index:06}.npz").write_bytes(contents)
            words = [word.replace("{}", folder) for word in shell.split(self.command)]
            printed = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
        if not printed:
            raise EvalError(f"`{self.command}` printed no number")
        return Score(float(printed[-1]))
