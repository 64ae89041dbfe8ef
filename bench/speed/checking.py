"""What `opfit check` costs: for the target that needs the longest search, and for all targets at once."""

from collections.abc import Iterator
from pathlib import Path

from bench.processes import OPFIT, Cost, best_of, call
from bench.speed.growth import converted
from bench.speed.models import JOBS, job_model


def checked(source: Path, *flags: str) -> Cost:
    return call(OPFIT, "check", source, *flags, statuses=(0, 1))  # 1: the model does not fit as it is


def one_target(work: Path) -> Iterator[str]:
    source = job_model(work, "SSD")
    check = best_of(checked, source, "--target", "tvm-2019")
    plain = best_of(converted, source, work / "ssd.tflite")
    yield "| The SSD | Time, s | CPU time, s | Peak, MB |"
    yield "|---|---:|---:|---:|"
    for label, cost in {"`check` for `tvm-2019`": check, "A plain conversion": plain}.items():
        yield f"| {label} | {cost.seconds:.3f} | {cost.cpu_seconds:.2f} | {cost.megabytes:.0f} |"
    yield f"| Ratio | {check.seconds / plain.seconds:.1f} | | {check.megabytes / plain.megabytes:.1f} |"


def all_targets(work: Path) -> Iterator[str]:
    yield "| Model | Time, s | CPU time, s | Peak, MB |"
    yield "|---|---:|---:|---:|"
    for name in JOBS:
        cost = best_of(checked, job_model(work, name))
        yield f"| {name} | {cost.seconds:.2f} | {cost.cpu_seconds:.2f} | {cost.megabytes:.0f} |"
