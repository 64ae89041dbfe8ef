"""Damages model files on purpose, in any of the three formats. The vendors' runtimes say whether an answer changes."""

import xml.etree.ElementTree as ET

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image

from support.cli import CORPUS

KINDS = ("zeroed weights", "zeroed slice", "swapped axes", "shifted pad")


class OnnxFile:
    def __init__(self, path):
        self.model = onnx.load(path)
        tensors = [each for each in self.model.graph.initializer if each.data_type != onnx.TensorProto.INT64]
        self.stored = [(each, numpy_helper.to_array(each).copy()) for each in tensors]
        self.weights = [array for _, array in self.stored]
        self.pads = [a.ints for n in self.model.graph.node for a in n.attribute if a.name == "pads" and a.ints[0] > 0]

    def shift(self, pads):
        pads[0] -= 1
        pads[len(pads) // 2] += 1

    def save(self, path):
        for tensor, array in self.stored:
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        onnx.save(self.model, path)


class TfliteFile:
    def __init__(self, path):
        from ai_edge_litert import schema_py_generated as schema

        self.contents = bytearray(path.read_bytes())
        model = schema.Model.GetRootAs(self.contents)
        graph, kinds = model.Subgraphs(0), schema.TensorType
        types = {kinds.FLOAT32: "f4", kinds.FLOAT16: "f2", kinds.INT8: "i1", kinds.UINT8: "u1", kinds.INT32: "i4"}
        self.weights, self.pads = [], []
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            buffer = model.Buffers(tensor.Buffer())
            if tensor.Type() not in types or not buffer.DataLength() or not tensor.ShapeLength() or tensor.Sparsity():
                continue
            array = buffer.DataAsNumpy().view(types[tensor.Type()]).reshape(tensor.ShapeAsNumpy())
            if tensor.Type() != kinds.INT32:
                self.weights.append(array)
            elif array.shape == (4, 2) and array[1].any():
                self.pads.append(array)

    def shift(self, pads):
        pads[1] += (-1, 1) if pads[1, 0] else (1, -1)

    def save(self, path):
        path.write_bytes(self.contents)


class IrFile:
    def __init__(self, path):
        self.tree, self.contents = ET.parse(path), bytearray(path.with_suffix(".bin").read_bytes())
        types = {"f32": "f4", "f16": "f2", "i8": "i1", "u8": "u1"}
        settings = [layer.find("data") for layer in self.tree.iterfind("layers/layer[data]")]
        self.pads = [data for data in settings if data.get("pads_begin", "0")[:1] not in "0"]
        self.weights = []
        for data in settings:
            if data.get("offset") and data.get("element_type") in types and data.get("shape"):
                shape = [int(size) for size in data.get("shape").split(",")]
                array = np.frombuffer(
                    self.contents, types[data.get("element_type")], np.prod(shape), int(data.get("offset"))
                )
                self.weights.append(array.reshape(shape))

    def shift(self, data):
        for key, step in (("pads_begin", -1), ("pads_end", 1)):
            first, *rest = data.get(key).split(",")
            data.set(key, ",".join([str(int(first) + step), *rest]))
        data.set("auto_pad", "explicit")

    def save(self, path):
        self.tree.write(path)
        path.with_suffix(".bin").write_bytes(self.contents)


def equal_axes(array):
    return [(i, j) for j in range(array.ndim) for i in range(j) if array.shape[i] == array.shape[j] > 1]


def damage(source, path, kind, rng):
    """Writes a copy with one fault of this kind. False if the model has no place for it."""
    file = {".onnx": OnnxFile, ".tflite": TfliteFile, ".xml": IrFile}[source.suffix](source)
    weights = [array for array in file.weights if array.size >= 16 and np.count_nonzero(np.array(array.shape) > 1) > 1]
    places = {"shifted pad": file.pads, "swapped axes": list(filter(equal_axes, weights))}.get(kind, weights)
    if not places:
        return False
    place = places[rng.integers(len(places))]
    if kind == "shifted pad":
        file.shift(place)
    elif kind == "swapped axes":
        place[...] = place.swapaxes(*equal_axes(place)[-1]).copy()
    else:
        zero = np.median(place) if place.dtype == np.uint8 else 0
        along = place.swapaxes(0, np.argmax(place.shape))
        count = len(along) if kind == "zeroed weights" else max(1, len(along) // rng.choice([8, 64]))
        start = rng.integers(len(along) - count + 1)
        along[start : start + count] = zero
    file.save(path)
    return True


def real_inputs(ports, index):
    """A photo where an input of the corpus takes one, else noise within its range."""
    rng, inputs = np.random.default_rng(index), []
    for port in ports:
        shape, (low, high) = port["shape"], port["range"]
        unit = rng.random(shape)
        if len(shape) == 4 and 3 in (shape[1], shape[3]) and sorted(shape)[2] >= 24:
            photo = Image.open(sorted((CORPUS / "data/coco-sample/val2017").glob("*.jpg"))[index]).convert("RGB")
            unit = np.asarray(photo.resize(shape[:1:-1] if shape[1] == 3 else shape[2:0:-1]))[None] / 255
            unit = unit.transpose(0, 3, 1, 2) if shape[1] == 3 else unit
        value = np.asarray(low + unit * (high - low))
        dtype = port.get("runtime_dtype", port["dtype"])
        inputs.append(np.asarray(value if "float" in dtype else np.round(value)).astype(dtype))
    return inputs


def answer_changes(before, after, is_quantized):
    """In float, a value moves by 1% of the largest. In int8, an output moves by 10%, or a clear top class changes."""
    for want, have in zip(before, after, strict=True):
        if want.shape != have.shape or np.isnan(have).sum() > np.isnan(want).sum():
            return True
        step = 0 if want.dtype.kind == "f" else 1
        want, have = want.astype(np.float64), have.astype(np.float64)
        gap = np.maximum(np.abs(want - have) - step, 0)
        if not is_quantized and gap.max(initial=0) > 0.01 * np.abs(want).max(initial=0) + 1e-5:
            return True
        if is_quantized and np.linalg.norm(gap) > 0.1 * np.linalg.norm(want) + 1e-5:
            return True
        if is_quantized and want.squeeze().ndim == 1 and want.argmax() != have.argmax():
            second, first = np.sort(want.ravel())[-2:]
            if first - second > 0.2 * (first - want.min()):
                return True
    return False
