"""The real one takes most of a second to import, and onnx needs none of its types for these tests."""

import numpy as np


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return np.void
