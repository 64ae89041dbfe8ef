"""COCO's average precision: by pycocotools, and by Accuracy Checker's own rules."""

from __future__ import annotations

import contextlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..components import numbers
from ..data import Array, Boxes, Frame, Meta, Size, areas, intersection_sides, ratio
from ..errors import EvalError
from .base import METRICS, Metric, Score, class_names, over_classes
from .detection import HIT, MISS, NEUTRAL, Matches, curve, precision_at

Picture = tuple[Size, Boxes, Boxes]  # with its truth and its prediction


def _thresholds(given: Any) -> Array:
    values = numbers(given.replace(":", " ") if isinstance(given, str) else given)
    if ":" not in str(given):
        return np.array(values)
    first, step, last = values
    return np.linspace(first, last, round((last - first) / step) + 1)


def _as_coco(sizes: list[Size], lists: list[Boxes], meta: Meta, border: int, with_masks: bool) -> Any:
    entries: list[dict[str, Any]] = []
    for picture, boxes in enumerate(lists):
        if with_masks and boxes.masks is None:
            raise EvalError("needs masks: the converter mscoco_mask_rcnn and the adapter mask_rcnn give them")
        for at, (left, top, right, bottom) in enumerate(boxes.corners.tolist()):
            width, height = right - left + border, bottom - top + border
            entry = {"id": len(entries) + 1, "image_id": picture, "category_id": int(boxes.labels[at])}
            rest = {"bbox": [left, top, width, height], "area": abs(width * height), "score": boxes.scores[at]}
            mask = {"segmentation": boxes.masks[at]} if with_masks and boxes.masks else {}
            entries.append({**entry, **rest, **mask, "iscrowd": int(boxes.crowd[at])})
    coco: Any = COCO()
    coco.dataset = {
        "images": [{"id": at, "height": height, "width": width} for at, (height, width) in enumerate(sizes)],
        "categories": [{"id": label} for label in meta.foreground()],
        "annotations": entries,
    }
    coco.createIndex()
    return coco


def _by_pycocotools(
    pictures: list[Picture], meta: Meta, threshold: Any, most: int, borders: tuple[int, int], with_masks: bool = False
) -> Score:
    class_names(meta)
    sizes, truths, predictions = map(list, zip(*pictures, strict=True))
    with contextlib.redirect_stdout(io.StringIO()):
        true = _as_coco(sizes, truths, meta, borders[0], with_masks)
        found = _as_coco(sizes, predictions, meta, borders[1], with_masks)
        judge: Any = COCOeval(true, found, "segm" if with_masks else "bbox")
        judge.params.iouThrs, judge.params.maxDets = _thresholds(threshold), [most]
        judge.params.areaRng = judge.params.areaRng[:1]
        judge.evaluate()
        judge.accumulate()
    means = judge.eval["precision"].mean(axis=(0, 1, 3, 4))
    return over_classes({int(label): means[at] for at, label in enumerate(judge.params.catIds) if means[at] >= 0}, meta)


@METRICS.add("coco_orig_precision")
@dataclass
class CocoBoxes(Metric):
    threshold: Any = "0.5:0.05:0.95"
    include_boundaries: bool = True
    standard: bool = False
    truths = ("boxes",)
    with_masks = False

    def measure(self, truth: Boxes, prediction: Boxes, frame: Frame) -> Picture:
        untouched = frame.meta.is_whole_coco_file or self.standard
        return frame.size, Boxes.from_records(frame.sample["boxes"]) if untouched else truth, prediction

    def summarize(self, measured: list[Picture], meta: Meta) -> Score:
        border = int(self.include_boundaries and not self.standard)
        borders = (0 if meta.is_whole_coco_file else border, border)
        return _by_pycocotools(measured, meta, self.threshold, 100, borders, self.with_masks)


@METRICS.add("coco_orig_segm_precision")
class CocoMasks(CocoBoxes):
    with_masks = True


@METRICS.add("coco_precision")
@dataclass
class CocoPrecision(Metric):
    """Accuracy Checker takes plain IoU with crowds, and leaves the box of a class's best detection free."""

    threshold: Any = "0.5:0.05:0.95"
    max_detections: int | None = None
    standard: bool = False
    truths = ("boxes",)

    def _outcomes(self, truth: Boxes, found: Boxes, thresholds: Array) -> Array:
        shared = np.maximum(intersection_sides(found.corners, truth.corners), 0).prod(axis=-1)
        overlaps = ratio(shared, areas(found.corners)[:, None] + areas(truth.corners) - shared).astype(np.float32)
        ignored, outcomes = truth.difficult | truth.crowd, np.full((len(found), len(thresholds)), MISS)
        for level, threshold in enumerate(np.minimum(thresholds, 1 - 1e-10)):
            close, free = overlaps >= threshold, np.ones(len(truth), bool)
            for at in np.flatnonzero(close.any(axis=1)):
                choices = close[at] & (free | truth.crowd)
                if choices.any():
                    among = np.flatnonzero(choices & ~ignored if (choices & ~ignored).any() else choices)[::-1]
                    best = among[overlaps[at, among].argmax()]
                    outcomes[at, level], free[best] = NEUTRAL if ignored[best] else HIT, at == 0
        outcomes[found.difficult] = NEUTRAL
        return outcomes

    def measure(self, truth: Boxes, prediction: Boxes, frame: Frame) -> Any:
        if self.standard:
            return frame.size, truth, prediction
        thresholds, ranked = _thresholds(self.threshold), prediction.best_first()
        outcomes, kept = np.full((len(ranked), len(thresholds)), MISS, np.int8), np.zeros(len(ranked), bool)
        for label in np.unique(ranked.labels):
            own = np.flatnonzero(ranked.labels == label)[: self.max_detections or 20]
            outcomes[own], kept[own] = self._outcomes(truth[truth.labels == label], ranked[own], thresholds), True
        counted = truth.labels[~(truth.difficult | truth.crowd)]
        return Matches(counted, ranked.labels[kept], ranked.scores[kept], outcomes[kept])

    def summarize(self, measured: list[Any], meta: Meta) -> Score:
        if self.standard:
            return _by_pycocotools(measured, meta, self.threshold, self.max_detections or 100, (0, 0))
        class_names(meta)
        matches, values, levels = Matches.joined(measured), {}, np.linspace(0, 1, 101)
        for label in meta.foreground():
            if true_count := int((matches.true_labels == label).sum()):
                columns = matches.outcomes[matches.labels == label].T
                values[label] = float(np.mean([precision_at(levels, *curve(one, true_count)) for one in columns]))
        return over_classes(values, meta)
