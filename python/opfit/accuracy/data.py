"""What passes between the components."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import EvalError, described

Array = NDArray[Any]
Size = tuple[int, int]  # height, width
Sample = dict[str, Any]  # one entry of an annotation's "samples": "input", and one of TRUTH_KINDS

TRUTH_KINDS = ("label", "boxes", "mask", "depth", "picture", "values")


@dataclass
class Meta:
    """What a data set says beside its samples."""

    labels: dict[int, str] = field(default_factory=dict)
    background: int | None = None
    colors: list[list[int]] = field(default_factory=list)
    truth_reader: str | None = None
    is_whole_coco_file: bool = False

    def foreground(self) -> dict[int, str]:
        return {label: name for label, name in self.labels.items() if label != self.background}


@dataclass
class Annotation:
    samples: list[Sample]
    meta: Meta = field(default_factory=Meta)


@dataclass
class Frame:
    """One sample, and what preprocessing did to its first input. Sizes are (height, width)."""

    sample: Sample = field(default_factory=dict)
    meta: Meta = field(default_factory=Meta)
    allow_pickle: bool = False
    size: Size = (1, 1)  # as read
    resized: Size | None = None
    window: Size | None = None  # what the last resize was asked to fill
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, bottom, right
    cropped: bool = False
    normalized: bool = False
    input_size: Size = (1, 1)  # as fed
    channels_last: bool = False

    @property
    def scale(self) -> Array:
        """Resized over original, for x, y, x, y."""
        return corner_factors(self.resized or self.size) / corner_factors(self.size)


def corner_factors(size: Size) -> Array:
    return np.array([size[1], size[0]] * 2, np.float64)


class Boxes:
    """Rectangles (x0, y0, x1, y1), true or predicted. `masks` has one COCO segmentation for each."""

    def __init__(
        self,
        corners: ArrayLike,
        labels: ArrayLike,
        scores: ArrayLike = 1.0,
        difficult: ArrayLike = False,
        crowd: ArrayLike = False,
        masks: list[Any] | None = None,
    ) -> None:
        self.corners: Array = np.array(corners, np.float64)
        if self.corners.size and self.corners.shape[-1] != 4:
            raise EvalError(f"a box has 4 coordinates, but the boxes are {described(self.corners)}")
        self.corners = self.corners.reshape(-1, 4)
        self.labels = self._column(labels, np.int64)
        self.scores = self._column(scores, np.float64)
        self.difficult = self._column(difficult, bool)
        self.crowd = self._column(crowd, bool)
        self.masks = masks

    def _column(self, values: ArrayLike, kind: type) -> Array:
        column = np.asarray(values)
        if column.ndim and column.size != len(self):
            raise EvalError(f"there are {len(self)} boxes, but {column.size} labels or scores")
        return np.broadcast_to(column.reshape(-1), len(self)).astype(kind)

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, which: Any) -> Boxes:
        at = np.arange(len(self))[which].reshape(-1)
        masks = None if self.masks is None else [self.masks[index] for index in at]
        return Boxes(self.corners[at], self.labels[at], self.scores[at], self.difficult[at], self.crowd[at], masks)

    @classmethod
    def from_records(cls, records: list[dict[str, Any]]) -> Boxes:
        return cls(
            [record["box"] for record in records],
            [record["label"] for record in records],
            difficult=[record.get("difficult", False) for record in records],
            crowd=[record.get("crowd", False) for record in records],
            masks=[record["mask"] for record in records] if all("mask" in record for record in records) else None,
        )

    def best_first(self) -> Boxes:
        return self[np.argsort(-self.scores, kind="stable")]


def areas(corners: Array, border: int = 0) -> Array:
    return np.asarray((corners[..., 2] - corners[..., 0] + border) * (corners[..., 3] - corners[..., 1] + border))


def intersection_sides(first: Array, second: Array) -> Array:
    """Width and height for every pair; negative where the boxes lie apart."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    return np.asarray(np.minimum(first[:, None, 2:], second[None, :, 2:]) - low)


def ratio(above: Array, below: Array) -> Array:
    """Zero where `below` is."""
    return np.asarray(np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below != 0))


def one_picture(data: Array) -> Array:
    """Height, width, channels."""
    if data.ndim not in (2, 3):
        raise EvalError(f"needs a picture of height, width and channels, but got {described(data)}")
    return data if data.ndim == 3 else data[..., None]


def size_from(size: int | None, height: int | None, width: int | None) -> Size | None:
    """What `size`, `dst_height` and `dst_width` ask for."""
    if size is None and height is None and width is None:
        return None
    height, width = (height, width) if size is None else (size, size)
    if height is None or width is None or not (0 < height <= 2**15 and 0 < width <= 2**15):
        raise EvalError("needs size, or both dst_height and dst_width, from 1 to 32768")
    return height, width


def flattened(name: str, value: Any) -> dict[str, Array]:
    """A truth or a prediction as named arrays."""
    if isinstance(value, Boxes):
        value = {"corners": value.corners, "labels": value.labels, "scores": value.scores, "difficult": value.difficult}
    if isinstance(value, Mapping):
        return {f"{name}.{key}": np.asarray(part) for key, part in value.items()}
    return {name: np.asarray(value)}
