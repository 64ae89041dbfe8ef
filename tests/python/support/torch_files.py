"""Writes small .pt2 files without PyTorch."""

import json
import zipfile

import numpy as np

SCALAR_TYPES = {"int64": 5, "float16": 6, "float32": 7, "complex64": 10, "bool": 12}


def meta(shape, dtype="float32", strides=None, offset=0):
    """A size may be the name of a symbol."""
    if strides is None:
        strides = [
            int(np.prod([3 if isinstance(size, str) else size for size in shape[i + 1 :]])) for i in range(len(shape))
        ]
    sizes = [
        {"as_expr": {"expr_str": f"Symbol('{size}')", "hint": {"as_int": 3}}}
        if isinstance(size, str)
        else {"as_int": size}
        for size in shape
    ]
    steps = [{"as_int": stride} for stride in strides]
    return {
        "dtype": SCALAR_TYPES[dtype],
        "sizes": sizes,
        "strides": steps,
        "storage_offset": {"as_int": offset},
        "layout": 7,
    }


def tensor(name):
    return {"as_tensor": {"name": name}}


def argument(value):
    """A string is the name of a tensor, and a dictionary an argument as the file spells it."""
    if isinstance(value, str | dict):
        return tensor(value) if isinstance(value, str) else value
    return {{bool: "as_bool", int: "as_int", float: "as_float", list: "as_ints"}[type(value)]: value}


class Program:
    def __init__(self):
        self.values, self.nodes, self.inputs, self.outputs, self.weights, self.storages = {}, [], [], [], {}, {}

    def input(self, name, shape, dtype="float32"):
        self.values[name] = meta(shape, dtype)
        self.inputs.append({"user_input": {"arg": tensor(name)}})
        return name

    def weight(self, name, array, kind="parameter", **entry):
        self.values[name] = meta(array.shape, array.dtype.name)
        self.inputs.append({kind: {"arg": {"name": name}, f"{kind}_name": name}})
        self.storages[name] = array.tobytes()
        self.weights[name] = {"path_name": name, "use_pickle": False, "tensor_meta": self.values[name], **entry}
        return name

    def call(self, target, result, /, module="", **arguments):
        """`result` is a shape, a whole meta(), or None for an op that returns nothing."""
        name = f"{target.split('.')[1]}_{len(self.nodes)}"
        if result is not None:
            self.values[name] = result if isinstance(result, dict) else meta(result)
        node = {
            "target": f"torch.ops.{target}",
            "name": name,
            "inputs": [{"name": key, "arg": argument(value)} for key, value in arguments.items()],
            "outputs": [] if result is None else [tensor(name)],
            "metadata": {"nn_module_stack": f"L__self__,,Net;L__self__{module},{module},Layer"},
        }
        self.nodes.append(node)
        return name

    def returns(self, *names):
        self.outputs += [{"user_output": {"arg": tensor(name)}} for name in names]
        return self

    def members(self):
        graph = {"nodes": self.nodes, "tensor_values": self.values}
        signature = {"input_specs": self.inputs, "output_specs": self.outputs}
        model = {"graph_module": {"graph": graph, "signature": signature}, "schema_version": {"major": 8, "minor": 20}}
        return {
            **{f"data/weights/{name}": storage for name, storage in self.storages.items()},
            "data/weights/model_weights_config.json": json.dumps({"config": self.weights}),
            "models/model.json": json.dumps(model),
            "archive_format": "pt2",
            "byteorder": "little",
        }

    def save(self, folder, **options):
        return save_archive(folder / "model.pt2", self.members(), **options)


def save_archive(path, members, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, contents in members.items():
            archive.writestr(f"any_name/{name}", contents)
    return path
