"""Builds tiny seeded ONNX models, in which every node has a name, for vendors' compilers to judge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Net:
    """`net.Relu(net.x(1, 4))` adds an input and a node. An operand that is an array, a list of integers or a float
    becomes a constant, and None is left out."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="net")
        self.feeds = {}

    def w(self, *shape):
        """Weights, scaled so that a product with them keeps its size."""
        return (self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def x(self, *shape, low=-2, high=2, dtype=np.float32):
        """An input. Float16 holds its values exactly, so a device that rounds them still sees the same."""
        return self.fed(self.random.uniform(low, high, shape).astype(np.float16).astype(dtype))

    def fed(self, values, shape=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = values
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape or values.shape))
        return name

    def default(self, values):
        """An input that has a default value."""
        name = self.operand(values)
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, values.shape))
        return name

    def operand(self, x):
        if x is None or isinstance(x, str):
            return x or ""
        name = f"c{len(self.graph.initializer)}"
        values = np.asarray(x, np.float32 if isinstance(x, float) else None)
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def op(self, op, *inputs, outputs=1, **attributes):
        name = f"{op}{len(self.graph.node)}"
        results = [f"{name}_{i}" for i in range(outputs)]
        self.graph.node.append(helper.make_node(op, [self.operand(x) for x in inputs], results, name, **attributes))
        return results[0] if outputs == 1 else results

    def __getattr__(self, op):
        return lambda *inputs, **attributes: self.op(op, *inputs, **attributes)


@dataclass
class Case:
    """Calling it gives the model. `build` takes a Net, and returns the name of an output, or several."""

    build: Callable
    opset: int = 17
    net: type = Net

    def made(self):
        net = self.net()
        outputs = self.build(net)
        net.graph.output.extend(onnx.ValueInfoProto(name=name) for name in np.atleast_1d(outputs))
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(net.graph, opset_imports=opsets, ir_version=10)
        model.graph.ClearField("output")
        typed = {each.name: each for each in onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info}
        untyped = [helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, None) for port in net.graph.output]
        model.graph.output.extend(typed.get(port.name, port) for port in untyped)
        return model, net.feeds

    def __call__(self):
        return self.made()[0]

    def save(self, path):
        """Writes the model, and its inputs beside it as an .npz."""
        model, feeds = self.made()
        onnx.save(model, path)
        np.savez(path.with_suffix(".npz"), **feeds)
        return path
