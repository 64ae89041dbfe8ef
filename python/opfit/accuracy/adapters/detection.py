"""Adapters for detectors other than YOLO."""

from __future__ import annotations

import math
import re

import numpy as np

from ..components import Numbers
from ..data import Array, Boxes, Frame, corner_factors
from ..errors import EvalError
from ..postprocessors import suppressed
from .outputs import ADAPTERS, Outputs, before_end_mark, cell_origins, from_centres, output, rows_of, softmax


@ADAPTERS.add()
def ssd(outputs: Outputs, output_blob: str | None = None) -> Boxes:
    rows = before_end_mark(rows_of(output(outputs, output_blob), 7))
    rows = rows[rows[:, 0] == 0]
    return Boxes(rows[:, 3:], rows[:, 1], rows[:, 2])


@ADAPTERS.add()
def ssd_onnx(outputs: Outputs, labels_out: str, bboxes_out: str, scores_out: str | None = None) -> Boxes:
    def matching(pattern: str) -> Array:
        names = [name for name in outputs if re.match(pattern, name)]
        if len(names) != 1:
            raise EvalError(f"{pattern} must match one output, but matches {len(names)}")
        return outputs[names[0]]

    rows = rows_of(matching(bboxes_out), 4 if scores_out else 5)
    return Boxes(rows[:, :4], matching(labels_out), matching(scores_out) if scores_out else rows[:, 4])


@ADAPTERS.add()
def class_agnostic_detection(outputs: Outputs, output_blob: str | None = None, scale: Numbers = (1.0,)) -> Boxes:
    fitting = (name for name, array in outputs.items() if array.ndim in (2, 3) and array.shape[-1] == 5)
    rows = rows_of(output(outputs, output_blob or next(fitting, None)), 5)
    rows = rows[rows[:, 4] > 0]
    return Boxes(rows[:, :4] * np.resize(scale, 4), 1, rows[:, 4])


@ADAPTERS.add()
def faster_rcnn_onnx(
    outputs: Outputs, frame: Frame, boxes_out: str, labels_out: str | None = None, scores_out: str | None = None
) -> Boxes:
    rows = output(outputs, boxes_out)
    labels = output(outputs, labels_out) if labels_out else rows[..., 5]
    return Boxes(rows[..., :4] / frame.scale, labels, output(outputs, scores_out) if scores_out else rows[..., 4])


@ADAPTERS.add()
def ultra_lightweight_face_detection(
    outputs: Outputs, scores_out: str, boxes_out: str, score_threshold: float = 0.7
) -> Boxes:
    faces = Boxes(output(outputs, boxes_out), 1, output(outputs, scores_out)[..., 1])
    return faces[faces.scores > score_threshold]


@ADAPTERS.add()
def detr(outputs: Outputs, scores_out: str, boxes_out: str) -> Boxes:
    scores = softmax(output(outputs, scores_out))[..., :-1]  # the last class is "nothing"
    rows = rows_of(output(outputs, boxes_out), 4)
    return Boxes(from_centres(rows[:, :2], rows[:, 2:]), scores.argmax(axis=-1), scores.max(axis=-1))


@ADAPTERS.add()
def nanodet(
    outputs: Outputs,
    frame: Frame,
    num_classes: int = 80,
    confidence_threshold: float = 0.05,
    nms_threshold: float = 0.6,
    max_detections: int = 100,
    reg_max: int = 7,
    strides: Numbers = (8, 16, 32),
    is_legacy: bool = False,
) -> Boxes:
    rows = rows_of(output(outputs), num_classes + 4 * (reg_max + 1))
    height, width = frame.input_size
    levels = [cell_origins(math.ceil(height / stride), math.ceil(width / stride)) for stride in strides]
    stride_of = np.repeat(strides, [len(level) for level in levels])[:, None]
    if len(stride_of) != len(rows):
        raise EvalError(f"an input of {height}x{width} has {len(stride_of)} cells, not {len(rows)}")
    points = np.concatenate(levels) + (0.5 if is_legacy else 0)
    reach = softmax(rows[:, num_classes:].reshape(len(rows), 4, -1)) @ np.arange(reg_max + 1)
    corners = (np.hstack([points - reach[:, :2], points + reach[:, 2:]]) * stride_of).clip(
        0, corner_factors(frame.input_size)
    )
    cells, labels = np.nonzero(rows[:, :num_classes] > confidence_threshold)
    boxes = suppressed(Boxes(corners[cells], labels, rows[cells, labels]), nms_threshold, border=1, by_class=True)
    return boxes.best_first()[:max_detections]
