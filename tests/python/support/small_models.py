"""Small ONNX models for the tests of the command line."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def port(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), output.split(), name=f"{output.split()[0]}_layer", **attributes)


def save(path, nodes, inputs, outputs, **constants):
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def op_types(path):
    return [layer.op_type for layer in onnx.load(path).graph.node]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def identity(path, shape, dtype=np.float32):
    return save(path, [node("Identity", "x", "y")], [port("x", shape, dtype)], [port("y", shape, dtype)])


def convnet(path, shape=(1, 3, 8, 6), seed=0):
    """x -> Conv -> conv -> Relu -> relu -> Conv -> y"""
    nodes = [node("Conv", "x w b", "conv", pads=[1] * 4), node("Relu", "conv", "relu"), node("Conv", "relu v", "y")]
    weights = {"w": noise(4, 3, 3, 3, seed=seed), "b": noise(4), "v": noise(2, 4, 1, 1)}
    return save(path, nodes, [port("x", shape)], [port("y", [shape[0], 2, *shape[2:]])], **weights)


def quantized_convnet(path):
    nodes = [
        node("QuantizeLinear", "x s zero", "xq"),
        node("DequantizeLinear", "xq s zero", "xd"),
        node("DequantizeLinear", "w ws zero", "wd"),
        node("Conv", "xd wd", "conv"),
        node("QuantizeLinear", "conv ys zero", "yq"),
        node("DequantizeLinear", "yq ys zero", "y"),
    ]
    scales = {"s": np.float32(1 / 127), "ws": np.float32(0.01), "ys": np.float32(0.02), "zero": np.int8(0)}
    weights = (noise(4, 3, 1, 1) * 40).astype(np.int8)
    return save(path, nodes, [port("x", [1, 3, 8, 6])], [port("y", [1, 4, 8, 6])], w=weights, **scales)


def with_unknown_ops(path, count=1):
    """x -> Relu -> t0 -> `count` times acme.Mystery -> Neg -> y"""
    nodes = [node("Relu", "x", "t0")]
    nodes += [node("Mystery", f"t{i}", f"t{i + 1}", domain="acme") for i in range(count)]
    return save(path, [*nodes, node("Neg", f"t{count}", "y")], [port("x", [2, 3])], [port("y", [2, 3])])
