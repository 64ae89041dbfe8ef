"""A verified conversion, beside a script that only loads and runs the same two files."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bench.processes import OPFIT, Cost, call, remove
from bench.speed.models import model_file

RUNS = 5


def shapes_of_calls(report: str) -> list[str]:
    """The report names each size once, and only if it is dynamic. The further calls have the first size."""
    result = json.loads(report)
    check = result["verification"]
    fixed = ",".join(map(str, result["source"]["inputs"][0]["shape"]))
    shapes = re.findall(r"\[([\d,]+)\]", check["inputs"][0]) or [fixed]
    return shapes[:1] * int(check["samples"] - len(shapes)) + shapes


def kilobytes_of_family(process: str) -> int:
    """The proportional set size, which counts a page once however many of them share it."""
    folder = Path("/proc", process)
    with suppress(OSError):  # it has ended
        children = [child for path in folder.glob("task/*/children") for child in path.read_text().split()]
        own = re.findall(r"^Pss: +(\d+)", (folder / "smaps_rollup").read_text(), re.MULTILINE)
        return sum(map(int, own)) + sum(map(kilobytes_of_family, children))
    return 0


def peak_megabytes(command: list[object]) -> float:
    """Of the program and its children together. Watching slows them down, so this run is not timed."""
    peak = 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, kilobytes_of_family(str(process.pid)))
            time.sleep(0.002)
    return peak * 1024 / 1e6


def verifying(work: Path) -> Iterator[str]:
    yield "| Model | To | opfit, s | Script, s | Ratio | Ratio of CPU time | opfit, MB | Script, MB | Model, MB |"
    yield "|---|---|---:|---:|---:|---:|---:|---:|---:|"
    (work / "verified").mkdir(exist_ok=True)
    for name in ("YOLOX-Nano", "ResNet-50", "MiniLM"):
        for suffix in (".tflite", ".xml"):
            source, target = model_file(work, name), work / "verified" / f"{name}{suffix}"
            ours: list[object] = ["env", f"OPFIT_PYTHON={sys.executable}", OPFIT, "convert", source, "-o", target]
            shapes = shapes_of_calls(call(*ours, "--json").printed)
            theirs: list[object] = [sys.executable, Path(__file__).with_name("plain_run.py"), source, target, *shapes]
            costs: list[tuple[Cost, Cost]] = []
            for _ in range(RUNS):  # in turns, so that a busy moment hits both alike
                remove(target)
                costs.append((call(*ours), call(*theirs)))
            own, other = (min(cost.seconds for cost in side) for side in zip(*costs, strict=True))
            own_cpu, other_cpu = (min(cost.cpu_seconds for cost in side) for side in zip(*costs, strict=True))
            times = f"{own:.2f} | {other:.2f} | {own / other:.2f} | {own_cpu / other_cpu:.2f}"
            memory = f"{peak_megabytes(ours):.0f} | {peak_megabytes(theirs):.0f} | {source.stat().st_size / 1e6:.0f}"
            remove(target)
            yield f"| {name} | {suffix} | {times} | {memory} |"
