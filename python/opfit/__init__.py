"""Makes a neural network run on a target, and shows that it is the same model."""

import os
import pkgutil

# In a checkout, the extension module is in the build folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from .api import check, compare, convert, doctor, evaluate, generate, inspect, install, run
from .errors import BadInput, Error, Refused, VerificationFailed
from .results import Check, Comparison, Conversion, Diagnosis, Generation, Inspection, Result, Survey
from .session import Session

__all__ = [
    "BadInput",
    "Check",
    "Comparison",
    "Conversion",
    "Diagnosis",
    "Error",
    "Generation",
    "Inspection",
    "Refused",
    "Result",
    "Session",
    "Survey",
    "VerificationFailed",
    "check",
    "compare",
    "convert",
    "doctor",
    "evaluate",
    "generate",
    "inspect",
    "install",
    "run",
]

# ONNX Runtime reports usage unless this is set when it loads. Exporters and the zoo's scripts may load it too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
