"""PyTorch, as the reference for its own files."""

from __future__ import annotations

import json
import math
import operator
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .runtime import Ports, Runtime, import_first, version_of

if TYPE_CHECKING:
    from .runtime import Array


class Torch(Runtime):
    """Runs the graph of a .pt2 archive on PyTorch's own ops, node by node.

    torch.export.load is not used, since it unpickles the sample inputs and evaluates text from the file.
    """

    DTYPES = "- uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
    MEMORY_FORMATS = "- contiguous_format channels_last channels_last_3d preserve_format"
    SIZE_FUNCTIONS = """
        add and_ ceil eq floor floordiv ge getitem gt le lshift lt mod mul ne neg or_ pos pow rshift sub truediv trunc
        sym_float sym_int sym_ite sym_max sym_min sym_not sym_sqrt _sym_sqrt"""
    TOUCH_FILES = ("from_file", "save")

    @staticmethod
    def import_package() -> Any:
        return import_first("torch", package="torch")

    def __init__(self, path: Path, reference: bool = False) -> None:
        self.torch = self.import_package()
        self.path = path
        self._describe("PyTorch", version_of(self.torch), "op by op")

    def choose_ports(self, ports: Ports) -> None:
        if not set(ports.inputs) <= set(ports.file_inputs):
            raise ValueError("it can feed only the model's own inputs")
        self.ports = ports
        self.reset()

    def reset(self) -> None:
        self.weights: dict[str, Any] = {}
        with zipfile.ZipFile(self.path) as archive:
            top = archive.namelist()[0].partition("/")[0]
            self.module = json.loads(archive.read(f"{top}/models/model.json"))["graph_module"]
            for kind in ("weights", "constants"):
                listing = f"{top}/data/{kind}/model_{kind}_config.json"
                entries = json.loads(archive.read(listing))["config"] if listing in archive.namelist() else {}
                for name, entry in entries.items():
                    self.weights[name] = self._weight(entry, archive.read(f"{top}/data/{kind}/{entry['path_name']}"))

    def _weight(self, entry: dict[str, Any], storage: bytes) -> Any:
        if entry["use_pickle"]:
            raise ValueError("it holds a pickle")
        meta = entry["tensor_meta"]
        dtype = self._value({"as_scalar_type": meta["dtype"]}, {})
        sizes, strides = ([size["as_int"] for size in meta[key]] for key in ("sizes", "strides"))
        if not storage:
            return self.torch.zeros(sizes, dtype=dtype)
        flat = self.torch.frombuffer(bytearray(storage), dtype=dtype)
        return flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])

    def _value(self, argument: dict[str, Any], values: dict[str, Any]) -> Any:
        ((kind, content),) = argument.items()
        if kind in ("as_tensor", "as_name"):
            return values[content["name"] if kind == "as_tensor" else content]
        if kind in ("as_tensors", "as_floats", "as_optional_tensors", "as_sym_ints", "as_sym_bools", "as_sym_floats"):
            return [self._value({kind[:-1]: item}, values) for item in content]
        if kind in ("as_optional_tensor", "as_sym_int", "as_sym_bool", "as_sym_float"):
            return self._value(content, values)
        if kind in ("as_scalar_type", "as_memory_format"):
            names = self.DTYPES if kind == "as_scalar_type" else self.MEMORY_FORMATS
            return getattr(self.torch, names.split()[content])
        if kind == "as_float":
            return float(content)  # infinity is a string
        if kind == "as_graph":
            return lambda *operands: self._call(content["graph"], operands)
        return {"as_none": None, "as_device": "cpu", "as_layout": self.torch.strided}.get(kind, content)

    def _bind(self, argument: dict[str, Any], result: Any, values: dict[str, Any]) -> None:
        ((kind, content),) = argument.items()
        if kind == "as_tensor":
            values[content["name"]] = result
        elif kind == "as_name":
            values[content] = result
        elif kind in ("as_tensors", "as_sym_ints"):
            for index, item in enumerate(content):
                self._bind({kind[:-1]: item}, result[index], values)
        elif kind.startswith("as_sym_"):
            self._bind(content, result, values)

    def _function(self, target: str) -> Any:
        *modules, name = target.split(".")
        if modules[:3] == ["torch", "ops", "aten"] and len(modules) == 4 and modules[3] not in self.TOUCH_FILES:
            return getattr(getattr(self.torch.ops.aten, modules[3]), name)
        if name in self.SIZE_FUNCTIONS.split() and modules in (["_operator"], ["math"], ["torch"]):
            return getattr({"_operator": operator, "math": math, "torch": self.torch}[modules[0]], name)
        if target == "torch.ops.higher_order.cond":
            return lambda condition, then, otherwise, operands: (then if condition else otherwise)(*operands)
        if target == "torch.ops.higher_order.wrap_with_set_grad_enabled":
            return lambda _, body, *operands: body(*operands)
        if target == "torch.ops.higher_order.wrap_with_autocast":
            return self._with_autocast
        raise ValueError(f"opfit does not call {target}")

    def _with_autocast(self, device: str, dtype: Any, is_on: bool, cache: Any, body: Any, *operands: Any) -> Any:
        with self.torch.autocast(device, dtype, is_on, cache):
            return body(*operands)

    def _run_nodes(self, graph: dict[str, Any], values: dict[str, Any]) -> None:
        for node in graph["nodes"]:
            function = self._function(node["target"])
            given = [(each["name"], self._value(each["arg"], values)) for each in node["inputs"]]
            is_aten = node["target"].startswith("torch.ops.aten.")
            result = function(**dict(given)) if is_aten else function(*(value for _, value in given))
            outputs = node["outputs"]
            is_one = len(outputs) == 1 and not (isinstance(result, tuple) and "as_tensors" not in outputs[0])
            for index, output in enumerate(outputs):
                self._bind(output, result if is_one else result[index], values)

    def _call(self, graph: dict[str, Any], operands: Sequence[Any]) -> tuple[Any, ...]:
        values: dict[str, Any] = {}
        for index, argument in enumerate(graph["inputs"]):
            self._bind(argument, operands[index], values)
        self._run_nodes(graph, values)
        return tuple(self._value(output, values) for output in graph["outputs"])

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        values = {name: self.torch.from_numpy(inputs[index].copy()) for index, name in enumerate(self.ports.inputs)}
        signature = self.module["signature"]
        for spec in signature["input_specs"]:
            for kind in spec.keys() & {"parameter", "buffer", "tensor_constant"}:
                values[spec[kind]["arg"]["name"]] = self.weights[spec[kind][f"{kind}_name"]]
        with self.torch.no_grad():
            self._run_nodes(self.module["graph"], values)
        outputs = [spec["user_output"]["arg"] for spec in signature["output_specs"] if "user_output" in spec]
        own = dict(zip(self.ports.file_outputs, [each for each in outputs if "as_none" not in each]))  # noqa: B905
        results = [self._value(own[name], values) if name in own else values[name] for name in self.ports.outputs]
        arrays = [self.torch.as_tensor(result).numpy().copy() for result in results]
        for spec in signature["output_specs"]:
            if "buffer_mutation" in spec:
                self.weights[spec["buffer_mutation"]["buffer_name"]] = values[spec["buffer_mutation"]["arg"]["name"]]
        return arrays
