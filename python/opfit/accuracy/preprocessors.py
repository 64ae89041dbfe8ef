"""Preprocessors: an array becomes another. Those that move pixels say so in the frame."""

from __future__ import annotations

import math
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image

from .components import Kind, Numbers, numbers
from .data import Array, Frame, Size, one_picture, size_from
from .errors import EvalError, described

PREPROCESSORS = Kind("preprocessor", arguments=1)

Interpolation = Literal[
    "NEAREST", "LINEAR", "BILINEAR", "CUBIC", "BICUBIC", "AREA", "LANCZOS4", "LANCZOS", "ANTIALIAS", "BOX", "HAMMING"
]
Aspect = Literal["greater", "fit_to_window", "width", "height", "frcnn_keep_aspect_ratio"]

_OPENCV_FILTERS = {
    "NEAREST": cv2.INTER_NEAREST,
    "LINEAR": cv2.INTER_LINEAR,
    "CUBIC": cv2.INTER_CUBIC,
    "AREA": cv2.INTER_AREA,
    "LANCZOS4": cv2.INTER_LANCZOS4,
}
_PILLOW_FILTERS = {
    "NEAREST": Image.Resampling.NEAREST,
    "LINEAR": Image.Resampling.BILINEAR,
    "CUBIC": Image.Resampling.BICUBIC,
    "LANCZOS": Image.Resampling.LANCZOS,
    "ANTIALIAS": Image.Resampling.LANCZOS,
    "BOX": Image.Resampling.BOX,
    "HAMMING": Image.Resampling.HAMMING,
}
_NAMED_MEANS = {"imagenet": (104.00698793, 116.66876762, 122.67891434), "cifar10": (125.307, 122.961, 113.8575)}


def resampled(data: Array, size: Size, interpolation: str, use_pillow: bool) -> Array:
    data, name = one_picture(data), interpolation.removeprefix("BI")
    if name not in (_PILLOW_FILTERS if use_pillow else _OPENCV_FILTERS):
        raise EvalError(f"{'Pillow' if use_pillow else 'OpenCV'} has no interpolation {interpolation}")
    if not use_pillow:
        return one_picture(cv2.resize(data, size[::-1], interpolation=_OPENCV_FILTERS[name]).astype(np.float32))
    picture = Image.fromarray(data[..., 0] if data.shape[2] == 1 else data)
    return one_picture(np.array(picture.resize(size[::-1], _PILLOW_FILTERS[name])))


def _keeping_aspect(rule: Aspect | None, size: Size, window: Size) -> Size:
    (height, width), (window_height, window_width) = size, window
    if rule == "greater":
        rule = "height" if height > width else "width"
    if rule == "width":
        return window_height, int(window_width * width / height)
    if rule == "height":
        return int(window_height * height / width), window_width
    if rule == "fit_to_window":
        scale = min(window_height / height, window_width / width)
        return int(scale * height), int(scale * width)
    if rule == "frcnn_keep_aspect_ratio":
        short, long = sorted(window)
        covering = _keeping_aspect("greater", size, (short, short))
        return covering if max(covering) <= long else _keeping_aspect("fit_to_window", size, (long, long))
    return window


@PREPROCESSORS.add()
def resize(
    data: Array,
    frame: Frame,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
    aspect_ratio_scale: Aspect | None = None,
    interpolation: Interpolation = "LINEAR",
    use_pillow: bool = False,
    resize_realization: Literal["opencv", "pillow"] | None = None,
) -> Array:
    window = size_from(size, dst_height, dst_width)
    if window is None:
        raise EvalError("needs size, or dst_height and dst_width")
    frame.resized = _keeping_aspect(aspect_ratio_scale, one_picture(data).shape[:2], window)
    frame.window = (max(window[0], frame.resized[0]), max(window[1], frame.resized[1]))
    return resampled(data, frame.resized, interpolation, use_pillow or resize_realization == "pillow")


