"""A Report as text, JSON and CSV."""

from __future__ import annotations

import csv
import dataclasses
import io
import math
from pathlib import Path
from typing import Any

from .results import Measurement, Report, Run, side_by_side
from .text import read_bytes, write_whole

_CSV_COLUMNS = (
    "model,launcher,device,dataset,tags,metric_name,metric_type,metric_value,metric_target,metric_scale,"
    "metric_postfix,dataset_size,ref,abs_threshold,rel_threshold,profiling_file\r\n"
)


def _number(value: float, unit: str, plain: bool, sign: str = "") -> str:
    if plain:
        return f"{value:{sign}}"
    return f"{100 * value:{sign}.2f}%" if unit == "%" else f"{value:{sign}.5g}{unit}"


def _metric_line(metric: Measurement, plain: bool) -> str:
    line = f"{metric.name}: {_number(metric.value, metric.unit, plain)}"
    if metric.reference is not None:
        verdict = {None: "", True: "OK: ", False: "FAILED: "}[metric.passed]
        line += f"  [{verdict}the reference is {_number(metric.reference, metric.unit, plain)}]"
    return line


def _comparison(first: Run, second: Run, plain: bool) -> list[str]:
    names = [Path(first.model).name, Path(second.model).name]
    rows = [["", *(names if names[0] != names[1] else ["first", "second"]), "difference"]]
    for one, other in side_by_side(first, second):
        values = [_number(metric.value, one.unit, plain) for metric in (one, other)]
        rows.append([one.name, *values, _number(other.value - one.value, one.unit, plain, "+")])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def as_text(report: Report, plain: bool) -> str:
    blocks = []
    for run in report.runs:
        lines = [f"{run.model} on {run.runtime}", f"{run.name}, {run.samples} samples of {run.dataset}"]
        lines += [f"  {line}" for line in [_metric_line(one, plain) for one in run.metrics] or run.first_sample]
        names = {metric.name for metric in run.metrics}
        own = [m.name for m in run.metrics if not (m.is_standard or m.is_part or f"{m.name}@standard" in names)]
        if own:
            lines.insert(2, f"As Accuracy Checker defines them: {', '.join(own)}. --standard adds the usual ones.")
        blocks.append(lines)
    blocks += [_comparison(first, second, plain) for first, second in report.pairs]
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items() if key != "plain_value"}
    if isinstance(value, list):
        return [_finite(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(report: Report) -> Any:
    runs = [dataclasses.asdict(run) for run in report.runs]
    metrics = [{**one, "model": run["model"], "dataset": run["dataset"]} for run in runs for one in run.pop("metrics")]
    differences = [
        {"name": a.name, "model": second.model, "first": a.value, "second": b.value, "difference": b.value - a.value}
        for first, second in report.pairs
        for a, b in side_by_side(first, second)
    ]
    return _finite({"metrics": metrics, "differences": differences, "runs": runs, "warnings": report.warnings})


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value


def append_csv(path: Path, report: Report) -> None:
    stream = io.StringIO()
    for run in report.runs:
        for metric in run.metrics:
            row: list[Any] = [run.name, run.framework, "CPU", run.dataset, "", metric.name, metric.type, metric.value]
            row += ["higher-better" if metric.higher_is_better else "higher-worse", 100 if metric.unit == "%" else 1]
            row += [metric.unit.strip(), run.samples, metric.reference, metric.abs_threshold, metric.rel_threshold, ""]
            csv.writer(stream).writerow(map(_as_cell, row))
    earlier = (read_bytes(path) if path.exists() else b"") or _CSV_COLUMNS.encode()
    write_whole(path, earlier + (b"" if earlier.endswith(b"\n") else b"\r\n") + stream.getvalue().encode())
