"""The commands as functions. Every flag is a keyword: `--stop-at a,b` is `stop_at=["a", "b"]`."""

from __future__ import annotations

import functools
import importlib
import json
import math
import numbers
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import samples
from .errors import BadInput, Error, Refused, VerificationFailed
from .files import PathLike
from .models import Model, model_file
from .results import Check, Comparison, Conversion, Inspection, Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from .accuracy import Report

    Data = PathLike | ArrayLike | Mapping[str, Any] | Iterable[Any]

Option = bool | float | PathLike | Iterable[Any] | None
Score = Callable[[Path], float]
Answer = TypeVar("Answer", bound=Result)

CALIBRATION_SAMPLES = 300
VERIFICATION_SAMPLES = 16


def convert(
    model: Model,
    output: PathLike,
    *,
    target: PathLike | None = None,
    quantize: str | None = None,
    calibrate: Data | None = None,
    calibration_samples: int = CALIBRATION_SAMPLES,
    max_drop: float | None = None,
    score: Score | str | None = None,
    data: Data | None = None,
    samples: int = VERIFICATION_SAMPLES,
    verify: bool = True,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Conversion:
    """Converts a model to the format that `output` ends in, and verifies the result.

    `score` gets the path of a candidate, and returns a number for which higher is better.
    """
    with _prepared(model, example_inputs, export, options) as job:
        result, errors = job.call(
            Conversion,
            "convert",
            {
                "output": output,
                "target": target,
                "quantize": quantize,
                "calibrate": job.sources("calibrate", calibrate, calibration_samples),
                "calibration_samples": calibration_samples,
                "max_drop": max_drop,
                "score": None if callable(score) else score,
                "data": job.sources("data", data, samples),
                "samples": samples,
                "no_verify": not verify,
            },
            score=score if callable(score) else None,
        )
    if not result.files:
        failure = VerificationFailed(f"{result}\n{errors}")
        failure.result = result
        raise failure
    return result


def check(
    model: Model,
    target: PathLike,
    *,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Check:
    """Says whether a model runs on a target, why not, and how to make it fit."""
    with _prepared(model, example_inputs, export, options) as job:
        return job.call(Check, "check", {"target": target})[0]


def inspect(
    model: Model, *, example_inputs: Any = None, export: Mapping[str, Any] | None = None, **options: Option
) -> Inspection:
    """Describes a model's inputs, outputs, ops, sizes and quantization."""
    with _prepared(model, example_inputs, export, options) as job:
        return job.call(Inspection, "inspect", {})[0]


def run(
    model: Model,
    data: Data | None = None,
    *,
    on: str | None = None,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> dict[str, NDArray[Any]]:
    """Runs a model. Returns its outputs by name and in order; those of several samples are stacked."""
    import numpy as np  # here, so that the opfit command starts without it

    with _prepared(model, example_inputs, export, options) as job:
        outputs = job.folder / "outputs.npz"
        sources = job.sources("data", example_inputs if data is None else data, None)
        job.call(Result, "run", {"data": sources, "on": on, "output": outputs})
        with np.load(outputs) as arrays:
            return dict(arrays)


def compare(
    reference: Model,
    model: Model | None = None,
    *,
    on: str | None = None,
    against: str | None = None,
    data: Data | None = None,
    samples: int = VERIFICATION_SAMPLES,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Comparison:
    """Compares two models, or one model on two runtimes."""
    with _prepared(reference, example_inputs, export, options) as job:
        if model is not None:
            job.models.append(model_file(model, job.folder / "tested", example_inputs, export))
        flags = {"on": on, "against": against, "data": job.sources("data", data, samples), "samples": samples}
        return job.call(Comparison, "compare", flags)[0]


def evaluate(config: PathLike, *models: Model, **options: Any) -> Report:
    """Measures the accuracy of one model, or of two side by side. The keywords are those of accuracy.Options."""
    from . import accuracy  # here, since it needs the extra opfit[eval]

    example_inputs, export = options.pop("example_inputs", None), options.pop("export", None)
    with tempfile.TemporaryDirectory(prefix="opfit-") as folder:
        paths = [
            model_file(model, Path(folder, f"model{number}"), example_inputs, export)
            for number, model in enumerate(models, 1)
        ]
        return accuracy.evaluate(config, *paths, **options)


class _Job:
    """One command, with a folder for the files that stand for what is in memory."""

    def __init__(self, folder: Path, model: str, options: Mapping[str, Option]) -> None:
        self.folder, self.models, self.options = folder, [model], options

    @functools.cached_property
    def input_names(self) -> list[str]:
        if cut := self.options.get("start_at"):
            return _value(cut).split(",")
        return [port["name"] for port in inspect(self.models[0]).inputs]

    def sources(self, role: str, data: Data | None, limit: int | None) -> list[str]:
        return [] if data is None else samples.sources(data, self.folder / role, lambda: self.input_names, limit)

    def call(
        self, kind: type[Answer], command: str, flags: Mapping[str, Any], score: Score | None = None
    ) -> tuple[Answer, str]:
        """Returns the result, and what the command has to add on standard error."""
        words = [command, *self.models, *_words(flags), *_words(self.options)]
        status, as_json, as_text, as_errors = importlib.import_module("._native", __package__).call(
            [os.fsencode(word) for word in words], score and functools.partial(_score_of, score)
        )
        fields = json.loads(as_json)
        errors = as_errors.decode(errors="replace").removeprefix("error: ").rstrip()
        if "error" in fields:
            error: Error = BadInput(errors) if status == BadInput.status else Refused(errors)
            error.layers = fields["unsupported"]
            raise error
        return kind(fields, as_text.decode(errors="replace")), errors


@contextmanager
def _prepared(
    model: Model, example_inputs: Any, export: Mapping[str, Any] | None, options: Mapping[str, Option]
) -> Iterator[_Job]:
    with tempfile.TemporaryDirectory(prefix="opfit-") as folder:
        yield _Job(Path(folder), model_file(model, Path(folder, "model"), example_inputs, export), options)


def _score_of(score: Score, path: bytes) -> float:
    value = float(score(Path(os.fsdecode(path))))
    if not math.isfinite(value):
        raise BadInput(f"the score function gave {value}")
    return value


def _value(value: Any) -> str:
    if samples.is_path(value):
        return os.fsdecode(value)
    value = value.tolist() if samples.is_array(value) else value
    if isinstance(value, Iterable):
        return ",".join(map(_value, value))
    return "?" if value is None else str(int(value) if isinstance(value, bool) else value)


def _words(options: Mapping[str, Any]) -> Iterator[str]:
    for keyword, value in options.items():
        flag = "--" + keyword.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={name}={_value(part)}" for name, part in value.items())
        elif isinstance(value, tuple | list) and not any(isinstance(part, numbers.Number) for part in value):
            yield from (f"{flag}={_value(part)}" for part in value)
        else:
            yield f"{flag}={_value(value)}"
