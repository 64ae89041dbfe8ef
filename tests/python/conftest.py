import sys

from hypothesis import HealthCheck, settings

sys.modules["openvino_telemetry"] = None  # without this package, openvino reports no usage

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=8, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
