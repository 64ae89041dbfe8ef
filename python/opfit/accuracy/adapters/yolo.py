"""Adapters for the YOLO family."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ..components import numbers
from ..data import Array, Boxes, Frame
from ..errors import EvalError, described
from .outputs import ADAPTERS, Outputs, before_end_mark, cell_origins, from_centres, output, rows_of, sigmoid, softmax

Order = Literal["BHW", "HWB"]

_ANCHORS = {
    "yolo_v2": "1.3221 1.73145 3.19275 4.00944 5.05587 8.09892 9.47112 4.84053 11.2364 10.0071",
    "tiny_yolo_v2": "1.08 1.19 3.42 4.41 6.63 11.38 9.42 5.11 16.62 10.52",
    "yolo_v3": "10 13 16 30 33 23 30 61 62 45 59 119 116 90 156 198 373 326",
    "tiny_yolo_v3": "10 14 23 27 37 58 81 82 135 169 344 319",
}


def _anchor_sizes(anchors: Any) -> Array:
    return np.reshape(numbers(_ANCHORS.get(str(anchors), anchors)), (-1, 2))


def _grid(array: Array, anchors: int, classes: int, cells: int | None, order: Order) -> Array:
    """As [rows, columns, anchors, 5 + classes]. With `cells`, the array's own shape does not count."""
    depth = anchors * (5 + classes)
    if cells is not None and array.size == cells * cells * depth:
        array = array.reshape((depth, cells, cells) if order == "BHW" else (cells, cells, depth))
    elif cells is not None or array.ndim != 3 or depth not in (array.shape[0], array.shape[2]):
        raise EvalError(f"{anchors} anchors and {classes} classes need a grid of depth {depth}, not {described(array)}")
    if array.shape[2] != depth or (array.shape[0] == depth and order == "BHW"):
        array = array.transpose(1, 2, 0)
    return array.reshape(*array.shape[:2], anchors, -1)


def _decoded(grid: Array, anchors: Array, scores: Array, raw: bool, threshold: float, every_class: bool) -> Boxes:
    """`anchors` are fractions of the picture, and `scores` the classes' probabilities."""
    rows, columns = grid.shape[:2]
    offsets, objectness = (sigmoid(grid[..., :2]), sigmoid(grid[..., 4])) if raw else (grid[..., :2], grid[..., 4])
    centres = (offsets + cell_origins(rows, columns).reshape(rows, columns, 1, 2)) / (columns, rows)
    corners = from_centres(centres, np.exp(grid[..., 2:4]) * anchors).reshape(-1, 4)
    scores = (scores * objectness[..., None]).reshape(len(corners), -1)
    if every_class:
        at, labels = np.nonzero(scores > threshold)
    else:
        at = np.flatnonzero(objectness > threshold)
        labels = scores[at].argmax(axis=1)
    return Boxes(corners[at], labels, scores[at, labels])


@ADAPTERS.add()
def yolo_v2(
    outputs: Outputs,
    classes: int = 20,
    coords: Literal[4] = 4,
    num: int = 5,
    anchors: Any = "yolo_v2",
    cells: int = 13,
    raw_output: bool = False,
    output_format: Order = "BHW",
    standard: bool = False,
) -> Boxes:
    """Accuracy Checker takes one softmax over all boxes; `standard` takes one for each box."""
    array = output(outputs)
    array = array[0] if array.ndim == 4 else array
    grid = _grid(array, num, classes, None if array.ndim == 3 and len(array) > 1 else cells, output_format)
    scores = softmax(grid[..., 5:], -1 if standard else None) if raw_output else grid[..., 5:]
    sizes = _anchor_sizes(anchors)[:num] / (grid.shape[1], grid.shape[0])
    return _decoded(grid, sizes, scores, raw_output, 0.001, every_class=False)


@ADAPTERS.add()
def yolo_v3(
    results: Outputs,
    frame: Frame,
    outputs: list[str],
    classes: int = 80,
    coords: Literal[4] = 4,
    num: int = 3,
    anchors: Any = "yolo_v3",
    anchor_masks: list[list[int]] | None = None,
    threshold: float = 0.001,
    cells: list[int] | None = None,
    do_reshape: bool = False,
    transpose: list[int] | None = None,
    raw_output: bool = False,
    output_format: Order = "BHW",
    output_layout: Literal["NCHW", "NHWC"] = "NCHW",
    multiple_labels: bool = False,
) -> Boxes:
    if anchor_masks and len(anchor_masks) != len(outputs):
        raise EvalError(f"there are {len(outputs)} outputs but {len(anchor_masks)} anchor_masks")
    all_sizes, found = _anchor_sizes(anchors) / frame.input_size[::-1], []
    for level, name in enumerate(outputs):
        array = output(results, name)
        array = array[0] if len(array) == 1 else array
        array = array.transpose(2, 0, 1) if output_layout == "NHWC" and array.ndim == 3 else array
        array = array.transpose(transpose) if transpose else array
        sizes = all_sizes[anchor_masks[level]] if anchor_masks else all_sizes[:num]
        side = (cells or [13, 26, 52])[level] if do_reshape or array.ndim != 3 else None
        grid = _grid(array, len(sizes), classes, side, output_format)
        scores = sigmoid(grid[..., 5:]) if raw_output else grid[..., 5:]
        found.append(_decoded(grid, sizes, scores, raw_output, threshold, multiple_labels))
    columns = [np.concatenate([getattr(boxes, key) for boxes in found]) for key in ("corners", "labels", "scores")]
    return Boxes(columns[0], columns[1], columns[2])


@ADAPTERS.add()
def yolo_v3_onnx(outputs: Outputs, boxes_out: str, scores_out: str, indices_out: str) -> Boxes:
    _, labels, at = before_end_mark(rows_of(output(outputs, indices_out), 3)).astype(np.int64).T
    corners = rows_of(output(outputs, boxes_out), 4)[at][:, [1, 0, 3, 2]]
    return Boxes(corners, labels, output(outputs, scores_out)[0, labels, at])


@ADAPTERS.add()
def yolox(outputs: Outputs, frame: Frame, threshold: float = 0.001, output_name: str | None = None) -> Boxes:
    array, (height, width), strides = output(outputs, output_name), frame.input_size, (8, 16, 32)
    rows = array.reshape(-1, array.shape[-1])
    levels = [cell_origins(height // stride, width // stride) for stride in strides]
    stride_of = np.repeat(strides, [len(level) for level in levels])[:, None]
    if len(stride_of) != len(rows) or rows.shape[1] < 6:
        raise EvalError(f"an input of {height}x{width} needs {len(stride_of)} rows of 5 numbers and the classes")
    corners = from_centres(rows[:, :2] + np.concatenate(levels), np.exp(rows[:, 2:4])) * stride_of
    scores = rows[:, 4:5] * rows[:, 5:]
    at, labels = np.nonzero(scores > threshold)
    return Boxes(corners[at], labels, scores[at, labels])
