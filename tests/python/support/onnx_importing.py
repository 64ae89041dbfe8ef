"""Small ONNX models, run on the engine and on ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import vendors
from support.cli import opfit


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def int64s(*values):
    return np.array(values, np.int64)


def node(op, inputs, outputs="y", **attributes):
    """Names are separated by commas. An op may be "domain:Type", and an attribute that is None is left out."""
    domain, _, op = op.rpartition(":")
    return helper.make_node(op, inputs.split(",") if inputs else [], outputs.split(","), domain=domain, **attributes)


def subgraph(nodes, inputs, outputs):
    """`inputs` are value infos; `outputs` are names."""
    return helper.make_graph(nodes, "body", inputs, [onnx.ValueInfoProto(name=name) for name in outputs.split(",")])


def save(folder, nodes, inputs, constants=None, outputs=None, opset=21, dynamic=()):
    """`dynamic` lists the axes of the first input whose sizes the file leaves open, or has a list for each name."""
    open_axes = dynamic if isinstance(dynamic, dict) else dict.fromkeys(list(inputs)[:1], dynamic)
    ports = []
    for name, value in inputs.items():
        label = f"{name}_size" if ports else "size"
        shape = [f"{label}{axis}" if axis in open_axes.get(name, ()) else size for axis, size in enumerate(value.shape)]
        ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape))
    graph = subgraph(nodes, ports, outputs or ",".join(name for name in nodes[-1].output if name))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items())
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    np.savez(folder / "in.npz", **inputs)
    return folder / "model.onnx"


def run_on_engine(model):
    opfit("run", model, "--data", model.with_name("in.npz"), "-o", model.with_name("out.npz"))
    with np.load(model.with_name("out.npz")) as got:
        return [got[port.name] for port in onnx.load(model).graph.output]


def check(folder, nodes, inputs, constants=None, tolerance=1e-4, steps=0, **options):
    """Asserts that the engine gives what ONNX Runtime gives."""
    model = save(folder, nodes, inputs, constants, **options)
    expected = vendors.run(model, inputs.values())
    vendors.assert_close(run_on_engine(model), expected, tolerance, steps)
    return model


def refusal(folder, nodes, inputs, constants=None, **options):
    model = save(folder, nodes, inputs, constants, **options)
    return opfit("run", model, "--data", folder / "in.npz", status=1).stderr


def core_graph(model):
    return opfit("inspect", model, "--graph=core").stdout.partition("\n\n")[2]
