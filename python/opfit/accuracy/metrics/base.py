"""What all metrics share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..components import Kind
from ..data import TRUTH_KINDS, Frame, Meta
from ..errors import EvalError

METRICS = Kind("metric", arguments=2)


@dataclass
class Score:
    value: float
    parts: dict[str, float] = field(default_factory=dict)


class Metric:
    """Each sample is measured alone, perhaps on another machine; the summary sees the results in order.

    A dataclass's fields are its options. One with a field `standard` follows Accuracy Checker's own definition
    unless that is set.
    """

    truths: tuple[str, ...] = TRUTH_KINDS
    higher_is_better = True
    unit = "%"

    def measure(self, truth: Any, prediction: Any, frame: Frame) -> Any:
        raise NotImplementedError

    def summarize(self, measured: list[Any], meta: Meta) -> Score:
        return Score(float(np.mean(measured)))


def class_names(meta: Meta) -> dict[int, str]:
    if not meta.labels:
        raise EvalError("needs the classes: give the annotation `labels`, or the data set a dataset_meta_file")
    return meta.labels


def over_classes(values: dict[int, float], meta: Meta) -> Score:
    mean = float(np.mean(list(values.values()))) if values else 0.0
    return Score(mean, {meta.labels.get(label, str(label)): float(value) for label, value in values.items()})
