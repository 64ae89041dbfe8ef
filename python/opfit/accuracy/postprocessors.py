"""Postprocessors: a truth and a prediction become another such pair."""

from __future__ import annotations

from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image

from .components import Kind, Numbers
from .data import Array, Boxes, Frame, Size, areas, corner_factors, intersection_sides, ratio, size_from
from .errors import EvalError, described
from .preprocessors import resampled

POSTPROCESSORS = Kind("postprocessor", arguments=2)

Target = Literal["annotation", "prediction", "all"]
Pair = tuple[Any, Any]


def _chosen_boxes(apply_to: Target, truth: Any, prediction: Any) -> list[Boxes]:
    chosen = {"annotation": [truth], "prediction": [prediction], "all": [truth, prediction]}[apply_to]
    if not all(isinstance(boxes, Boxes) for boxes in chosen):
        raise EvalError("works only on boxes")
    return chosen


def _applied(change: Any, apply_to: Target, truth: Any, prediction: Any) -> Pair:
    return (
        truth if apply_to == "prediction" else change(truth),
        prediction if apply_to == "annotation" else change(prediction),
    )


def _padded_size(frame: Frame) -> Size:
    (height, width), (top, left, bottom, right) = frame.resized or frame.size, frame.padding
    return height + top + bottom, width + left + right


@POSTPROCESSORS.add()
def resize_prediction_boxes(truth: Any, prediction: Boxes, frame: Frame, rescale: bool = False) -> Pair:
    prediction.corners *= 1 / frame.scale if rescale else corner_factors(frame.size)
    return truth, prediction


def undo_resize_and_padding(frame: Frame) -> Array:
    """The factors that take corners from 0..1 of the model's input to the picture's pixels."""
    if frame.cropped or frame.padding[:2] != (0, 0):
        raise EvalError("can undo only a resize, and padding at the right and bottom")
    return corner_factors(_padded_size(frame)) / frame.scale


@POSTPROCESSORS.add()
def faster_rcnn_postprocessing_resize(
    truth: Any,
    prediction: Boxes,
    frame: Frame,
    rescale: bool = False,
    size: int | None = None,  # the zoo's configs repeat the sizes that preprocessing has recorded
    dst_height: int | None = None,
    dst_width: int | None = None,
) -> Pair:
    prediction.corners *= undo_resize_and_padding(frame) / (corner_factors(frame.input_size) if rescale else 1)
    return truth, prediction


@POSTPROCESSORS.add()
def clip_boxes(
    truth: Any,
    prediction: Any,
    frame: Frame,
    apply_to: Target,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
    boxes_normalized: bool = False,
) -> Pair:
    limits = (1, 1) if boxes_normalized else (size or dst_height or frame.size[0], size or dst_width or frame.size[1])
    for boxes in _chosen_boxes(apply_to, truth, prediction):
        boxes.corners = boxes.corners.clip(0, corner_factors(limits))
    return truth, prediction


@POSTPROCESSORS.add()
def cast_to_int(
    truth: Any, prediction: Any, round_policy: Literal["nearest", "nearest_to_zero", "lower", "greater"] = "nearest"
) -> Pair:
    rounded = {"nearest": np.rint, "nearest_to_zero": np.trunc, "lower": np.floor, "greater": np.ceil}[round_policy]
    for boxes in _chosen_boxes("all", truth, prediction):
        boxes.corners = rounded(boxes.corners)
    return truth, prediction


@POSTPROCESSORS.add()
def shift_labels(truth: Any, prediction: Boxes, offset: int) -> Pair:
    prediction.labels += offset
    return truth, prediction


def _outside(values: Array, limits: Numbers | None) -> Array:
    if not limits:
        return np.zeros(len(values), bool)
    low, high = (*limits, np.inf)[:2]
    return (values < low) | (values >= high)


@POSTPROCESSORS.add("filter")
def filter_boxes(
    truth: Any,
    prediction: Any,
    frame: Frame,
    apply_to: Target,
    remove_filtered: bool = False,
    min_confidence: float = -np.inf,
    is_empty: bool = False,
    invalid_boxes: bool = False,
    labels: Numbers = (),
    top_k: int | None = None,
    height_range: Numbers | None = None,
    width_range: Numbers | None = None,
    area_range: Numbers | None = None,
    aspect_ratio: Numbers | None = None,
    area_ratio: Numbers | None = None,
    min_visibility: Literal["heavy occluded", "partially occluded", "visible"] | None = None,
) -> Pair:
    """No converter here records visibility, so every box passes `min_visibility`."""

    def filtered(boxes: Boxes) -> Boxes:
        width, height = (boxes.corners[:, 2:] - boxes.corners[:, :2]).T
        hit = np.isin(boxes.labels, labels) | _outside(height, height_range) | _outside(width, width_range)
        hit |= _outside(width * height, area_range) | _outside(height / np.maximum(width, 2e-16), aspect_ratio)
        hit |= is_empty & ((width <= 0) | (height <= 0))
        hit |= invalid_boxes & ~np.isfinite(boxes.corners).all(axis=1)
        if boxes is truth:
            hit |= _outside(np.sqrt(np.abs(width * height) / (frame.size[0] * frame.size[1])), area_ratio)
        else:
            hit |= boxes.scores < min_confidence
            if top_k is not None:
                hit[np.argsort(-boxes.scores, kind="stable")[top_k:]] = True
        if remove_filtered:
            return boxes[~hit]
        boxes.difficult |= hit
        return boxes

    _chosen_boxes(apply_to, truth, prediction)
    return _applied(filtered, apply_to, truth, prediction)


