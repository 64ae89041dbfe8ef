"""Compares what opfit makes of a TFLite model with LiteRT's own run of it."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from support import vendors
from support.cli import convert, opfit
from support.tflite_models import Graph, save

randoms = st.integers(0, 2**16).map(np.random.default_rng)


def shapes(fewest=1, most=4):
    return st.lists(st.integers(1, 4), min_size=fewest, max_size=most)


def sample(random, shape, dtype=np.float32):
    if np.dtype(dtype).kind == "f":
        return random.normal(size=shape).astype(dtype)
    if dtype is np.bool_:
        return np.asarray(random.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    low, high = (limits.min, limits.max) if limits.bits <= 16 else (-9, 9)
    return np.asarray(random.integers(low, high, shape, dtype, endpoint=True))


def run_engine(path, graph, inputs):
    data, results = path.with_name("data.npz"), path.with_name("results.npz")
    np.savez(data, **{graph.tensors[index].name: value for index, value in zip(graph.inputs, inputs, strict=True)})
    opfit("run", path, "--data", data, "-o", results)
    with np.load(results) as stored:
        return [stored[graph.tensors[index].name] for index in graph.outputs]


def check(graphs, inputs, *, reference=True, expected=None, to=(), **closeness):
    """The engine, and the files converted `to` these suffixes, give LiteRT's outputs or else `expected`."""
    graphs = graphs if isinstance(graphs, list) else [graphs]
    with tempfile.TemporaryDirectory() as folder:
        path = save(Path(folder) / "model.tflite", *graphs)
        expected = expected or vendors.run(path, inputs, reference=reference)
        vendors.assert_close(run_engine(path, graphs[0], inputs), expected, **closeness)
        for suffix in to:
            converted = convert(path, path.with_name(f"converted.{suffix}"))
            vendors.assert_close(vendors.run(converted, inputs), expected, **closeness)


def check_op(op, inputs, constants=(), results=None, options=None, quantization=None, **closeness):
    """One op on `inputs` and then `constants`. `results` lists the outputs' types; by default, one like the input."""
    graph = Graph()
    operands = [graph.input(x.dtype, x.shape, quantization) for x in inputs] + [graph.constant(c) for c in constants]
    outputs = [graph.tensor(dtype, (), quantization) for dtype in results or [inputs[0].dtype]]
    graph.output(*graph.add(op, operands, outputs, options))
    check(graph, inputs, **closeness)


def check_calls(source, calls, suffixes=("onnx", "tflite"), **closeness):
    """Asserts that a stateful model gives LiteRT's outputs call after call, with its state inside or as extra ports."""
    original = vendors.load(source, reference=True)
    expected = [original(inputs) for inputs in calls]
    for suffix in suffixes:
        with tempfile.TemporaryDirectory() as folder:
            converted = vendors.load(convert(source, Path(folder) / f"converted.{suffix}"))
            ports = converted.session.get_inputs()[len(calls[0]) :] if suffix == "onnx" else []
            state = [np.zeros(port.shape, np.float32) for port in ports]
            for inputs, wanted in zip(calls, expected, strict=True):
                outputs = converted([*inputs, *state])
                vendors.assert_close(outputs[: len(wanted)], wanted, **closeness)
                state = outputs[len(wanted) :]
