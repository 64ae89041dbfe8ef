from typing import Any

import numpy as np
from numpy.typing import NDArray


def within(truth: NDArray[Any], prediction: NDArray[Any], metres: float) -> float:
    """The share of the measured pixels that are right to so many metres."""
    measured = truth > 0
    return float(np.mean(np.abs(truth - prediction)[measured] < metres))
