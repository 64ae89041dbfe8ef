"""Accuracy on a data set, from Accuracy Checker's configs. docs/eval.md is the manual."""

from .cli import main
from .config import check_config
from .data import Boxes, Frame
from .errors import EvalError, Unsupported
from .evaluation import calibration_samples, evaluate
from .options import Options
from .results import Measurement, Report, Run

__all__ = [
    "Boxes",
    "EvalError",
    "Frame",
    "Measurement",
    "Options",
    "Report",
    "Run",
    "Unsupported",
    "calibration_samples",
    "check_config",
    "evaluate",
    "main",
]
