"""Runs a file on its vendor's runtime as users deploy it, and counts the products that the runtime does in float."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, no usage is reported

Loaded = tuple[Callable[[Any], Any], int]


def on_onnxruntime(path: Path) -> Loaded:
    import onnx
    import onnxruntime as ort

    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        options.optimized_model_filepath = f"{folder}/optimized.onnx"
        session = ort.InferenceSession(path, options)
        ops = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
    in_float = sum(op.removeprefix("Fused") in ("Conv", "ConvTranspose", "Gemm", "MatMul") for op in ops)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})[0], in_float


def on_openvino(path: Path) -> Loaded:
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    layers = [op.get_rt_info() for op in model.get_runtime_model().get_ops()]
    products = ("Convolution", "Deconvolution", "FullyConnected", "MatMul")
    precisions = [info["runtimePrecision"].astype(str) for info in layers if info["layerType"].astype(str) in products]
    return lambda x: np.array(model(x)[0]), precisions.count("f32")


def on_litert(path: Path) -> Loaded:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    products = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")
    in_float = sum(
        op["op_name"] in products and types[op["outputs"][0]] == np.float32 for op in interpreter._get_ops_details()
    )
    interpreter.allocate_tensors()
    given, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

    def run(x: Any) -> Any:
        if scale := given["quantization"][0]:
            x = np.clip(np.round(x / scale) + given["quantization"][1], -128, 127).astype(np.int8)
        interpreter.set_tensor(given["index"], x)
        interpreter.invoke()
        scale, zero = result["quantization"]
        y = interpreter.get_tensor(result["index"]).astype(np.float32)
        return (y - zero) * scale if scale else y

    return run, in_float


def load(path: Path) -> Loaded:
    return {".onnx": on_onnxruntime, ".xml": on_openvino, ".tflite": on_litert}[path.suffix](path)
