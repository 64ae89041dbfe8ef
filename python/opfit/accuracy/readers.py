"""Readers: a file becomes an array, or a dictionary of arrays."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image, ImageOps

from ..files import check_expansion
from .components import Kind
from .data import Array, Frame
from .errors import EvalError, described
from .text import read_bytes

READERS = Kind("reader", arguments=1)


@READERS.add()
def opencv_imread(path: Path, reading_flag: Literal["color", "gray", "unchanged"] = "color") -> Array:
    flag = {"color": cv2.IMREAD_COLOR, "gray": cv2.IMREAD_GRAYSCALE, "unchanged": cv2.IMREAD_UNCHANGED}[reading_flag]
    contents = read_bytes(path)
    picture = cv2.imdecode(np.frombuffer(contents, np.uint8), flag) if contents else None
    if picture is None:
        raise EvalError(f"{path} is not a picture that OpenCV reads")
    return picture


@READERS.add()
def pillow_imread(path: Path, convert_to_rgb: bool = True) -> Array:
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture)
    if convert_to_rgb and upright.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to 255
        upright = Image.fromarray((np.array(upright) >> 8).astype(np.uint8))
    return np.array(upright.convert("RGB") if convert_to_rgb else upright)


@READERS.add("numpy_reader", "numpy_dict_reader")
def numpy_reader(path: Path, frame: Frame) -> Any:
    try:
        loaded = np.load(io.BytesIO(read_bytes(path)), allow_pickle=frame.allow_pickle)
        if isinstance(loaded, np.lib.npyio.NpzFile):
            with zipfile.ZipFile(path) as archive:
                check_expansion(path, sum(member.file_size for member in archive.infolist()))
            return dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise EvalError(
            f"{path} holds pickled objects, and loading those can run code. "
            "Pass --allow-pickle if you trust the file, or save the arrays as .npz"
        ) from error
    return loaded[()] if isinstance(loaded, np.ndarray) and loaded.dtype == object else loaded


@READERS.add()
def mask_imread(path: Path, frame: Frame) -> Array:
    """The numbers as stored, so a palette's indices."""
    return np.asarray(numpy_reader(path, frame)) if path.suffix.lower() == ".npy" else pillow_imread(path, False)


@READERS.add()
def color_mask_imread(path: Path) -> Array:
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture)
    return np.array(upright.convert("RGB") if upright.mode in ("P", "RGBA") else upright)


@READERS.add()
def depth_imread(path: Path, frame: Frame, divisor: float = 1.0) -> Array:
    """One channel of any bit depth, over `divisor`: 1000 turns millimetres into metres."""
    depth = numpy_reader(path, frame) if path.suffix.lower() == ".npy" else opencv_imread(path, "unchanged")
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[..., 0]
    if depth.ndim != 2 or divisor <= 0:
        raise EvalError(f"a depth map has one channel and a divisor above 0, but {path} is {described(depth)}")
    return np.asarray(depth / divisor, np.float32)


@READERS.add()
def nyu_depth(path: Path, frame: Frame) -> Array:
    return depth_imread(path, frame)


@READERS.add()
def redweb_depth(path: Path) -> Array:
    stored = opencv_imread(path, "unchanged")
    if stored.dtype != np.uint8:
        raise EvalError(f"ReDWeb's maps have 8 bits, but {path} is {described(stored)}; use the file_list converter")
    return np.where(stored == 255, np.nan, 1 - stored / 255)


# Zero is a true depth in these data sets. Anywhere else it means that nothing was measured.
ZERO_IS_A_DEPTH = ("nyu_depth", "redweb_depth")

TRUTH_READERS = {"mask": "mask_imread", "depth": "depth_imread", "picture": "pillow_imread", "values": "numpy_reader"}
