"""Runs an exported sparse network on spconv's CPU build.

    spconv_network.py MODEL INPUTS.npz OUTPUT.npy [THREADS [RUNS]]

Prints the least time of a run, in seconds. Needs torch, spconv and onnx.
"""

import importlib
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

torch: Any = importlib.import_module("torch")
spconv: Any = importlib.import_module("spconv.pytorch")

Layer = Callable[..., Any]


def convolution(attributes: dict[str, Any], weights: Any, bias: Any) -> Layer:
    kind = "SparseInverseConv" if attributes["inverse"] else "SubMConv" if attributes["subm"] else "SparseConv"
    names = ["stride", "padding", "dilation"] if kind == "SparseConv" else []
    module = getattr(spconv, f"{kind}{weights.ndim - 2}d")(
        weights.shape[-1],
        weights.shape[0],
        attributes["kernel_size"],
        bias=False,  # the CPU build cannot add one itself
        indice_key=attributes.get("rulebook", b"").decode() or None,
        **{name: attributes[name] for name in names},
    ).eval()
    module.weight.data = weights

    def apply(x: Any) -> Any:
        y = module(x)
        y.features.add_(bias)
        if attributes["activation"] == b"ReLU":
            y.features.relu_()
        return y

    return apply


def layer_of(node: onnx.NodeProto, constants: dict[str, Any]) -> Layer:
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "SparseConvolution":
        return convolution(attributes, constants[node.input[1]], constants[node.input[2]])
    layers: dict[str, Layer] = {
        "Add": lambda x, y: x.replace_feature(x.features + y.features),
        "Relu": lambda x: x.replace_feature(x.features.relu()),
        "ScatterDense": lambda x: x.dense(),
        "Transpose": lambda x: x.permute(attributes["dims"]),
        "Reshape": lambda x: x.reshape(attributes["dims"]),
    }
    return layers[node.op_type]


def main(model: str, inputs: str, output: str, threads: str = "1", runs: str = "1") -> None:
    warnings.simplefilter("ignore", UserWarning)
    torch.set_num_threads(int(threads))
    torch.set_grad_enabled(False)
    graph = onnx.load(model).graph
    constants = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)).float() for each in graph.initializer}
    layers = [(node, layer_of(node, constants)) for node in graph.node]
    lists = [(each.name, list(each.ints)) for node in graph.node for each in node.attribute]
    grid = next(sizes for name, sizes in lists if name == "input_spatial_shape")
    arrays = np.load(inputs)
    features, indices = torch.tensor(arrays[graph.input[0].name]).float(), torch.tensor(arrays["indices"])
    frames = [sizes for name, sizes in lists if name == "output_shape"][-1][0]

    times = []
    for _ in range(int(runs)):
        start = time.perf_counter()
        values = {graph.input[0].name: spconv.SparseConvTensor(features, indices, grid, frames)}
        for node, layer in layers:
            values[node.output[0]] = layer(*(values[name] for name in node.input if name not in constants))
        times.append(time.perf_counter() - start)
    np.save(output, values[graph.output[0].name].numpy())
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
