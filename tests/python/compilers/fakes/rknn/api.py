"""Stands in for RKNN-Toolkit2, with a log of the same form. FAKE_FAULT chooses what it does wrong."""

import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np
import onnx

FAULT = os.environ.get("FAKE_FAULT", "")


def native_print(line):
    """As the toolkit's C++ does, into a buffer that Python does not flush."""
    ctypes.CDLL(None).puts(line.encode())


def fail(cause):
    raise ValueError(f'Traceback (most recent call last):\n  File "rknn/api/x.py", line 1, in build\n{cause}\n')


class RKNN:
    def __init__(self, verbose, verbose_file):
        self.log = Path(verbose_file)
        self.log.write_text("I rknn-toolkit2 version: 9.9\n")

    def config(self, target_platform, disable_rules=(), optimization_level=3):
        if not target_platform.startswith("rk35"):
            fail(f"ValueError: Invalid target_platform '{target_platform}'!")
        self.chip, self.disabled = target_platform, disable_rules

    def load_onnx(self, path):
        self.model = onnx.load(path)
        graph = self.model.graph
        read = {name for node in graph.node for name in node.input}
        self.inputs = [port.name for port in graph.input if port.name in read]

    def build(self, do_quantization):
        Path("check0_base_optimize.onnx").touch()
        for rule in ("first_rule", "second_rule") if FAULT in ("rules", "stubborn") else ():
            if rule not in self.disabled or FAULT == "stubborn":
                self.log.write_text(f"W You can add disable_rules=['{rule}'] in rknn.config()")
                fail("IndexError: list index out of range")
        rows = [("InputOperator", "CPU", name) for name in self.inputs]
        for node in self.model.graph.node:
            if node.op_type == "Clip" and FAULT == "crash":
                os.kill(os.getpid(), signal.SIGSEGV)
            if node.op_type == "Clip" and FAULT == "kernel":
                native_print(f"No lowering found for: {node.name}, node type = Clip, use CustomOperatorLower instead.")
            rows.append((node.op_type, "CPU" if node.op_type == "Exp" or FAULT == "cpu" else "NPU", node.name))
        time.sleep(60 if FAULT == "hang" else 0)
        native_print("W RKNN: [10:00:00.000] Exp: unsupport base")
        native_print("E RKNN: [10:00:00.000] Unkown op target: 0")
        for number, (op, place, name) in enumerate(rows):
            cycles = "5/100/100" if place == "NPU" else "0/0/0"
            native_print(
                f"D RKNN: [10:00:00.000] {number}  {op}  FLOAT16  {place}  (1,4)  (1,4)  {cycles}  3  {op}:{name}  "
            )
        native_print("D RKNN: [10:00:00.000] Total Internal Memory Size: 1.5KB")

    def export_rknn(self, path):
        Path(path).write_bytes(b"RKNN\0" + self.chip.encode())

    def init_runtime(self):
        import onnxruntime as ort  # here, since it is slow

        graph = self.model.graph
        graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1.008), "fake_drift"))
        for weights in graph.initializer if FAULT == "half" else ():
            rounded = onnx.numpy_helper.to_array(weights).astype(np.float16).astype(np.float32)
            weights.CopyFrom(onnx.numpy_helper.from_array(rounded, weights.name))
        nodes = []
        for node in graph.node:
            if node.op_type == "TopK":  # it sees its scores in float16
                half, rounded = f"{node.name}_half", f"{node.name}_rounded"
                nodes.append(onnx.helper.make_node("Cast", node.input[:1], [half], to=onnx.TensorProto.FLOAT16))
                nodes.append(onnx.helper.make_node("Cast", [half], [rounded], to=onnx.TensorProto.FLOAT))
                node.input[0] = rounded
            nodes.append(node)
            if node.op_type == "Clip" and FAULT == "clip":
                del node.input[2:]
            if node.op_type == "Tanh" and FAULT == "tanh":
                node.op_type = "Softsign"
            if node.op_type == "Conv" and FAULT == "drift":
                nodes.append(onnx.helper.make_node("Mul", [f"{node.output[0]}_exact", "fake_drift"], node.output[:1]))
                node.output[0] += "_exact"
        used = [port for port in graph.input if port.name in self.inputs]
        changed = onnx.helper.make_graph(nodes, "fake", used, graph.output, graph.initializer)
        model = onnx.helper.make_model(changed, opset_imports=self.model.opset_import, ir_version=8)
        options = ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = ort.InferenceSession(model.SerializeToString(), options)

    def inference(self, inputs, data_format):
        outputs = self.session.run(None, dict(zip(self.inputs, inputs, strict=True)))
        return [np.atleast_1d(each).astype(np.float16).astype(np.float32) for each in outputs]
