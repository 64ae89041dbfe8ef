"""Loads a file on its vendor's runtime as users deploy it, on one thread."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

DYNAMIC_SIZE = 128  # of each dynamic dimension but the first, which is 1


@dataclass
class Loaded:
    run: Callable[[list[Any]], Any]  # real values in, the first output out
    inputs: list[tuple[list[int], Any]]  # shapes and element types
    products_in_float: int

    def seeded_inputs(self) -> list[Any]:
        random = np.random.default_rng(0)
        return [
            random.random(shape, np.float32)
            if np.dtype(kind).itemsize == 1 or np.dtype(kind).kind == "f"
            else np.ones(shape, kind)
            for shape, kind in self.inputs
        ]


def fixed(shape: list[Any]) -> list[int]:
    return [dim if isinstance(dim, int) and dim > 0 else DYNAMIC_SIZE if axis else 1 for axis, dim in enumerate(shape)]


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
    ports = session.get_inputs()
    return Loaded(
        lambda arrays: session.run(None, {port.name: x for port, x in zip(ports, arrays, strict=True)})[0],
        [(fixed(port.shape), port.type[len("tensor(") : -1].replace("float", "float32")) for port in ports],
        sum(op.removeprefix("Fused") in ("Conv", "ConvTranspose", "Gemm", "MatMul") for op in ops),
    )


def on_openvino(path: Path) -> Loaded:
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    layers = [op.get_rt_info() for op in model.get_runtime_model().get_ops()]
    products = ("Convolution", "Deconvolution", "FullyConnected", "MatMul")
    precisions = [info["runtimePrecision"].astype(str) for info in layers if info["layerType"].astype(str) in products]
    inputs = [
        (
            fixed([dim.get_length() if dim.is_static else None for dim in port.partial_shape]),
            port.element_type.to_dtype(),
        )
        for port in model.inputs
    ]
    return Loaded(lambda arrays: np.array(model(arrays)[0]), inputs, precisions.count("f32"))


def on_litert(path: Path) -> Loaded:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    products = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")
    in_float = sum(
        op["op_name"] in products and types[op["outputs"][0]] == np.float32 for op in interpreter._get_ops_details()
    )
    for port in interpreter.get_input_details():
        interpreter.resize_tensor_input(port["index"], fixed(port["shape_signature"].tolist()))
    interpreter.allocate_tensors()
    ports, result = interpreter.get_input_details(), interpreter.get_output_details()[0]

    def run(arrays: list[Any]) -> Any:
        for port, x in zip(ports, arrays, strict=True):
            if scale := port["quantization"][0]:
                limits = np.iinfo(port["dtype"])
                x = np.clip(np.round(x / scale) + port["quantization"][1], limits.min, limits.max).astype(limits.dtype)
            interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        scale, zero = result["quantization"]
        y = interpreter.get_tensor(result["index"]).astype(np.float32)
        return (y - zero) * scale if scale else y

    return Loaded(run, [(port["shape"].tolist(), port["dtype"]) for port in ports], in_float)


def load(path: Path) -> Loaded:
    return {".onnx": on_onnxruntime, ".xml": on_openvino, ".tflite": on_litert}[path.suffix](path)


def latencies(paths: list[Path], seconds: float = 4) -> list[float]:
    """The least CPU time of a call of each. They take turns, so that a busy moment hits all alike."""
    models = [load(path) for path in paths]
    inputs = [model.seeded_inputs() for model in models]
    times: list[list[float]] = [[] for _ in models]
    while len(times[0]) < 4 or sum(times[0]) < seconds / len(models):
        for model, arrays, own in zip(models, inputs, times, strict=True):
            start = time.process_time()
            model.run(arrays)
            own.append(time.process_time() - start)
    return [min(own) for own in times]
