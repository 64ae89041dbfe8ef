"""What verifying asks of the two runtimes, and nothing else: plain_run.py SOURCE.onnx RESULT SHAPE...

It imports them, loads both files, and makes one call of each for each SHAPE, such as 1,64. All inputs get that shape.
"""

import os
import sys
from typing import Any

import numpy as np

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, no usage is reported
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def on_onnxruntime(path: str, shapes: list[list[int]]) -> tuple[Any, list[list[Any]]]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    types = {port.name: np.float32 if "float" in port.type else np.int64 for port in session.get_inputs()}
    feeds = [{name: np.ones(shape, kind) for name, kind in types.items()} for shape in shapes]
    for feed in feeds:
        session.run(None, feed)
    return session, [list(feed.values()) for feed in feeds]


def on_litert(path: str, calls: list[list[Any]]) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path)
    for arrays in calls:
        ports = interpreter.get_input_details()
        for port, x in zip(ports, arrays, strict=True):
            interpreter.resize_tensor_input(port["index"], x.shape)
        interpreter.allocate_tensors()
        for port, x in zip(ports, arrays, strict=True):
            interpreter.set_tensor(port["index"], x.astype(port["dtype"], copy=False))
        interpreter.invoke()
        interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def on_openvino(path: str, calls: list[list[Any]]) -> None:
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for arrays in calls:
        model(arrays)


if __name__ == "__main__":
    source, result, *sizes = sys.argv[1:]
    reference, inputs = on_onnxruntime(source, [[int(size) for size in shape.split(",")] for shape in sizes])
    (on_litert if result.endswith(".tflite") else on_openvino)(result, inputs)
    os._exit(0)  # as opfit's runner does, since shutting the runtimes down is no part of the job
