"""Seeded faults in real models. The vendors' runtimes say whether one moves the output."""

import shutil
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from support import vendors


@dataclass
class Fault:
    path: Path
    kind: str
    node: str = ""  # the layer's name or, in TFLite, its place
    index: int = -1

    def is_layer(self, layer):
        return layer["index"] == self.index if self.index >= 0 else layer["node"] == self.node


def pick(rng, items):
    return items[rng.integers(len(items))] if items else None


def changed(weights, rng):
    """Flips the sign of a run of up to a tenth of the weights, in a way that works for integers too."""
    flat = weights.reshape(-1).copy()
    count = max(1, int(flat.size * rng.uniform(0.01, 0.1)))
    start = rng.integers(flat.size - count + 1)
    part = flat[start : start + count]
    flat[start : start + count] = -3 * part if flat.dtype.kind == "f" else np.maximum(~part, -127)
    return flat.reshape(weights.shape)


def _attribute(node, *names):
    return next((each for each in node.attribute if each.name in names), None)


def _onnx_sites(graph, kind):
    """Each site is a node, and the attribute or the constant of its own to change."""
    constants = {each.name: each for each in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    uses = [name for node in graph.node for name in node.input]
    for node in graph.node:
        own = [constants[name] for name in node.input if name in constants and uses.count(name) == 1]
        floats = [each for each in own if each.data_type == onnx.TensorProto.FLOAT]
        if kind == "weight" and node.op_type in ("Conv", "MatMul", "Gemm") and floats:
            yield node, floats[0]
        if kind == "axis" and node.op_type in ("Softmax", "ReduceMean", "Concat") and _attribute(node, "axis", "axes"):
            yield node, _attribute(node, "axis", "axes")
        if kind == "pad" and (pads := _attribute(node, "pads")) and pads.ints[0] > 0:
            yield node, pads
        if kind == "epsilon" and _attribute(node, "epsilon"):
            yield node, _attribute(node, "epsilon")
        is_scalar_add = node.op_type == "Add" and floats and not floats[0].dims
        if kind == "epsilon" and is_scalar_add and 0 < numpy_helper.to_array(floats[0]) < 1e-3:
            yield node, floats[0]


def _in_onnx(source, path, kind, rng):
    model = onnx.load(source)
    site = pick(rng, list(_onnx_sites(model.graph, kind)))
    if not site:
        return None
    node, part = site
    if isinstance(part, onnx.TensorProto):
        old = numpy_helper.to_array(part)
        part.CopyFrom(numpy_helper.from_array(changed(old, rng) if old.ndim else np.array(0.3, old.dtype), part.name))
    elif kind == "epsilon":
        part.f = 0.3
    elif kind == "pad":
        part.ints[0] -= 1
        part.ints[len(part.ints) // 2] += 1
    elif part.ints:
        part.ints[0] -= 1
    else:
        part.i -= 1
    del model.graph.value_info[:]
    onnx.save(model, path)
    return Fault(path, kind, node.name or node.output[0])


def _in_tflite(source, path, kind, rng):
    from ai_edge_litert import schema_py_generated as schema

    contents = bytearray(source.read_bytes())
    model = schema.Model.GetRootAs(contents)
    graph = model.Subgraphs(0)
    kinds = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT8: np.int8}
    sites = []
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        tensor = graph.Tensors(operator.Inputs(1)) if operator.InputsLength() == 3 else None
        if tensor and tensor.Type() in kinds and model.Buffers(tensor.Buffer()).DataLength() > 16:
            sites.append((index, model.Buffers(tensor.Buffer()).DataAsNumpy().view(kinds[tensor.Type()])))
    if kind != "weight":
        return None
    index, weights = pick(rng, sites)
    weights[:] = changed(weights, rng)
    path.write_bytes(contents)
    return Fault(path, kind, index=index)


def _in_ir(source, path, kind, rng):
    tree = ET.parse(source)
    padded = [x for x in tree.iterfind("layers/layer[data]") if x.find("data").get("pads_begin", "0")[0] != "0"]
    if kind != "pad" or not padded:
        return None
    layer = pick(rng, padded)
    data = layer.find("data")
    for key, step in (("pads_begin", -1), ("pads_end", 1)):
        first, *rest = data.get(key).split(",")
        data.set(key, ",".join([str(int(first) + step), *rest]))
    data.set("auto_pad", "explicit")
    tree.write(path)
    shutil.copyfile(source.with_suffix(".bin"), path.with_suffix(".bin"))
    return Fault(path, kind, layer.get("name"))


def moves(before, after):
    """Whether the outputs differ by clearly more than a comparison's tolerance, with the same shapes."""
    if any(a.shape != b.shape for a, b in zip(before, after, strict=True)):
        return False
    for a, b in zip(before, after, strict=True):
        gap = np.abs(a.astype(np.float64) - b)
        if a.dtype.kind == "f" and gap.max() > 3e-3 * np.abs(a).max():
            return True
        if a.dtype.kind != "f" and np.linalg.norm(np.maximum(gap - 1, 0)) > 0.15 * np.linalg.norm(a.astype(np.float64)):
            return True
    return False


def inject(source, folder, kind, inputs, rng):
    """A copy of the model with one fault of this kind that moves its output."""
    make = {".onnx": _in_onnx, ".tflite": _in_tflite, ".xml": _in_ir}[source.suffix]
    before = vendors.run(source, inputs)
    for _ in range(40):
        fault = make(source, folder / f"faulty{source.suffix}", kind, rng)
        assert fault, f"{source.name} has no place for a changed {kind}"
        try:
            after = vendors.run(fault.path, inputs)
        except Exception:  # the shapes no longer go together
            continue
        if moves(before, after):
            return fault
    raise AssertionError(f"no changed {kind} moves the output of {source.name}")
