"""Drivers for the vendors' compilers, one module for each, under the runtime's name.

The opfit binary has these files built in, and sends them to a runner in the compiler's own environment. So they may
import only each other and what that compiler brings along.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # two of the compilers load ONNX Runtime, which reads this on import
