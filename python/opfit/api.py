"""The commands as functions. Every flag is a keyword: `--stop-at a,b` is `stop_at=["a", "b"]`."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import keywords
from .errors import BadInput, VerificationFailed, message_of, printable
from .files import PathLike
from .keywords import Option, as_text, set_options
from .models import Model, as_file
from .native import native
from .results import Check, Comparison, Conversion, Diagnosis, Generation, Inspection, Result, Survey
from .samples import sources

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from .accuracy import Report

    Data = PathLike | ArrayLike | Mapping[str, Any] | Iterable[Any]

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
    report: PathLike | None = None,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Conversion:
    """Converts a model to the format that `output` ends in, and verifies the result.

    `score` gets the path of a candidate, and returns a number for which higher is better.
    """
    settings = native().ConvertOptions()
    named = {
        "output": output,
        "target": target,
        "quantize": quantize,
        "calibration_samples": calibration_samples,
        "max_drop": max_drop,
        "score": None if callable(score) else score,
        "samples": samples,
        "no_verify": not verify,
    }
    set_options(settings, keywords.CONVERT, named | options)
    if callable(score):
        settings.calibration.set_score(functools.partial(_score_of, score))
    with as_file(model, example_inputs, export) as settings.model:
        names, held = _input_names(settings.model, options.get("start_at")), settings.verify.data
        settings.calibration.sources = sources(calibrate, "calibrate", held, names, calibration_samples)
        held.sources = sources(data, "data", held, names, samples)
        answer, why = native().convert(settings, as_text(report or ""))
    result = _result(Conversion, answer)
    if not result.files:
        failure = VerificationFailed(f"{result}\n{message_of(why)}")
        failure.result = result
        raise failure
    return result


@overload
def check(model: Model, target: PathLike, **options: Any) -> Check: ...
@overload
def check(model: Model, target: None = None, **options: Any) -> Survey: ...


def check(
    model: Model,
    target: PathLike | None = None,
    *,
    report: PathLike | None = None,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Check | Survey:
    """Says whether a model runs on a target, why not, and how to make it fit. Without a target, it does so for all."""
    settings = native().CheckOptions()
    set_options(settings, keywords.CHECK, {"target": target, **options})
    with as_file(model, example_inputs, export) as settings.model:
        answer = native().check(settings, as_text(report or ""))
    return _result(Check, answer) if settings.target else _result(Survey, answer)


def inspect(
    model: Model, *, example_inputs: Any = None, export: Mapping[str, Any] | None = None, **options: Option
) -> Inspection:
    """Describes a model's inputs, outputs, ops, sizes and quantization."""
    settings = native().InspectOptions()
    set_options(settings, keywords.INSPECT, options | ({"graph": "file"} if options.get("graph") is True else {}))
    with as_file(model, example_inputs, export) as settings.model:
        return _result(Inspection, native().inspect(settings))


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
    settings = native().RunOptions()
    set_options(settings, keywords.RUN, {"on": on, **options})
    with as_file(model, example_inputs, export) as settings.model:
        given = example_inputs if data is None else data
        settings.data.sources = sources(given, "data", settings.data, _input_names(settings.model), None)
        return dict(native().run(settings))


def generate(
    model: PathLike,
    prompt: str = "",
    *,
    encoder: PathLike | None = None,
    data: Data | None = None,
    **options: Option,
) -> Generation:
    """Lets a decoder continue `prompt`, or say what `encoder` makes of `data`. It takes the keywords of `run`."""
    if not prompt and not encoder:
        raise BadInput("generate needs a prompt or an encoder")
    settings = native().RunOptions()
    set_options(settings, keywords.RUN, {"prompt": prompt, "encoder": encoder, **options})
    settings.model = as_text(model)
    settings.data.sources = sources(data, "data", settings.data, _input_names(as_text(encoder or model)), None)
    run = _result(Result, native().generate(settings)).to_dict()
    fields = run["generated"] | {key: run[key] for key in ("runtime", "seconds", "notes")}
    return Generation(fields, fields["text"])


def compare(
    reference: Model,
    model: Model | None = None,
    *,
    on: str | None = None,
    against: str | None = None,
    data: Data | None = None,
    samples: int = VERIFICATION_SAMPLES,
    report: PathLike | None = None,
    example_inputs: Any = None,
    export: Mapping[str, Any] | None = None,
    **options: Option,
) -> Comparison:
    """Compares two models, or one model on two runtimes."""
    settings = native().CompareOptions()
    set_options(settings, keywords.COMPARE, {"on": on, "against": against, "samples": samples, **options})
    with ExitStack() as files:
        settings.reference = files.enter_context(as_file(reference, example_inputs, export))
        if model is not None:
            settings.model = files.enter_context(as_file(model, example_inputs, export, "tested"))
        held = settings.verify.data
        held.sources = sources(data, "data", held, _input_names(settings.reference), samples)
        return _result(Comparison, native().compare(settings, as_text(report or "")))


def evaluate(config: PathLike, *models: Model, **options: Any) -> Report:
    """Measures the accuracy of one model, or of two side by side. The keywords are those of accuracy.Options."""
    try:
        from . import accuracy
    except ImportError as error:
        raise BadInput(f"evaluate needs the extra opfit[eval]: {error}") from error

    example_inputs, export = options.pop("example_inputs", None), options.pop("export", None)
    with ExitStack() as files:
        paths = [
            files.enter_context(as_file(model, example_inputs, export, f"model{number}"))
            for number, model in enumerate(models, 1)
        ]
        return accuracy.evaluate(config, *paths, **options)


def doctor() -> Diagnosis:
    """Says which runtimes and compilers are there, and how to get the others."""
    return _result(Diagnosis, native().doctor())


def install(name: str, *, yes: bool = False) -> Result:
    """Sets up a vendor's compiler. `yes` accepts its licence; without that, BadInput gives the size and the licence."""
    return _result(Result, native().install(name, yes is True))


def _result(result_type: type[Answer], report: tuple[str, str]) -> Answer:
    fields, text = map(printable, report)
    return result_type(json.loads(fields), text)


def _input_names(model: str, start_at: Option = None) -> Callable[[], list[str]]:
    """Reads the model only if the names are needed, and then once."""
    if start_at:
        return lambda: as_text(start_at).split(",")
    return functools.cache(lambda: [port["name"] for port in inspect(model).inputs])


def _score_of(score: Score, path: str) -> float:
    value = float(score(Path(path)))
    if not math.isfinite(value):
        raise BadInput(f"the score function gave {value}")
    return value
