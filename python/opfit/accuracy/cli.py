"""The `opfit eval` command."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import json
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .annotation import write_annotation
from .components import truth_value
from .config import check_config
from .errors import EvalError, Unsupported
from .evaluation import calibration_samples, converted_annotation, evaluate
from .options import Options
from .report import append_csv, as_json, as_text
from .results import Report, side_by_side
from .templates import TEMPLATES
from .text import write_whole

# Accuracy Checker's flags that change no result here.
_IGNORED_FLAGS = (
    *("--async_mode", "--num_requests", "--profile", "--profiler_logs_dir", "--profile_report_type", "--use_new_api"),
    *("--progress_interval", "--intermediate_metrics_results", "--metrics_interval", "--input_precision"),
    *("--inference_precision_hint", "--undefined_shapes_resolving_policy", "--model_type", "--store_only"),
)

_EXAMPLES = """Examples:
  opfit eval -c accuracy-check.yml -d dataset_definitions.yml -m model.xml -s data/
  opfit eval -c config.yml -m float.onnx int8.tflite --max_drop 0.01
  opfit eval -c config.yml -m model.onnx --dry_run
  opfit eval --template config > config.yml"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opfit eval",
        description="Score a model on a data set, from an Accuracy Checker config. Flags take - or _.",
        usage="%(prog)s -c CONFIG -m MODEL [FLAGS]",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def add(names: str, value: str | None, text: str, **more: Any) -> None:
        if value is None:  # Accuracy Checker's switches take a value
            more = {"nargs": "?", "const": True, "default": False, "type": truth_value} | more
        spellings = [spelling for name in names.split() for spelling in (name, name.replace("_", "-"))]
        parser.add_argument(*dict.fromkeys(spellings), metavar=value or "BOOL", help=text, **more)

    add("-c --config", "YAML", "the config")
    add("-d --definitions", "YAML", "the data sets that the config names (DEFINITIONS_FILE)")
    add("-m --models", "PATH", "a model or its folder; two are compared (MODELS_DIR)", nargs="+", action="extend")
    add("-s --source", "DIR", "the root of data and raw labels (DATA_DIR)", default=os.environ.get("DATA_DIR"))
    add("-a --annotations", "DIR", "the root of converted annotations", default=os.environ.get("ANNOTATIONS_DIR"))
    add("--model_attributes", "DIR", "another root for a converter's files")
    add("--on", "RUNTIME", "builtin, onnxruntime, litert, openvino, tvm or tflite-micro")
    add("-tf --target_framework", "NAME", "only this framework's launchers")
    add("-td --target_devices", "DEVICE", "CPU", nargs="+", default=())
    add("-tt --target_tags", "TAG", "only launchers with one of these tags", nargs="+", default=())
    add("-tb --target_backends", "NAME", "only launchers with one of these backends", nargs="+", default=())
    add("--layout", "NCHW", "the inputs' layout, where their shape does not tell")
    add("-ss --subsample_size", "N[%]", "score only so many samples")
    add("--shuffle", None, "choose them at random, with a fixed seed (true)", default=None)
    add("--subset_file", "YAML", "a list of the samples to score")
    add("--store_subset", None, "write that list instead of reading it")
    add("--check", None, "only load the config, and name what opfit lacks")
    add("--dry_run", None, "show each file, input and shape of the first sample")
    add("--standard", None, "add the usual definition of each metric where Accuracy Checker's differs")
    add("--max_drop", "X", "exit with 1 if the second model is worse than the first by more", type=float)
    add("--score", "METRIC", "print only this metric or the first, negated if lower is better", nargs="?", const="")
    add("--json", None, "print one JSON object")
    add("--csv_result", "FILE", "append the results to this table")
    add("-l --log_file", "FILE", "also write the results here")
    add("--ignore_result_formatting", None, "print values unscaled")
    add("--ignore_metric_reference", None, "do not compare with the config's references")
    add("--dump_predictions --stored_predictions", "DIR", "save each sample's prediction and truth as .npz")
    add("--save_inputs", "DIR", "only save each sample's inputs as .npz, for `convert --calibrate`")
    add("--save_annotation", "JSON", "only save the annotation in opfit's readable format")
    add("--template", "config|annotation", "print a file to start from", choices=list(TEMPLATES))
    add("--allow_pickle", None, "load pickled annotations and arrays, which can run code")
    add("--cluster", "ADDRESS", "spread the samples over the Dask cluster with this scheduler")
    add("--progress", "bar|none", "by default a bar, on a terminal")
    for flag in _IGNORED_FLAGS:
        add(flag, "X", argparse.SUPPRESS, nargs="*")
    return parser


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _as_npz(arrays: dict[str, Any]) -> bytes:
    """Compressed, since one-hot masks would otherwise fill a disk. NumPy's savez refuses the name "file"."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return stream.getvalue()


def _save_inputs(folder: Path, samples: Iterator[dict[str, Any]]) -> int:
    if any(folder.glob("*")):
        raise EvalError(f"{folder} is not empty, and its files would be taken for samples")
    written: list[Path] = []
    try:
        for arrays in samples:
            written.append(folder / f"{len(written):06}.npz")
            write_whole(written[-1], _as_npz(arrays))
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        raise
    return len(written)


def _one_score(report: Report, name: str) -> str:
    metrics = report.runs[0].metrics
    metric = next((metric for metric in metrics if name in ("", metric.name)), None)
    if metric is None:
        raise EvalError(f"there is no metric {name}; there are {', '.join(metric.name for metric in metrics)}")
    value = metric.value if metric.is_part else metric.plain_value
    return repr(value if metric.higher_is_better else -value)


def _within_drop(report: Report, most: float) -> bool:
    within = True
    for first, second in [pair for runs in report.pairs for pair in side_by_side(*runs) if not pair[0].is_part]:
        drop = (first.plain_value - second.plain_value) * (1 if first.higher_is_better else -1)
        if first.plain_value != second.plain_value and not drop <= most + 1e-12:
            print(f"error: {first.name} is worse by {drop:.5g}; --max-drop allows {most:g}", file=sys.stderr)
            within = False
    return within


def _run(given: argparse.Namespace) -> tuple[Any, str, bool]:
    """The result as JSON and as text, and whether the answer is yes."""
    if given.config is None:
        raise EvalError("needs a config: -c FILE. `opfit eval --template config` prints one")
    options: dict[str, Any] = {field.name: getattr(given, field.name, None) for field in dataclasses.fields(Options)}
    options |= {"on_warning": _warn, "progress": given.progress != "none" if given.progress else sys.stderr.isatty()}
    models = given.models or [os.environ[name] for name in ["MODELS_DIR"] if name in os.environ]
    for flag in _IGNORED_FLAGS:
        if getattr(given, flag[2:]) is not None:
            _warn(f"{flag} is not used")
    if given.check:
        warnings = check_config(given.config, **options)
        return {"metrics": [], "lacks": [], "warnings": warnings}, f"{given.config} loads", True
    if given.save_annotation:
        annotation = converted_annotation(given.config, Options(**options))
        write_annotation(Path(given.save_annotation), annotation)
        return {"metrics": [], "samples": len(annotation.samples)}, f"wrote {given.save_annotation}", True
    if given.save_inputs:
        count = _save_inputs(
            Path(given.save_inputs), calibration_samples(given.config, (models or ["."])[0], **options)
        )
        return {"metrics": [], "samples": count}, f"wrote {count} samples to {given.save_inputs}", True
    if given.max_drop is not None and len(models) < 2:
        raise EvalError("--max-drop compares two models: -m FIRST SECOND")

    report = evaluate(given.config, *models, dry_run=given.dry_run, **options)
    text = as_text(report, given.ignore_result_formatting)
    if given.log_file:
        write_whole(Path(given.log_file), f"{text}\n".encode())
    if given.dry_run:
        return as_json(report), text, True
    if given.csv_result:
        append_csv(Path(given.csv_result), report)
    if given.score is not None:
        return as_json(report), _one_score(report, given.score), True
    if given.max_drop is not None and not report.pairs:
        raise EvalError("--max-drop has nothing to compare: the models ran on different data sets")
    return as_json(report), text, (given.max_drop is None or _within_drop(report, given.max_drop)) and report.passed


def main(argv: Sequence[str] | None = None) -> int:
    """`argv` is what follows `opfit eval`. Returns the exit status."""
    given = argparse.Namespace(json=False)
    try:
        _parser().parse_args(argv, given)
        if given.template:
            print(TEMPLATES[given.template], end="")
            return 0
        with contextlib.redirect_stdout(sys.stderr):  # the user's functions may print
            result, text, passed = _run(given)
    except SystemExit as stop:
        return 2 if stop.code else 0
    except EvalError as error:
        print(f"error: {error}", file=sys.stderr)
        if given.json:
            lacks = error.lacks if isinstance(error, Unsupported) else ()
            print(json.dumps({"error": str(error), "status": error.status, "lacks": lacks}))
        return error.status
    except KeyboardInterrupt:
        return 130
    print(json.dumps(result, indent=2) if given.json else text)
    return 0 if passed else 1
