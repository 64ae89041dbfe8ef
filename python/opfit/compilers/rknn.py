"""Rockchip's NPUs, through RKNN-Toolkit2. Its simulator runs the graph after the toolkit's rewrites, not the file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rknn.api import RKNN  # first, since it is the one that is most often missing

# isort: split
import numpy as np
import onnx

from .build import Build, Layer, Log, Request, UnknownChip

if TYPE_CHECKING:
    from .build import Array

RESULT = Path("model.rknn")
PYTHON_LOG = Path("toolkit.log")  # of the toolkit's Python half; its native half prints to standard output
# Of the log's table: number, op, type, place, two lists of shapes, cycles, perhaps their use, kilobytes moved, name.
LAYER_ROW = re.compile(
    r"\] \d+ +(?P<op>\w+) +\w+ +(?P<place>CPU|NPU|GPU) +\S+ +\S+ +"
    r"(?:\d+/\d+/(?P<cycles>\d+) +(?:\S+% +)?\d+ +)?(?:\w+:)?(?P<name>.*?) *$",
    re.MULTILINE,
)


def _cause(error: Exception) -> str:
    """The toolkit's message is a whole traceback, of which this is the end."""
    last = re.split(r'^  File ".*\n(?:    .*\n)*', str(error), flags=re.MULTILINE)[-1]
    if dynamic := re.search(r"The input shape (.*) of '(.*)' is not support", last):
        return f'the input "{dynamic[2]}" has the shape {dynamic[1]}; `opfit convert --shape` fixes its sizes'
    return last.removeprefix("ValueError: ")


def _python_log() -> str:
    return PYTHON_LOG.read_text(errors="replace") if PYTHON_LOG.exists() else ""


def _ports(graph: onnx.GraphProto) -> tuple[list[str], list[Any]]:
    """The names of the inputs, and the types of the outputs."""
    weights = {each.name for each in graph.initializer}
    return [each.name for each in graph.input if each.name not in weights], [x.type.tensor_type for x in graph.output]


