"""Asks TVM and tflite-micro themselves what they make of a file."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from support import tflite_models


def run_on_tvm(path, inputs):
    import tvm
    from tvm import relax

    if Path(path).suffix == ".onnx":
        import onnx
        from tvm.relax.frontend.onnx import from_onnx

        module = from_onnx(onnx.load(path))
    else:
        import tflite
        from tvm.relax.frontend.tflite import from_tflite

        module = from_tflite(tflite.Model.GetRootAsModel(Path(path).read_bytes(), 0))
    module = relax.transform.DecomposeOpsForInference()(module)
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    results = machine["main"](*map(tvm.runtime.tensor, inputs))
    return [part.numpy() for part in ([results] if hasattr(results, "numpy") else results)]


def run_on_micro(path, inputs):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_file(str(path), arena_size=2**28)
    for index, value in enumerate(inputs):
        interpreter.set_input(value, index)
    interpreter.invoke()
    return [interpreter.get_output(index) for index in range(len(tflite_models.load(path).subgraphs[0].outputs))]


def _attempt(target, path, inputs):
    try:
        return {"tvm": run_on_tvm, "tflite-micro": run_on_micro}[target](path, inputs)
    except Exception as error:
        return " ".join(str(error).split())[:300] or type(error).__name__


class Bench:
    """Runs files in a process of its own, because these runtimes abort on some."""

    def __init__(self):
        self.worker = None

    def attempt(self, target, path, inputs):
        """The outputs, or a string that says why there are none."""
        self.worker = self.worker or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.worker.submit(_attempt, target, path, inputs).result()
        except BrokenProcessPool:
            self.worker = None
            return "the runtime crashed"

    def close(self):
        if self.worker:
            self.worker.shutdown()


def plain_inputs(path):
    """Seeded inputs that are valid as indices too. A dynamic batch is 1, and other dynamic sizes are 64."""
    if Path(path).suffix == ".onnx":
        import onnx

        graph = onnx.load(path).graph
        stored = {tensor.name for tensor in graph.initializer}
        types = [port.type.tensor_type for port in graph.input if port.name not in stored]
        ports = [
            (
                [
                    size.dim_value if size.dim_value > 0 else 64 if axis else 1
                    for axis, size in enumerate(each.shape.dim)
                ],
                onnx.helper.tensor_dtype_to_np_dtype(each.elem_type),
            )
            for each in types
        ]
    else:
        from ai_edge_litert.interpreter import Interpreter

        ports = [(port["shape"], port["dtype"]) for port in Interpreter(str(path)).get_input_details()]
    random = np.random.default_rng(0)
    return [
        np.asarray(random.random(shape) * (100 if np.dtype(dtype).itemsize == 1 else 1)).astype(dtype)
        for shape, dtype in ports
    ]
