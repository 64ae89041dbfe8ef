"""Metrics that count right labels, of pictures or of pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array, Frame, Meta
from ..errors import EvalError, described
from .base import METRICS, Metric, Score, class_names, over_classes


@METRICS.add("accuracy")
@dataclass
class Accuracy(Metric):
    top_k: int = 1
    truths = ("label",)

    def measure(self, truth: int, prediction: Any, frame: Frame) -> bool:
        if np.ndim(prediction) == 0:
            return bool(prediction == truth)
        scores = np.ravel(prediction)
        if not 0 <= truth < len(scores) or self.top_k < 1:
            raise EvalError(f"the label is {truth} and top_k {self.top_k}, but the model has {len(scores)} classes")
        count = min(self.top_k, len(scores))
        best = [scores.argmax()] if count == 1 else np.argpartition(scores, -count)[-count:]
        return truth in best and not np.isnan(scores[truth])


@dataclass
class _PixelMetric(Metric):
    use_argmax: bool = True
    ignore_label: int | None = None
    truths = ("mask",)

    def measure(self, truth: Array, prediction: Array, frame: Frame) -> tuple[Array, Array]:
        count = len(class_names(frame.meta))
        labels = (prediction.argmax(axis=0) if self.use_argmax and prediction.ndim == 3 else prediction).astype(int)
        if labels.shape != truth.shape:
            raise EvalError(
                f"the truth is {described(truth)} and the prediction {described(prediction)}; "
                "see resize_segmentation_mask, encode_segmentation_mask and use_argmax"
            )
        counted = (truth >= 0) & (truth < count) & (labels >= 0) & (labels < count)
        cells = np.bincount(truth[counted].astype(int) * count + labels[counted])
        return np.flatnonzero(cells), cells[cells > 0]

    def summarize(self, measured: list[tuple[Array, Array]], meta: Meta) -> Score:
        confusion = np.zeros((len(meta.labels),) * 2)
        for cells, counts in measured:
            confusion.flat[cells] += counts
        if self.ignore_label is not None and 0 <= self.ignore_label < len(confusion):
            confusion[self.ignore_label] = confusion[:, self.ignore_label] = 0
        return self.score(confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0), meta)

    def score(self, right: Array, true: Array, predicted: Array, meta: Meta) -> Score:
        raise NotImplementedError


def _shares(part: Array, whole: Array) -> dict[int, float]:
    return {int(label): part[label] / whole[label] for label in np.flatnonzero(whole)}


@METRICS.add("segmentation_accuracy")
class PixelAccuracy(_PixelMetric):
    def score(self, right: Array, true: Array, predicted: Array, meta: Meta) -> Score:
        return Score(right.sum() / true.sum())


@METRICS.add("mean_iou")
class MeanIou(_PixelMetric):
    def score(self, right: Array, true: Array, predicted: Array, meta: Meta) -> Score:
        return over_classes(_shares(right, true + predicted - right), meta)


@METRICS.add("mean_accuracy")
class MeanAccuracy(_PixelMetric):
    def score(self, right: Array, true: Array, predicted: Array, meta: Meta) -> Score:
        return over_classes(_shares(right, true), meta)


@METRICS.add("frequency_weighted_accuracy")
class WeightedIou(_PixelMetric):
    def score(self, right: Array, true: Array, predicted: Array, meta: Meta) -> Score:
        return Score(sum(_shares(right * true, true + predicted - right).values()) / true.sum())
