import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

sys.modules["openvino_telemetry"] = None  # without this package, openvino reports no usage
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # nor does ONNX Runtime, here or in a child process
if not os.environ.get("OPFIT_FULL_SWEEP"):  # the quick tests do not depend on the compilers that the user has installed
    os.environ["OPFIT_COMPILERS"] = os.devnull

# Hypothesis draws literals from the modules imported so far, which would make examples depend on the order of tests.
providers.is_local_module_file = lambda path: False

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=8, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Unlike tmp_path, it may be shared by the examples of a property test."""
    return tmp_path_factory.mktemp("models")
