"""Builds small TFLite files, with nothing of opfit involved.

graph = Graph()
x = graph.input(np.float32, [1, 8])
graph.output(graph.op("SOFTMAX", [x], np.float32, options=("Softmax", {"beta": 1.0})))
save(path, graph)
"""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
Activation = schema.ActivationFunctionType
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if isinstance(code, int)}


def tensor_type(dtype):
    """The schema's code for a NumPy type, or for a name such as "RESOURCE"."""
    return getattr(schema.TensorType, dtype if isinstance(dtype, str) else np.dtype(dtype).name.upper())


class Graph:
    """One subgraph. Tensors are their indices, and a quantization is (scale, zero point[, axis])."""

    def __init__(self):
        self.tensors, self.inputs, self.outputs, self.operators = [], [], [], []
        self.data = {}

    def tensor(self, dtype, shape=(), quantization=None, name=None):
        """A size of -1 is dynamic."""
        tensor = schema.TensorT()
        tensor.name = name or f"t{len(self.tensors)}"
        tensor.type = tensor_type(dtype)
        tensor.shape = [abs(int(size)) for size in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        if quantization:
            scale, zero_point, *axis = quantization
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization.zeroPoint = np.full(np.size(scale), zero_point, np.int64)
            tensor.quantization.quantizedDimension = axis[0] if axis else 0
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(self, dtype, shape, quantization=None, name=None):
        self.inputs.append(self.tensor(dtype, shape, quantization, name))
        return self.inputs[-1]

    def constant(self, values, quantization=None):
        """Python's numbers become int32 or float32."""
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values)
            values = values.astype(np.float32 if values.dtype.kind == "f" and values.size else np.int32)
        index = self.tensor(values.dtype, values.shape, quantization)
        self.data[index] = values.tobytes()
        return index

    def variable(self, dtype, shape, quantization=None):
        index = self.tensor(dtype, shape, quantization)
        self.tensors[index].isVariable = True
        return index

    def add(self, op, inputs, outputs, options=None, custom=None, intermediates=None):
        """`options` is the table's name without "Options", and its fields. `custom` is a custom op's options."""
        operator = schema.OperatorT()
        operator.inputs, operator.outputs, operator.intermediates = list(inputs), list(outputs), intermediates
        if options:
            table, fields = options
            union = "builtinOptions" if hasattr(schema.BuiltinOptions, f"{table}Options") else "builtinOptions2"
            setattr(operator, union, getattr(schema, f"{table}OptionsT")(**fields))
            setattr(operator, f"{union}Type", getattr(getattr(schema, f"B{union[1:]}"), f"{table}Options"))
        if custom is not None:
            operator.customOptions = np.frombuffer(bytes(custom), np.uint8)
        self.operators.append((op, custom is not None, operator))
        return operator.outputs

    def op(self, op, inputs, dtype, shape=(), quantization=None, **details):
        """Adds an op with one output. LiteRT works out the shape of most by itself."""
        return self.add(op, inputs, [self.tensor(dtype, shape, quantization)], **details)[0]

    def output(self, *tensors):
        self.outputs += tensors


def _buffer(model, data):
    model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
    return len(model.buffers) - 1


def _signature(key, index, graph):
    def ports(prefix, tensors):
        return [schema.TensorMapT(name=f"{prefix}{i}", tensorIndex=tensor) for i, tensor in enumerate(tensors)]

    return schema.SignatureDefT(ports("in", graph.inputs), ports("out", graph.outputs), key, index)


def save(path, *graphs, signatures=(), metadata=None):
    """The first graph is the main one. `signatures` has a key for each of the leading graphs."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    for graph in graphs:
        for index, data in graph.data.items():
            graph.tensors[index].buffer = _buffer(model, data)
        for name, is_custom, operator in graph.operators:
            code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
            operator.opcodeIndex = len(model.operatorCodes)
            version = 2 if name == "BROADCAST_TO" else 1
            model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), name if is_custom else None, version, code))
        operators = [operator for _, _, operator in graph.operators]
        model.subgraphs.append(schema.SubGraphT(graph.tensors, graph.inputs, graph.outputs, operators))
    model.signatureDefs = [_signature(key, index, graphs[index]) for index, key in enumerate(signatures)]
    model.metadata = [schema.MetadataT(name, _buffer(model, data)) for name, data in (metadata or {}).items()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())
    return Path(path)


def load(path):
    """The file as the schema's objects."""
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)


def op_names(path):
    """The names of the main graph's ops, in order."""
    model = load(path)
    codes = [model.operatorCodes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
    return [
        c.customCode.decode() if c.customCode else OP_NAMES[max(c.builtinCode, c.deprecatedBuiltinCode)] for c in codes
    ]
