"""Writes sparse networks as NVIDIA's exporters do, and computes them as masked dense convolutions."""

import itertools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ALL = slice(None)


@dataclass
class Value:
    """A tensor of the file, with its expected contents: [frames, grid..., channels], and which cells are sites."""

    name: str
    dense: np.ndarray
    mask: np.ndarray | None

    @property
    def grid(self):
        return list(self.mask.shape[1:])


def windows(grid, kernel, stride, padding, dilation):
    """The output grid, and for each tap the slices of the padded input that it reads."""
    axes = list(zip(grid, kernel, stride, padding, dilation, strict=True))
    out = [(g + 2 * p - d * (k - 1) - 1) // s + 1 for g, k, s, p, d in axes]
    taps = {
        tap: (
            ALL,
            *(slice(t * d, t * d + (o - 1) * s + 1, s) for t, o, (_, _, s, _, d) in zip(tap, out, axes, strict=True)),
        )
        for tap in itertools.product(*map(range, kernel))
    }
    return out, taps


class Network:
    def __init__(self, grid, channels=3, frames=1, density=0.2, seed=0):
        self.random = np.random.default_rng(seed)
        mask = self.random.random((frames, *grid)) < density
        self.indices = self.random.permutation(np.argwhere(mask)).astype(np.int32)
        self.features = self.random.standard_normal((len(self.indices), channels)).astype(np.float32)
        dense = np.zeros((*mask.shape, channels))
        dense[tuple(self.indices.T)] = self.features
        self.input = Value("0", dense, mask)
        self.nodes, self.weights, self.strided = [], [], {}

    def node(self, op, inputs, dense, mask, **attributes):
        name = str(len(self.nodes) + 1)
        self.nodes.append(helper.make_node(op, inputs, [name], f"layer{name}", **attributes))
        return Value(name, dense, mask)

    def constant(self, shape, scale):
        values = (scale * self.random.standard_normal(shape)).astype(np.float16)
        self.weights.append(numpy_helper.from_array(values, f"weights{len(self.weights)}"))
        return self.weights[-1].name, values.astype(np.float64)

    def conv(self, x, channels, kernel, stride=None, padding=None, dilation=None, bias=True, **attributes):
        rank = len(kernel)
        stride, padding, dilation = stride or [1] * rank, padding or [0] * rank, dilation or [1] * rank
        attributes = {"subm": 0, "inverse": 0, "rulebook": "", "activation": "None", **attributes}
        attributes |= {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation}
        depth = x.dense.shape[-1]
        name, weights = self.constant((channels, *kernel, depth), (3 / depth / np.prod(kernel)) ** 0.5)
        if attributes["subm"]:
            stride, padding = [1] * rank, [k // 2 for k in kernel]
        if attributes["inverse"]:
            y, mask = self.inverse(x, weights, *self.strided[attributes["rulebook"]])
        else:
            y, mask = self.forward(x, weights, (kernel, stride, padding, dilation))
            self.strided[attributes["rulebook"]] = x.mask, (kernel, stride, padding, dilation)
        if attributes["subm"]:
            y, mask = y[tuple(map(slice, x.mask.shape))], x.mask

        inputs = [x.name, name]
        if bias:
            name, values = self.constant(channels, 0.2)
            inputs, y = [*inputs, name], y + values
        y = {"ReLU": np.maximum(y, 0), "Sigmoid": 1 / (1 + np.exp(-y))}.get(attributes["activation"], y)
        shapes = {"input_spatial_shape": x.grid, "output_spatial_shape": list(mask.shape[1:]), "ndim": rank}
        return self.node("SparseConvolution", inputs, y * mask[..., None], mask, **(shapes | attributes))

    @staticmethod
    def forward(x, weights, geometry):
        pads = [(0, 0), *((p, p) for p in geometry[2])]
        dense, mask = np.pad(x.dense, [*pads, (0, 0)]), np.pad(x.mask, pads)
        _, taps = windows(x.grid, *geometry)
        y = sum(dense[cells] @ weights[(ALL, *tap)].T for tap, cells in taps.items())
        return y, np.any([mask[cells] for cells in taps.values()], axis=0)

    @staticmethod
    def inverse(x, weights, mask, geometry):
        grid, padding = mask.shape[1:], geometry[2]
        y = np.zeros((len(mask), *np.add(grid, np.multiply(2, padding)), len(weights)))
        for tap, cells in windows(grid, *geometry)[1].items():
            y[cells] += x.dense @ weights[(ALL, *tap)].T
        return y[(ALL, *(slice(p, p + g) for p, g in zip(padding, grid, strict=True)))], mask

    def add(self, x, y, op="Add", **attributes):
        return self.node(op, [x.name, y.name], x.dense + y.dense, x.mask, **attributes)

    def relu(self, x):
        return self.node("Relu", [x.name], np.maximum(x.dense, 0), x.mask)

    def scatter(self, x, **attributes):
        dense = np.moveaxis(x.dense, -1, 1)
        attributes = {"format": "xyz", "input_spatial_shape": x.grid, "output_shape": dense.shape, **attributes}
        return self.node("ScatterDense", [x.name], dense, None, **attributes)

    def transpose(self, x, dims):
        return self.node("Transpose", [x.name], x.dense.transpose(dims), None, dims=dims)

    def reshape(self, x, dims):
        return self.node("Reshape", [x.name], x.dense.reshape(dims), None, dims=dims)

    def save(self, folder, y):
        """Returns the paths of the model and of its inputs."""
        x = helper.make_tensor_value_info("0", TensorProto.FLOAT16, [1, self.features.shape[1]])
        shape = y.dense.shape if y.mask is None else [1, y.dense.shape[-1]]
        output = helper.make_tensor_value_info(y.name, TensorProto.FLOAT16, shape)
        graph = helper.make_graph(self.nodes, "sparse", [x], [output], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx", 11)], ir_version=8)
        onnx.save(model, folder / "sparse.onnx")
        np.savez(folder / "inputs.npz", **{"0": self.features, "indices": self.indices})
        return folder / "sparse.onnx", folder / "inputs.npz"


def backbone(form, frames=1):
    """A small network of the shape of BEVFusion's ("xyz" or "zyx") or of CenterPoint's, and its output."""
    axes = (lambda xyz: xyz) if form == "xyz" else (lambda xyz: xyz[::-1])
    net = Network(axes([24, 20, 11]), channels=5, frames=frames, density=0.03)
    cube, hints = [3, 3, 3], {"precision": "int8", "output_precision": "int8"}
    x = net.conv(net.input, 8, cube, subm=1, rulebook="res0", activation="ReLU", output_bound=200000, **hints)
    for stage, padding in enumerate([[1, 1, 1], [1, 1, 0]]):
        channels, book = x.dense.shape[-1], f"res{stage}"
        y = net.conv(x, channels, cube, padding=[1, 1, 1], subm=1, rulebook=book, activation="ReLU")
        y = net.conv(y, channels, cube, padding=[1, 1, 1], subm=1, rulebook=book)
        x = net.relu(net.add(y, x, input0_dynamic_range=128.0, **hints))
        book = "" if form == "centerpoint" else f"down{stage}"
        x = net.conv(x, 2 * channels, cube, [2, 2, 2], axes(padding), rulebook=book, activation="ReLU")
    x = net.scatter(x, format="xyz" if form == "xyz" else "zyx")
    if form != "centerpoint":
        x = net.transpose(x, [0, 1, 4, 2, 3] if form == "xyz" else [0, 1, 2, 4, 3])
    return net, net.reshape(x, [frames, x.dense.shape[1] * x.dense.shape[2], *x.dense.shape[3:]])
