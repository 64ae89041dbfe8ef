"""Scores a quantized model against its float source, on samples that did not calibrate it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bench import runtimes
from bench.quantize import datasets
from bench.quantize.tools import quantize


class Bench:
    def __init__(self, name: str, case: datasets.Case, work: Path) -> None:
        self.case, self.work, self.folder = case, work, work / name
        self.source = case.file(work)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.calibration, self.scoring, self.expected = (
            self.folder / f"{n}.npy" for n in ("calibration", "scoring", "float")
        )
        if not self.expected.exists():
            for path, stack in zip((self.calibration, self.scoring), datasets.samples(case), strict=True):
                np.save(path, stack)
            np.save(self.expected, self.outputs(self.source)[0])

    def outputs(self, path: Path) -> tuple[Any, int]:
        model = runtimes.load(path)
        results = [model.run([np.array(sample)]) for sample in np.load(self.scoring, mmap_mode="r")]
        return np.stack(results), model.products_in_float

    def top1(self, outputs: Any) -> float | None:
        if self.case.label_offset is None:
            return None
        return 100 * float(np.mean(outputs.argmax(-1).ravel() - self.case.label_offset == datasets.held_out_labels()))

    def decibels(self, outputs: Any) -> float:
        want = np.load(self.expected)
        noise = np.square(want - outputs.reshape(want.shape)).sum(dtype=np.float64)
        return float(10 * np.log10(np.square(want).sum(dtype=np.float64) / noise))

    def measure(self, tool: str, suffix: str, again: bool) -> dict[str, Any]:
        record = self.folder / f"{tool}{suffix}.json"
        if again or not record.exists():
            target = self.folder / f"{tool}{suffix}"
            try:
                quantize(tool, self.source, self.calibration, target, self.work)
                got, in_float = self.outputs(target)
            except RuntimeError as error:
                return {"failure": str(error)}
            figures = {"decibels": self.decibels(got), "top1": self.top1(got), "in_float": in_float}
            record.write_text(json.dumps(figures))
        return dict(json.loads(record.read_text()))
