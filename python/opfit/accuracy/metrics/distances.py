"""Metrics of how far one array is from another: errors, depth, and the quality of pictures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from ..data import Array, Frame, Meta
from ..errors import EvalError, described
from .base import METRICS, Metric, Score


def same_shape(truth: Any, prediction: Any) -> tuple[Array, Array]:
    truth, prediction = np.asarray(truth, np.float64), np.asarray(prediction, np.float64)
    if truth.squeeze().shape != prediction.squeeze().shape:
        raise EvalError(f"the truth is {described(truth)} and the prediction {described(prediction)}; resize it")
    return truth, prediction.reshape(truth.shape)


def known_values(truth: Any, prediction: Any) -> tuple[Array, Array]:
    truth, prediction = same_shape(truth, prediction)
    return truth[~np.isnan(truth)], prediction[~np.isnan(truth)]


def named_pairs(truth: Any, prediction: Any) -> dict[str, tuple[Any, Any]]:
    if isinstance(truth, dict) and isinstance(prediction, dict):
        return {f"{name}@": (value, prediction[name]) for name, value in truth.items()}
    sides = [list(side.values()) if isinstance(side, dict) else [side] for side in (truth, prediction)]
    if len(sides[0]) != len(sides[1]):
        raise EvalError(f"the truth has {len(sides[0])} arrays and the prediction {len(sides[1])}")
    return {"": (sides[0][0], sides[1][0])}


class _PerSample(Metric):
    """A number for each sample that has any truth; then their mean."""

    truths: tuple[str, ...] = ("depth", "values", "picture")
    higher_is_better = False
    unit = ""

    def of(self, truth: Array, prediction: Array) -> Any:
        raise NotImplementedError

    def paired(self, truth: Any, prediction: Any) -> tuple[Array, Array]:
        return known_values(truth, prediction)

    def measure(self, truth: Any, prediction: Any, frame: Frame) -> dict[str, float]:
        pairs = {name: self.paired(*pair) for name, pair in named_pairs(truth, prediction).items()}
        return {name: float(self.of(*pair)) for name, pair in pairs.items() if pair[0].size}

    def summarize(self, measured: list[dict[str, float]], meta: Meta) -> Score:
        parts: dict[str, float] = {}
        for name in dict.fromkeys(name for sample in measured for name in sample):
            values = [sample[name] for sample in measured if name in sample]
            parts |= {f"{name}mean": float(np.mean(values)), f"{name}std": float(np.std(values))}
        if not parts:
            raise EvalError("no sample has a known true value")
        return Score(float(np.mean(list(parts.values())[::2])), parts)


@dataclass
class WithSpread(_PerSample):
    """As one number, Accuracy Checker gives the average of the mean and the standard deviation."""

    standard: bool = False


@METRICS.add("mae")
class AbsoluteError(WithSpread):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.abs(truth - prediction).mean()


@METRICS.add("mse")
class SquaredError(WithSpread):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.square(truth - prediction).mean()


@METRICS.add("rmse")
class RootSquaredError(SquaredError):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.sqrt(super().of(truth, prediction))


@METRICS.add("mape")
class RelativeError(WithSpread):
    def of(self, truth: Array, prediction: Array) -> Any:
        return (np.abs(truth - prediction) / truth).mean()


@METRICS.add("log10_error")
class LogError(WithSpread):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.abs(np.log10(truth) - np.log10(prediction)).mean()


@METRICS.add("imae")
class InverseError(_PerSample):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.abs(1 / truth - 1 / prediction).mean()


@METRICS.add("irmse")
class RootSquaredInverseError(_PerSample):
    def of(self, truth: Array, prediction: Array) -> Any:
        return np.sqrt(np.square(1 / truth - 1 / prediction).mean())


@METRICS.add("delta")
@dataclass
class ThresholdRatio(_PerSample):
    threshold: float = 1.25
    higher_is_better = True
    unit = "%"

    def of(self, truth: Array, prediction: Array) -> Any:
        return ((prediction < truth * self.threshold) & (truth < prediction * self.threshold)).mean()


class _PictureQuality(WithSpread):
    truths = ("picture",)
    higher_is_better = True

    def paired(self, truth: Any, prediction: Any) -> tuple[Array, Array]:
        return same_shape(np.atleast_3d(truth), prediction)


@METRICS.add("psnr")
@dataclass
class PeakSignalToNoise(_PictureQuality):
    """Accuracy Checker's error is that of the luma alone."""

    scale_border: int = 4
    color_order: Literal["RGB", "BGR"] = "RGB"
    unweighted_average: bool = False
    unit = " dB"

    def of(self, truth: Array, prediction: Array) -> Any:
        edge, (height, width, channels) = self.scale_border, truth.shape
        error = (truth - prediction)[edge : height - edge, edge : width - edge] / 255
        if channels == 3 and not self.unweighted_average and not self.standard:
            error = error @ np.array([65.738, 129.057, 25.064])[:: 1 if self.color_order == "RGB" else -1] / 256
        return -10 * np.log10(np.square(error).mean())


@METRICS.add("ssim")
class StructuralSimilarity(_PictureQuality):
    """Accuracy Checker has one window over everything; the standard slides a Gaussian of 11 pixels, sigma 1.5."""

    def _mean(self, values: Array) -> Any:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[5:-5, 5:-5] if self.standard else values.mean()

    def of(self, truth: Array, prediction: Array) -> Any:
        first, second = self._mean(truth), self._mean(prediction)
        covariance = self._mean(truth * prediction) - first * second
        variances = self._mean(truth**2 + prediction**2) - first**2 - second**2
        brightness = (2 * first * second + 2.55**2) / (first**2 + second**2 + 2.55**2)
        return np.mean(brightness * (2 * covariance + 7.65**2) / (variances + 7.65**2))
