"""Models with block-quantized weights, as each vendor's tools write them, with nothing of opfit involved."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support.small_models import port


def packed(codes, bits):
    """Packs the last axis into bytes, the first value lowest."""
    fields = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % fields)]
    groups = np.pad(codes % 2**bits, padding).reshape(*codes.shape[:-1], -1, fields)
    return (groups << (bits * np.arange(fields))).sum(-1).astype(np.uint8)


@dataclass
class Blocks:
    """A seeded matrix. Its scales have both signs, as ONNX Runtime's have, and one is zero."""

    rows: int
    columns: int
    size: int
    bits: int = 4
    zeros: str | None = None  # or "codes", or "floats"
    magnitude: float = 0.02

    def __post_init__(self):
        random = np.random.default_rng([self.rows, self.columns, self.size, self.bits])
        shape = (self.rows, -(-self.columns // self.size))
        self.codes = random.integers(0, 2**self.bits, (*shape, self.size))
        self.scales = (random.standard_normal(shape) * self.magnitude).astype(np.float32)
        self.scales[0, 0] = 0
        self.zero_points = np.full(shape, 2 ** (self.bits - 1))
        if self.zeros:
            self.zero_points = random.integers(0, 2**self.bits, shape) + (0.25 if self.zeros == "floats" else 0)

    def __str__(self):
        return f"{self.rows}x{self.columns}-{self.size}-u{self.bits}-{self.zeros}-{self.magnitude}"

    def real(self):
        weights = (self.codes - self.zero_points[..., None]) * self.scales[..., None]
        return weights.reshape(self.rows, -1)[:, : self.columns].astype(np.float32)

    def constants(self):
        """As MatMulNBits takes them."""
        constants = {"codes": packed(self.codes, self.bits), "scales": self.scales}
        if self.zeros == "floats":
            constants["zeros"] = self.zero_points.astype(np.float32)
        elif self.zeros:
            constants["zeros"] = packed(self.zero_points, self.bits)
        return constants

    def product(self, x, y, bias="", **attributes):
        inputs = [x, "codes", "scales", "zeros" if self.zeros else "", "", bias]
        sizes = {"K": self.columns, "N": self.rows, "bits": self.bits, "block_size": self.size}
        return helper.make_node("MatMulNBits", inputs, [y], domain="com.microsoft", **sizes, **attributes)


def four_bit(name, values, signed):
    element = TensorProto.INT4 if signed else TensorProto.UINT4
    return helper.make_tensor(name, element, values.shape, packed(values.ravel(), 4).tobytes(), raw=True)


def save(path, nodes, inputs, outputs, constants):
    tensors = [
        value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value), name)
        for name, value in constants.items()
    ]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def dense(path, blocks, leading=("batch", "length"), **attributes):
    """x -> MatMulNBits with a bias -> y"""
    bias = np.linspace(-1, 1, blocks.rows, dtype=np.float32) * blocks.magnitude
    ports = [port("x", [*leading, blocks.columns])], [port("y", [*leading, blocks.rows])]
    return save(path, [blocks.product("x", "y", "bias", **attributes)], *ports, blocks.constants() | {"bias": bias})


def tied(path, blocks, **attributes):
    """ids -> GatherBlockQuantized -> rows -> MatMulNBits -> y, on one table, as onnxruntime-genai writes it."""
    inputs = ["table", "ids", "scales", *(["zeros"] if blocks.zeros else [])]
    sizes = {"bits": blocks.bits, "block_size": blocks.size}
    nodes = [
        helper.make_node("Reshape", ["codes", "flat"], ["table"]),
        helper.make_node("GatherBlockQuantized", inputs, ["rows"], domain="com.microsoft", **sizes),
        blocks.product("rows", "y", **attributes),
    ]
    outputs = [port("rows", [1, "length", blocks.columns]), port("y", [1, "length", blocks.rows])]
    constants = blocks.constants() | {"flat": np.int64([blocks.rows, -1])}
    return save(path, nodes, [port("ids", [1, "length"], np.int64)], outputs, constants)


def stored_bytes(path):
    return (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size
