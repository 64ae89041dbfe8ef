"""Pascal VOC's mean average precision."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..data import Array, Boxes, Frame, Meta, areas, intersection_sides, ratio
from .base import METRICS, Metric, Score, class_names, over_classes

HIT, NEUTRAL, MISS = 1, 0, -1


@dataclass
class Matches:
    """Of one picture or of all: the labels of the true boxes that count, and each detection's outcomes."""

    true_labels: Array
    labels: Array
    scores: Array
    outcomes: Array

    @classmethod
    def joined(cls, parts: list[Matches]) -> Matches:
        true_labels, labels, scores, outcomes = map(
            np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)
        )
        order = np.argsort(-scores, kind="stable")
        return cls(true_labels, labels[order], scores[order], outcomes[order])


def precision_at(levels: Array, recall: Array, precision: Array) -> Array:
    """The best precision with at least each recall."""
    envelope = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    return np.asarray(envelope[np.searchsorted(recall, levels)])


def curve(outcomes: Array, true_count: int) -> tuple[Array, Array]:
    hits = np.cumsum(outcomes == HIT)
    return hits / max(true_count, 1), ratio(hits, np.cumsum(outcomes != NEUTRAL))


@METRICS.add("map")
@dataclass
class MeanAveragePrecision(Metric):
    """Accuracy Checker averages over the classes with detections, and lets boxes that lie apart share a border."""

    overlap_threshold: float = 0.5
    overlap_method: Literal["iou", "ioa"] = "iou"
    integral: Literal["max", "11point"] = "max"
    ignore_difficult: bool = True
    include_boundaries: bool = True
    distinct_conf: bool = False
    allow_multiple_matches_per_ignored: bool = False
    use_filtered_tp: bool = False
    standard: bool = False
    truths = ("boxes",)

    def _overlaps(self, found: Boxes, truth: Boxes, hard: Array) -> Array:
        border, sides = int(self.include_boundaries), intersection_sides(found.corners, truth.corners)
        shared = (np.maximum(sides + border, 0) if self.standard else np.maximum(sides, 0) + border).prod(axis=-1)
        own = areas(found.corners, border)[:, None]
        by_own_area = (hard & self.allow_multiple_matches_per_ignored) | (self.overlap_method == "ioa")
        overlaps = ratio(shared, np.where(by_own_area, own, own + areas(truth.corners, border) - shared))
        return np.where(found.labels[:, None] == truth.labels, overlaps, -np.inf)

    def measure(self, truth: Boxes, prediction: Boxes, frame: Frame) -> Matches:
        found, hard = prediction.best_first(), truth.difficult & self.ignore_difficult
        overlaps, taken = self._overlaps(found, truth, hard), np.zeros(len(truth), bool)
        excused = found.difficult & self.ignore_difficult
        outcomes = np.where(excused & np.isin(found.labels, truth.labels), NEUTRAL, MISS)
        for at in np.flatnonzero((overlaps >= self.overlap_threshold).any(axis=1)):
            easy = overlaps[at, ~hard].max(initial=-np.inf)
            best = overlaps[at] == (
                easy if easy >= self.overlap_threshold and not self.standard else overlaps[at].max()
            )
            if hard[best].any():
                if self.allow_multiple_matches_per_ignored or self.standard or not taken[best].any():
                    outcomes[at] = NEUTRAL
                taken |= best
            elif not taken[best].any() and (self.use_filtered_tp or not excused[at]):
                outcomes[at] = HIT
                taken |= best
        return Matches(truth.labels[~hard], found.labels, found.scores, outcomes)

    def summarize(self, measured: list[Matches], meta: Meta) -> Score:
        class_names(meta)
        matches, values = Matches.joined(measured), {}
        for label in meta.foreground():
            own, true_count = matches.labels == label, int((matches.true_labels == label).sum())
            if not (true_count if self.standard else own.any()):
                continue
            recall, precision = curve(matches.outcomes[own], true_count)
            if self.distinct_conf:
                last = np.diff(matches.scores[own], append=-np.inf) != 0
                recall, precision = recall[last], precision[last]
            if self.integral == "11point":
                values[label] = precision_at(np.arange(0, 1.1, 0.1), recall, precision).mean()
            else:
                values[label] = precision_at(recall, recall, precision) @ np.diff(recall, prepend=0)
        return over_classes(values, meta)
