"""Runs a file on its own vendor's runtime, with nothing of opfit involved."""

from pathlib import Path

import numpy as np


class OnnxRuntime:
    def __init__(self, path, optimize=False):
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")  # or it rounds to int8 unasked
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs):
        names = [port.name for port in self.session.get_inputs()]
        return self.session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))


class LiteRt:
    def __init__(self, path, reference=False):
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        resolver = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
        self.interpreter = Interpreter(model_path=str(path), experimental_op_resolver_type=resolver)
        self.allocated = False

    def ops(self):
        return [op["op_name"] for op in self.interpreter._get_ops_details() if op["op_name"] != "DELEGATE"]

    def __call__(self, inputs):
        ports = self.interpreter.get_input_details()
        for port, value in zip(ports, inputs, strict=True):
            if tuple(port["shape"]) != np.shape(value):
                self.interpreter.resize_tensor_input(port["index"], np.shape(value), strict=True)
                self.allocated = False
        if not self.allocated:  # allocating again would reset a model's state
            self.interpreter.allocate_tensors()
            self.allocated = True
        for port, value in zip(ports, inputs, strict=True):
            self.interpreter.set_tensor(port["index"], np.array(value, order="C"))
        self.interpreter.invoke()
        return [self.result(port) for port in self.interpreter.get_output_details()]

    def result(self, port):
        if 0 in port["shape"]:  # an empty tensor of dynamic size has no memory, and get_tensor refuses it
            return np.empty(port["shape"], port["dtype"])
        return self.interpreter.get_tensor(port["index"])


class OpenVino:
    def __init__(self, path, **config):
        import openvino

        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, **config}
        config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0  # or it rounds to int8 unasked
        self.model = openvino.Core().compile_model(str(path), "CPU", config)
        self.request = self.model.create_infer_request()

    def kernels(self):
        """The types of the layers that the device runs, after its own fusing."""
        return [op.get_rt_info()["layerType"].astype(str) for op in self.model.get_runtime_model().get_ops()]

    def __call__(self, inputs):
        results = self.request.infer([np.array(value, order="C") for value in inputs])
        return [np.array(results[index]) for index in range(len(self.model.outputs))]


def load(path, **options):
    """A callable from a list of inputs to a list of outputs."""
    return {".onnx": OnnxRuntime, ".tflite": LiteRt, ".xml": OpenVino}[Path(path).suffix](path, **options)


def run(path, inputs, **options):
    return load(path, **options)(inputs)


def assert_close(got, expected, tolerance=1e-4, steps=0):
    """Same types and shapes; floats within `tolerance` of the largest expected value, integers within `steps`."""
    assert len(got) == len(expected)
    for have, want in zip(map(np.asarray, got), map(np.asarray, expected), strict=True):
        assert (have.dtype, have.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f":
            largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(have, want, rtol=0, atol=tolerance * largest + 1e-6)
        elif steps:
            assert np.abs(have.astype(np.int64) - want.astype(np.int64)).max(initial=0) <= steps
        else:
            np.testing.assert_array_equal(have, want)
