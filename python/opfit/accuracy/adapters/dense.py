"""Adapters whose prediction is an array: scores, a mask, a depth map or a picture."""

from __future__ import annotations

import numpy as np

from ..components import Numbers
from ..data import Array, Frame
from ..errors import EvalError
from .outputs import ADAPTERS, Outputs, output, softmax


@ADAPTERS.add()
def classification(
    outputs: Outputs, classification_output: str | None = None, do_softmax: bool = False, argmax_output: bool = False
) -> Array | int:
    scores = output(outputs, classification_output).reshape(-1)
    if argmax_output:
        return int(scores.item())
    return softmax(scores) if do_softmax else scores


@ADAPTERS.add()
def regression(outputs: Outputs, regression_out: str | None = None) -> Array:
    return output(outputs, regression_out)


@ADAPTERS.add()
def multi_output_regression(results: Outputs, outputs: list[str]) -> Outputs:
    return {name: output(results, name) for name in outputs}


def _without_batch(array: Array) -> Array:
    return array[0] if array.ndim > 2 and len(array) == 1 else array


@ADAPTERS.add()
def segmentation(outputs: Outputs, frame: Frame, make_argmax: bool = False, output_blob: str | None = None) -> Array:
    """Labels [height, width], or scores [classes, height, width]."""
    mask = _without_batch(output(outputs, output_blob))
    if mask.ndim == 2 and len(mask) == frame.input_size[0] * frame.input_size[1]:
        mask = mask.T.reshape(-1, *frame.input_size)
    elif mask.ndim == 3 and frame.channels_last:
        mask = mask.transpose(2, 0, 1)
    if mask.ndim == 3 and len(mask) == 1:
        mask = mask[0]
    if mask.ndim not in ((3,) if make_argmax else (2, 3)):
        raise EvalError("needs a score for each class and pixel, or without make_argmax a label for each pixel")
    if mask.ndim == 2 and (mask == np.rint(mask)).all():
        return mask.astype(np.int64)
    return np.asarray(mask.argmax(axis=0)) if make_argmax else mask


@ADAPTERS.add()
def mono_depth(outputs: Outputs, output_blob: str | None = None) -> Array:
    depth = np.squeeze(output(outputs, output_blob))
    if depth.ndim != 2:
        raise EvalError("needs one value for each pixel")
    return depth


@ADAPTERS.add()
def image_processing(
    outputs: Outputs,
    target_out: str | None = None,
    mean: Numbers = (0.0,),
    std: Numbers = (255.0,),
    cast_to_uint8: bool = True,
    reverse_channels: bool = False,
) -> Array:
    picture = np.atleast_3d(_without_batch(output(outputs, target_out)))
    if picture.shape[-1] > 4 and len(picture) <= 4:
        picture = picture.transpose(1, 2, 0)
    picture = picture * np.array(std, np.float32) + np.array(mean, np.float32)
    if cast_to_uint8:
        picture = picture.clip(0, 255).astype(np.uint8)
    return np.asarray(picture[..., ::-1] if reverse_channels else picture)
