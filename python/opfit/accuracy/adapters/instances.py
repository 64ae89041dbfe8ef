"""Boxes with a mask for each."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as run_lengths

from ..data import Array, Boxes, Frame, Size, corner_factors
from ..errors import EvalError
from ..postprocessors import undo_resize_and_padding
from .outputs import ADAPTERS, Outputs, before_end_mark, from_centres, output, rows_of


def _pasted(small: Array, corners: Array, size: Size) -> Any:
    """The box's own mask, laid into the whole picture and run-length encoded."""
    bordered = np.pad(small.astype(np.float32), 1)
    grown = from_centres((corners[:2] + corners[2:]) / 2, (corners[2:] - corners[:2]) * len(bordered) / len(small))
    left, top, right, bottom = grown.astype(int).tolist()
    width, height = max(right - left + 1, 1), max(bottom - top + 1, 1)
    whole = np.zeros(size, np.uint8, order="F")
    window = whole[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
    if window.size:
        inside = cv2.resize(bordered, (width, height))[max(-top, 0) :, max(-left, 0) :]
        window[...] = inside[: window.shape[0], : window.shape[1]] > 0.5
    return run_lengths.encode(whole)


@ADAPTERS.add()
def mask_rcnn(
    outputs: Outputs,
    frame: Frame,
    raw_masks_out: str,
    detection_out: str | None = None,
    boxes_out: str | None = None,
    classes_out: str | None = None,
    scores_out: str | None = None,
    num_detections_out: str | None = None,
) -> Boxes:
    masks = output(outputs, raw_masks_out)
    if detection_out:  # the boxes stay from 0 to 1, for a postprocessor to scale
        rows = before_end_mark(rows_of(output(outputs, detection_out), 7))
        boxes = Boxes(rows[:, 3:], rows[:, 1], rows[:, 2])
        masks, kept = masks[np.arange(len(boxes)), boxes.labels - 1], rows[:, 0] == 0
        to_pixels = undo_resize_and_padding(frame)
    elif boxes_out and num_detections_out and classes_out and scores_out:  # TensorFlow's Object Detection API
        corners = rows_of(output(outputs, boxes_out), 4)[:, [1, 0, 3, 2]] * corner_factors(frame.size)
        boxes = Boxes(corners, output(outputs, classes_out), output(outputs, scores_out))
        counted = np.arange(len(boxes)) < output(outputs, num_detections_out).item()
        masks, kept, to_pixels = masks[0], counted & (boxes.scores > 0) & (boxes.scores <= 1), np.ones(4)
    elif boxes_out:
        rows = rows_of(output(outputs, boxes_out), 4 if scores_out else 5)
        labels = output(outputs, classes_out) if classes_out else 1
        boxes = Boxes(rows[:, :4] / frame.scale, labels, output(outputs, scores_out) if scores_out else rows[:, 4])
        if masks.ndim == 4:
            masks = masks[:, 0] if masks.shape[1] == 1 else masks[np.arange(len(boxes)), boxes.labels]
        kept, to_pixels = boxes.labels > 0 if scores_out else rows[:, :4].sum(axis=1) > 0, np.ones(4)
    else:
        raise EvalError("needs detection_out or boxes_out")
    boxes = boxes[kept]
    boxes.masks = [
        _pasted(mask, corners * to_pixels, frame.size) for mask, corners in zip(masks[kept], boxes.corners, strict=True)
    ]
    return boxes
