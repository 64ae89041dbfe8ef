"""What an evaluation found."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Measurement:
    """`value` is unscaled: 0.75, not 75%. `passed` is None without a reference and a threshold."""

    name: str
    type: str
    value: float
    unit: str
    higher_is_better: bool
    parts: dict[str, float] = field(default_factory=dict)
    reference: float | None = None
    abs_threshold: float | None = None
    rel_threshold: float | None = None
    passed: bool | None = None
    is_part: bool = False
    is_standard: bool = True
    plain_value: float = 0.0  # without the standard deviation that Accuracy Checker mixes into one number


@dataclass
class Run:
    """One model file on one data set."""

    name: str
    model: str
    framework: str
    runtime: str
    dataset: str
    samples: int
    metrics: list[Measurement] = field(default_factory=list)
    first_sample: list[str] = field(default_factory=list)


@dataclass
class Report:
    runs: list[Run]
    warnings: list[str]
    pairs: list[tuple[Run, Run]] = field(default_factory=list)  # the first model's run, and another's on the same data

    @property
    def metrics(self) -> dict[str, float]:
        """Of the first run."""
        return {metric.name: metric.value for metric in self.runs[0].metrics}

    @property
    def passed(self) -> bool:
        return all(metric.passed is not False for run in self.runs for metric in run.metrics)


def side_by_side(first: Run, second: Run) -> list[tuple[Measurement, Measurement]]:
    others: dict[str, list[Measurement]] = {}  # metrics without a name of their own share their type's
    for metric in second.metrics:
        others.setdefault(metric.name, []).append(metric)
    return [(metric, others[metric.name].pop(0)) for metric in first.metrics if others.get(metric.name)]