def _survivors(boxes: Boxes, among: Array, limit: float, border: int, top_k: int | None, measure: str) -> list[int]:
    waiting = among[np.argsort(boxes.scores[among], kind="stable")[::-1]][: top_k or None]
    corners, area, kept = boxes.corners, areas(boxes.corners, border), []
    while waiting.size:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        box, others = corners[best], corners[waiting]
        shared = np.maximum(intersection_sides(box[None], others)[0] + border, 0).prod(axis=1)
        union = area[best] + area[waiting] - shared
        overlap = ratio(shared, np.minimum(area[best], area[waiting]) if measure == "smaller" else union)
        if measure == "distance":
            apart = (others[:, :2] + others[:, 2:] - box[:2] - box[2:]) / 2
            around = np.maximum(box[2:], others[:, 2:]) - np.minimum(box[:2], others[:, :2])
            overlap -= ratio((apart**2).sum(axis=1), (around**2).sum(axis=1)) ** 0.6
        waiting = waiting[overlap <= limit]
    return kept


def suppressed(
    boxes: Boxes, limit: float, border: int, top_k: int | None = None, measure: str = "union", by_class: bool = False
) -> Boxes:
    groups = boxes.labels if by_class else np.zeros(len(boxes))
    kept = np.zeros(len(boxes), bool)
    for group in np.unique(groups):
        kept[_survivors(boxes, np.flatnonzero(groups == group), limit, border, top_k, measure)] = True
    return boxes[kept]


@POSTPROCESSORS.add()
def nms(
    truth: Any,
    prediction: Boxes,
    overlap: float = 0.5,
    include_boundaries: bool = True,
    keep_top_k: int | None = None,
    use_min_area: bool = False,
) -> Pair:
    return truth, suppressed(
        prediction, overlap, include_boundaries, keep_top_k, "smaller" if use_min_area else "union"
    )


@POSTPROCESSORS.add()
def class_aware_nms(
    truth: Any,
    prediction: Boxes,
    overlap: float = 0.5,
    include_boundaries: bool = True,
    keep_top_k: int | None = None,
    use_min_area: bool = False,
) -> Pair:
    measure = "smaller" if use_min_area else "union"
    return truth, suppressed(prediction, overlap, include_boundaries, keep_top_k, measure, by_class=True)


@POSTPROCESSORS.add()
def diou_nms(
    truth: Any, prediction: Boxes, overlap: float = 0.5, include_boundaries: bool = True, keep_top_k: int | None = None
) -> Pair:
    return truth, suppressed(prediction, overlap, include_boundaries, keep_top_k, "distance")


@POSTPROCESSORS.add("resize")
def resize_picture(
    truth: Any,
    prediction: Any,
    frame: Frame,
    apply_to: Target,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
) -> Pair:
    if "picture" not in frame.sample:
        raise EvalError("works on pictures; resize_prediction_depth_map and resize_segmentation_mask do the others")
    target = size_from(size, dst_height, dst_width) or frame.size
    return _applied(lambda data: resampled(data.astype(np.uint8), target, "CUBIC", True), apply_to, truth, prediction)


def _nearest(plane: Array, size: Size) -> Array:
    if plane.dtype.kind == "f":  # Accuracy Checker stretches each plane of scores to 0..255, each by its own range
        plane = (plane - plane.min()) * (255 / (np.ptp(plane) or 1)) + 0.5
    picture = Image.fromarray(plane.astype(np.int32))
    return np.array(picture.resize(size[::-1], Image.Resampling.NEAREST))


@POSTPROCESSORS.add()
def resize_segmentation_mask(
    truth: Any,
    prediction: Any,
    frame: Frame,
    apply_to: Target,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
    to_dst_image_size: bool = False,
) -> Pair:
    target = size_from(size, dst_height, dst_width) or (frame.resized if to_dst_image_size else None) or frame.size

    def resized(mask: Array) -> Array:
        if mask.ndim == 2:
            return _nearest(mask, target)
        axis = -1 if mask is truth else 0  # colours come last, and classes first
        return np.stack([_nearest(plane, target) for plane in np.moveaxis(mask, axis, 0)], axis)

    return _applied(resized, apply_to, truth, prediction)


@POSTPROCESSORS.add()
def encode_segmentation_mask(
    truth: Array, prediction: Any, frame: Frame, apply_to: Literal["annotation"] = "annotation", unknown_label: int = 0
) -> Pair:
    if not frame.meta.colors:
        raise EvalError("the data set has no segmentation_colors")
    labels = np.full(truth.shape[:2], unknown_label)
    for label, color in enumerate(frame.meta.colors):
        labels[(np.atleast_3d(truth) == color).all(axis=-1)] = label
    return labels, prediction


@POSTPROCESSORS.add()
def shift(truth: Any, prediction: Any, apply_to: Target, shift_value: int) -> Pair:
    return _applied(lambda mask: mask.astype(np.int64) + shift_value, apply_to, truth, prediction)


@POSTPROCESSORS.add()
def resize_prediction_depth_map(truth: Any, prediction: Array, frame: Frame) -> Pair:
    return truth, cv2.resize(prediction, frame.size[::-1])


@POSTPROCESSORS.add()
def align_prediction_depth_map(truth: Array, prediction: Array) -> Pair:
    if truth.shape != prediction.shape:
        raise EvalError(f"the truth is {described(truth)}; put resize_prediction_depth_map first")
    known = ~np.isnan(truth)
    design = np.stack([prediction[known], np.ones(known.sum())], axis=1)
    (scale, offset), _, rank, _ = np.linalg.lstsq(design, truth[known], rcond=None)
    return truth, scale * prediction + offset if rank == 2 else np.zeros_like(prediction)
