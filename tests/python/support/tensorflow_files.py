"""Writes small GraphDefs and SavedModels without TensorFlow."""

import struct

import numpy as np

CODES = {"float32": 1, "int32": 3, "int64": 9, "bool": 10}


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def repeated(number, values):
    return b"".join(field(number, value) for value in values)


def mapping(number, entries):
    return repeated(number, [field(1, key) + field(2, value) for key, value in entries.items()])


def shape_of(sizes):
    return field(3, 1) if sizes is None else repeated(2, [field(1, size) for size in sizes])


def attribute(value):
    """Bytes are taken to be an AttrValue already."""
    return value if isinstance(value, bytes) else field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def function_name(name):
    return field(10, field(1, name))


def node(name, op, *inputs, **attributes):
    values = {key: attribute(value) for key, value in attributes.items()}
    return field(1, name) + field(2, op) + repeated(3, inputs) + mapping(5, values)


def placeholder(name, sizes, dtype="float32"):
    return node(name, "Placeholder", dtype=field(6, CODES[dtype]), shape=field(7, shape_of(sizes)))


def listed_constant(name, code, sizes, elements, *after):
    """`elements` are fields of a TensorProto."""
    return node(name, "Const", *after, value=field(8, field(1, code) + field(2, shape_of(sizes)) + elements))


def constant(name, value, *after, dtype="float32"):
    array = np.asarray(value, dtype)
    return listed_constant(name, CODES[dtype], array.shape, field(4, array.tobytes()), *after)


def function(name, arguments, nodes, results, effects=()):
    outputs = {f"result_{i}": result for i, result in enumerate(results)}
    names = [repeated(number, [field(1, each) for each in group]) for number, group in ((2, arguments), (3, outputs))]
    body = repeated(3, nodes) + mapping(4, outputs) + mapping(6, {each: each for each in effects})
    return field(1, field(1, name) + b"".join(names)) + body


def graph_def(nodes, functions=(), producer=1000):
    return repeated(1, nodes) + field(2, repeated(1, functions)) + field(4, field(1, producer))


def save_graph(folder, nodes, functions=(), producer=1000):
    (folder / "model.pb").write_bytes(graph_def(nodes, functions, producer))
    return folder / "model.pb"


def table(entries):
    """A LevelDB table with one block of entries, and no checksums."""

    def block(items):
        records = [b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in items]
        return b"".join(records) + struct.pack("<II", 0, 1)

    trailer = bytes(5)
    data = block(sorted(entries.items()))
    index = block([(b"\xff", varint(0) + varint(len(data)))])
    footer = (bytes(2) + varint(len(data + trailer)) + varint(len(index))).ljust(40, b"\0")
    return data + trailer + index + trailer + footer + struct.pack("<Q", 0xDB4775248B80FB57)


def save_variables(folder, variables):
    """Returns the nodes that declare and restore these float32 variables. Their keys are not their names."""
    keys = [f"key_{i}" for i in range(len(variables))]
    entries, data = {b"": field(1, 1)}, b""
    nodes = [
        listed_constant("keys", 7, [len(keys)], repeated(8, keys)),
        listed_constant("slices", 7, [len(keys)], b""),
        node("values", "RestoreV2", "keys", "keys", "slices"),
        node("restore", "NoOp", *(f"^restore_{name}" for name in variables)),
    ]
    for i, (name, value) in enumerate(variables.items()):
        array = np.asarray(value, np.float32)
        place = field(4, len(data)) + field(5, array.nbytes)
        entries[keys[i].encode()] = field(1, 1) + field(2, shape_of(array.shape)) + place
        data += array.tobytes()
        nodes += [node(name, "VarHandleOp"), node(f"restore_{name}", "AssignVariableOp", name, f"values:{i}")]
    (folder / "variables").mkdir(parents=True)
    (folder / "variables/variables.index").write_bytes(table(entries))
    (folder / "variables/variables.data-00000-of-00001").write_bytes(data)
    return nodes


def save_model(parent, nodes, signatures, variables, functions=()):
    """A signature is a pair of dictionaries from keys to tensors. Each input is float32[2]."""

    def ports(number, tensors):
        kind = field(2, 1) + field(3, shape_of([2]))
        return mapping(number, {key: field(1, name) + kind for key, name in tensors.items()})

    folder = parent / "saved_model"
    graph = graph_def([*nodes, *save_variables(folder, variables)], functions)
    described = {key: ports(1, inputs) + ports(2, outputs) for key, (inputs, outputs) in signatures.items()}
    meta = field(1, field(4, "serve")) + field(2, graph) + field(3, field(3, "restore")) + mapping(5, described)
    (folder / "saved_model.pb").write_bytes(field(1, 1) + field(2, meta))
    return folder