class Driver(Build):
    def compile(self, request: Request) -> None:
        graph = onnx.load(str(request.model), load_external_data=False).graph
        settings: dict[str, Any] = {}
        # At its default level the toolkit rewrites quantized layers so that they round otherwise than the file says.
        if any(node.op_type == "DequantizeLinear" for node in graph.node):
            settings["optimization_level"] = 2
            self.notes.append("It was built with optimization_level=2, since 3 can cost a quantized model accuracy.")
        log = self._build_without_failing_rules(request, settings)
        # The build succeeds, and so does the simulator, but the board's runtime could not load the file.
        if lacking := re.findall(r"No lowering found for: (.*), node type = (\w+)", log):
            layers = ", ".join(f'{op} "{name}"' for name, op in dict.fromkeys(lacking))
            raise ValueError(f"its runtime has no kernel for {layers}")
        version = re.search(r"rknn-toolkit2 version: (\S+)", _python_log())
        name = f"RKNN-Toolkit2 {version[1]}" if version else "RKNN-Toolkit2"
        self.description = f"{name} (simulator of {request.chip})"
        self.inputs, self.output_types = _ports(graph)
        self._read_layers(log)
        self._read_messages(log)
        for kind, size in re.findall(r"Total (\w+) Memory Size: ([\d.]+(?:e\+?\d+)?)KB", log):
            self.memory_bytes[kind.lower()] = round(float(size) * 1024)
        self.ram_bytes = self.memory_bytes.get("internal")
        if request.wants_device_file:
            self.device_file = RESULT.read_bytes()
        self.has_simulator = False

    def _build_without_failing_rules(self, request: Request, settings: dict[str, Any]) -> str:
        """When one of the toolkit's own rewrite rules throws, its log names the rule. Returns the last build's log."""
        disabled: list[str] = []
        while True:
            try:
                with Log() as log:
                    self._build(request, {**settings, "disable_rules": disabled} if disabled else settings)
                break
            except UnknownChip:
                raise
            except Exception as error:
                rules = re.findall(r"disable_rules=\['(\w+)'", _python_log())
                if not rules or rules[-1] in disabled:
                    raise ValueError(_cause(error)) from error
                disabled.append(rules[-1])
        if disabled:
            self.notes.append(
                f"Some of the toolkit's own rewrites threw, so it was built with disable_rules={disabled}."
            )
        return log.text

    def _build(self, request: Request, settings: dict[str, Any]) -> None:
        self.toolkit = RKNN(verbose=True, verbose_file=str(PYTHON_LOG.absolute()))  # or there is no table of layers
        try:
            self.toolkit.config(target_platform=request.chip, **settings)
        except ValueError as error:
            if "target_platform" in _cause(error):
                raise UnknownChip("it takes a target_platform, such as rk3588") from error
            raise
        if self.toolkit.load_onnx(str(request.model)):
            raise ValueError("it cannot read the file")
        if self.toolkit.build(do_quantization=False):  # a quantized file brings its own scales
            raise ValueError("its build failed, and gave no reason")
        if request.wants_device_file and self.toolkit.export_rknn(str(RESULT.absolute())):
            raise ValueError("it cannot write its file")

    def _read_layers(self, log: str) -> None:
        rows = list(LAYER_ROW.finditer(log))
        if not rows:
            raise ValueError("its log has no table of layers in the form that opfit knows")
        self.kept_inputs = {row["name"] for row in rows if row["op"] == "InputOperator"}
        if not self.kept_inputs <= set(self.inputs):  # under other names, it cannot be told which
            self.kept_inputs = set(self.inputs)
        for name in self.inputs:
            if name not in self.kept_inputs:
                self.notes.append(f'The device\'s file has no input "{name}", since no output depends on its values.')
        rows = [row for row in rows if row["op"] not in ("InputOperator", "OutputOperator")]
        for row in rows:
            layer = Layer(row["name"], row["op"], cycles=int(row["cycles"] or 0))
            (self.on_npu if row["place"] == "NPU" else self.on_cpu).append(layer)
        self.npu_parts = sum(place == "NPU" for place, _ in itertools.groupby(row["place"] for row in rows))
        self.cycles = sum(layer.cycles for layer in self.on_npu) or None

    def _read_messages(self, log: str) -> None:
        """A reason starts with an op, but names no layer."""
        for level, text in dict.fromkeys(re.findall(r"^([WE]) RKNN: \[[\d:.]+\] (.*?) *$", log, re.MULTILINE)):
            is_reason = re.search("unsupport|not support|fallback", text, re.IGNORECASE)
            layers = [layer for layer in self.on_cpu if is_reason and text.startswith(f"{layer.op}:")]
            for layer in layers:
                layer.reason = f"{layer.reason}, or {text}" if layer.reason else text
            # Good builds print "Unkown op target" too.
            if not layers and (is_reason or level == "E") and "Unkown op target" not in text:
                self.notes.append(f"The toolkit said: {text}")

    def simulate(self, inputs: Sequence[Array]) -> list[Array]:
        kept = [inputs[index] for index, name in enumerate(self.inputs) if name in self.kept_inputs]
        try:
            if not self.has_simulator and self.toolkit.init_runtime():  # without a target, that is the simulator
                raise ValueError("its simulator does not start")
            self.has_simulator = True
            outputs = self.toolkit.inference(kept, data_format=["nchw"] * len(kept))
        except Exception as error:
            raise ValueError(_cause(error)) from error
        if outputs is None or len(outputs) != len(self.output_types):
            raise ValueError("its simulator does not give the file's outputs")
        return [_as_declared(np.asarray(value), self.output_types[index]) for index, value in enumerate(outputs)]


def _as_declared(value: Array, declared: Any) -> Array:
    """The toolkit has no scalars, and gives most types as floats."""
    if declared.HasField("shape") and not declared.shape.dim and value.size == 1:
        value = value.reshape(())
    return value.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)) if declared.elem_type else value
