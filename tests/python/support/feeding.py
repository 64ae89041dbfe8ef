"""Shows what a model receives from files of data."""

import wave

import numpy as np

from .cli import opfit, opfit_json
from .small_models import identity


def fed(folder, shape, data, *flags, dtype=np.float32):
    """What a model with this input receives."""
    opfit("run", identity(folder / "m.onnx", shape, dtype), "--data", data, "-o", folder / "y.npy", *flags)
    return np.load(folder / "y.npy")


def feeding_notes(folder, shape, data, *flags):
    return " ".join(opfit_json("run", identity(folder / "m.onnx", shape), "--data", data, *flags)["notes"])


def feeding_error(folder, shape, data, *flags):
    return opfit("run", identity(folder / "m.onnx", shape), "--data", data, *flags, status=2).stderr


def pixels(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def tone(rate, seconds=0.1):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def save_tone(path, rate):
    with wave.open(str(path), "wb") as clip:
        clip.setparams((1, 2, rate, 0, "NONE", ""))
        clip.writeframes(np.round(tone(rate) * 32768).astype("<i2").tobytes())
    return path