@PREPROCESSORS.add()
def crop(
    data: Array,
    frame: Frame,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
    central_fraction: float | None = None,
    max_square: bool = False,
    use_pillow: bool = False,
) -> Array:
    data = one_picture(data)
    height, width = data.shape[:2]
    asked = [
        size_from(size, dst_height, dst_width),
        (int(height * central_fraction), int(width * central_fraction)) if central_fraction else None,
        (min(height, width),) * 2 if max_square else None,
    ]
    choices = [choice for choice in asked if choice]
    if len(choices) != 1 or not 0 <= (central_fraction or 0) <= 1:
        raise EvalError("needs just one of a size, max_square, and a central_fraction up to 1")
    (rows, columns), frame.cropped = choices[0], True
    if use_pillow:
        top, left = round((height - rows) / 2), round((width - columns) / 2)
        picture = Image.fromarray(data[..., 0] if data.shape[2] == 1 else data)
        return one_picture(np.array(picture.crop((left, top, left + columns, top + rows))))
    if height < rows or width < columns:
        larger = np.array([width, height])
        for axis, needed in enumerate((columns, rows)):
            larger = larger * needed / larger[axis] if larger[axis] < needed else larger
        data = one_picture(cv2.resize(data, (math.ceil(larger[0]), math.ceil(larger[1]))))
    top, left = (data.shape[0] - rows) // 2, (data.shape[1] - columns) // 2
    return data[top : top + rows, left : left + columns]


@PREPROCESSORS.add()
def padding(
    data: Array,
    frame: Frame,
    size: int | None = None,
    dst_height: int | None = None,
    dst_width: int | None = None,
    stride: int = 1,
    pad_type: Literal["center", "right_bottom", "left_top"] = "center",
    pad_value: Numbers = (0.0,),
    use_numpy: bool = False,
    numpy_pad_mode: Literal["constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum"] = "constant",
) -> Array:
    data = one_picture(data)
    window = size_from(size, dst_height, dst_width) or frame.window or data.shape[:2]
    rows, columns = (max(math.ceil(window[axis] / stride) * stride - data.shape[axis], 0) for axis in (0, 1))
    top, left = {"center": (rows // 2, columns // 2), "right_bottom": (0, 0), "left_top": (rows, columns)}[pad_type]
    frame.padding = (top, left, rows - top, columns - left)
    widths = ((top, rows - top), (left, columns - left), (0, 0))
    if use_numpy and numpy_pad_mode != "constant":
        return np.pad(data, widths, numpy_pad_mode)
    if use_numpy:  # Accuracy Checker then takes the values for the axes, not for the channels
        return np.pad(data, widths, constant_values=[(value, value) for value in (pad_value * 3)[:3]])
    value = pad_value * 4 if len(pad_value) == 1 else pad_value
    return one_picture(cv2.copyMakeBorder(data, *widths[0], *widths[1], cv2.BORDER_CONSTANT, value=value))


@PREPROCESSORS.add()
def normalization(data: Array, frame: Frame, mean: Any = None, std: Any = None) -> Array:
    if mean is None and std is None:
        raise EvalError("needs mean or std")
    shift = _NAMED_MEANS.get(str(mean)) or numbers(0 if mean is None else mean)
    divisor = numbers(1 if std is None else std)
    if 0 in divisor or not {len(shift), len(divisor)} <= {1, data.shape[-1]}:
        raise EvalError(f"mean and std need one number, or one for each of {data.shape[-1]} channels, and std no 0")
    frame.normalized = True
    centred = np.asarray(data - np.array(shift))
    centred /= divisor
    return centred


def _colored(data: Array) -> Array:
    if data.ndim < 3 or data.shape[-1] != 3:
        raise EvalError(f"needs a picture with 3 channels, [height,width,3], but got {described(data)}")
    return data


@PREPROCESSORS.add("bgr_to_rgb", "rgb_to_bgr")
def swap_channels(data: Array) -> Array:
    if _colored(data).ndim == 3 and data.size and data.dtype in (np.uint8, np.float32):
        return cv2.cvtColor(data, cv2.COLOR_BGR2RGB)  # several times faster
    return np.ascontiguousarray(data[..., ::-1])


@PREPROCESSORS.add()
def bgr_to_gray(data: Array) -> Array:
    data = _colored(data.astype(np.float32) if data.dtype == np.float64 else data)
    return cv2.cvtColor(data, cv2.COLOR_BGR2GRAY)[..., None].astype(np.float32)


@PREPROCESSORS.add()
def rgb_to_gray(data: Array) -> Array:
    return bgr_to_gray(swap_channels(data))


@PREPROCESSORS.add()
def one_hot_encoding(data: Array, number_of_classes: int, axis: int = 1, base: float = 0, value: float = 1) -> Array:
    labels = data.astype(np.int64)
    if data.shape[axis] != 1:
        raise EvalError(f"axis {axis} must have size 1")
    if labels.min() < 0 or labels.max() >= number_of_classes:
        raise EvalError(f"the labels run from {labels.min()} to {labels.max()}; 0 to {number_of_classes - 1} fit")
    encoded = np.full((*data.shape[:axis], number_of_classes, *data.shape[axis:][1:]), base, np.float32)
    np.put_along_axis(encoded, labels, value, axis)
    return encoded
