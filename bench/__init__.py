import os
import sys

# These keep the vendors from reporting usage. The variable also reaches the peers' processes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
