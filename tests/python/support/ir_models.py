"""Builds small IR models with OpenVINO's own API, and judges opfit's conversions of them by OpenVINO's answers."""

import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import openvino as ov
from openvino.utils.node_factory import NodeFactory

from support import vendors
from support.cli import convert


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def constant(value):
    """Python's numbers become int64 and float32."""
    array = np.asarray(value)
    if not isinstance(value, np.ndarray | np.generic):
        array = array.astype(np.int64 if array.size == 0 else np.float32 if array.dtype.kind == "f" else array.dtype)
    return ov.op.Constant(np.array(array, order="C"))


def layer(kind, opset, *inputs, **attributes):
    """One layer, in the version that the opset has. Inputs that are not layers become constants."""
    nodes = [each if isinstance(each, ov.Node | ov.Output) else constant(each) for each in inputs]
    return NodeFactory(f"opset{opset}").create(kind, nodes, attributes)


def parameter(value, open_axes=()):
    shape = [-1 if axis in open_axes else size for axis, size in enumerate(value.shape)]
    return ov.op.Parameter(ov.Type(value.dtype), ov.PartialShape(shape))


def save(path, build, inputs, open_axes=(), half=False):
    """`build` takes a Parameter for each input, and returns a layer or a list of outputs and Assigns."""
    parameters = [parameter(value, open_axes if index == 0 else ()) for index, value in enumerate(inputs)]
    made = build(*parameters)
    made = made if isinstance(made, list) else made.outputs()
    sinks = [each for each in made if isinstance(each, ov.Node) and each.get_type_name() == "Assign"]
    results = [ov.opset13.result(each) for each in made if not any(each is sink for sink in sinks)]
    model = ov.Model(results, sinks, parameters)
    for index, port in enumerate(model.inputs):
        port.set_names({f"in{index}"})
    for index, port in enumerate(model.outputs):
        port.set_names({f"out{index}"})
    ov.save_model(model, path, compress_to_fp16=half)
    return path


def layer_types(path):
    return [each.get("type") for each in ElementTree.parse(path).iter("layer")]


def check(build, *inputs, open_axes=(), to=("onnx", "xml"), tolerance=1e-4, inspect=None):
    """Converts an IR model and compares. The ONNX result tests the import alone; the IR result tests lowering too."""
    with tempfile.TemporaryDirectory() as folder:
        source = save(Path(folder) / "source.xml", build, inputs, open_axes)
        expected = vendors.run(source, inputs)
        for extension in to:
            result = convert(source, source.with_name(f"result.{extension}"))
            vendors.assert_close(vendors.run(result, inputs), expected, tolerance)
            if inspect:
                inspect(result)
