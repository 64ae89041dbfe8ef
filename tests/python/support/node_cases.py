"""ONNX's own node tests, as small models whose axes, shapes and scales are constants."""

import functools
import os
import pickle
import re
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from support.cli import BUILD

CACHE_VERSION = 1
CACHE = BUILD / f"node_cases_v{CACHE_VERSION}_onnx_{onnx.__version__}.pickle"

ELEMENT_TYPES = {
    getattr(TensorProto, name)
    for name in "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE".split()  # noqa: SIM905
}
LEFT_OUT_OPS = re.compile("Sequence[A-Z]|.*(To|From)Sequence|Optional|Random|Bernoulli|Multinomial|String|Regex")

# For each op, the inputs that are settings (axes, shapes, scales) and not data.
SETTINGS = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "DequantizeLinear": [1, 2],
    "Dropout": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "NonMaxSuppression": [2, 3, 4],
    "OneHot": [1],
    "Pad": [1, 2, 3],
    "QLinearConv": [1, 2, 4, 5, 6, 7],
    "QLinearMatMul": [1, 2, 4, 5, 6, 7],
    "QuantizeLinear": [1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}


@dataclass
class NodeCase:
    name: str
    model: bytes
    inputs: dict  # by name, in the model's order; empty where every input is a setting
    outputs: list
    rtol: float
    atol: float

    def save(self, folder):
        path = folder / f"{self.name}.onnx"
        path.write_bytes(self.model)
        return path

    def is_refused_by_name(self, answer):
        return answer.status == 1 and not _ops_in(onnx.load_from_string(self.model).graph).isdisjoint(answer.words)

    def assert_matches(self, got):
        """ONNX's own comparison. NumPy's files have no bfloat16, so the type of such an output is not compared."""
        assert len(got) == len(self.outputs)
        for have, want in zip(got, self.outputs, strict=True):
            rtol = self.rtol
            if want.dtype.name == "bfloat16":
                have, want, rtol = have.astype(np.float32), want.astype(np.float32), max(rtol, 2**-6)
            assert (have.dtype, have.shape) == (want.dtype, want.shape)
            if want.dtype.kind == "f":
                np.testing.assert_allclose(have, want, rtol=rtol, atol=self.atol)
            else:
                np.testing.assert_array_equal(have, want)


def _ops_in(graph):
    inner = (_ops_in(attribute.g) for node in graph.node for attribute in node.attribute)
    return {node.op_type for node in graph.node}.union(*inner)


def _is_in_scope(case):
    graph = case.model.graph
    ports = [*graph.input, *graph.output]
    return (
        all(port.type.tensor_type.elem_type in ELEMENT_TYPES for port in ports)
        and not any(LEFT_OUT_OPS.match(node.op_type) or "training" in node.domain for node in graph.node)
        and "training" not in case.name
    )


def _setting_names(case, by_name):
    # An expanded case has the same inputs as the one op that it decomposes.
    original = by_name.get(case.name.split("_expanded")[0], case)
    names = set()
    for node in original.model.graph.node:
        positions = [1] if node.op_type.startswith("Reduce") else SETTINGS.get(node.op_type, [])
        names.update(name for position, name in enumerate(node.input) if position in positions)
    return names


def _as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def _bound(case, settings):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    given, expected = case.data_sets[0]
    ports = list(model.graph.input)
    del model.graph.input[:]
    inputs = {}
    for port, value in zip(ports, map(_as_array, given), strict=True):
        if port.name in settings:
            model.graph.initializer.append(numpy_helper.from_array(value, port.name))
        else:
            model.graph.input.append(port)
            inputs[port.name] = value
    model.ir_version = max(model.ir_version, 4)  # before it, an initializer had to be an input too
    return NodeCase(case.name, model.SerializeToString(), inputs, list(map(_as_array, expected)), case.rtol, case.atol)


def _generate():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        by_name = {case.name: case for case in load_model_tests(kind="node")}
    return [_bound(case, _setting_names(case, by_name)) for _, case in sorted(by_name.items()) if _is_in_scope(case)]


@functools.cache
def node_cases():
    """All but the training, string, sequence, optional, random, sub-8-bit and float8 tests."""
    if not CACHE.exists():
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        staged = CACHE.with_suffix(f".{os.getpid()}")
        staged.write_bytes(pickle.dumps(_generate()))
        staged.replace(CACHE)
    return pickle.loads(CACHE.read_bytes())
