import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports usage, here and in the peers' processes
