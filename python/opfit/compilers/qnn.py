"""Qualcomm's Hexagon NPU, through ONNX Runtime's QNN provider. On x86 its library emulates the chip."""

from __future__ import annotations

import functools
import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnxruntime_qnn as qnn  # first, since it is the one that is most often missing

# isort: split
import onnxruntime as ort

from .build import Build, Layer, Request, UnknownChip

if TYPE_CHECKING:
    from .build import Array

CONTEXT = Path("context.onnx")
ESTIMATES = Path("estimates.csv")
CHIPS_WITH_ESTIMATES = {"52"}


@functools.cache
def _devices() -> list[Any]:
    ort.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
    devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
    if not devices:
        raise ValueError("its provider finds no device")
    return devices


def _options(request: Request) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the emulator needs the cores
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if request.wants_device_file:
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_embed_mode", "1")  # all in one file
        options.add_session_config_entry("ep.context_file_path", str(CONTEXT.absolute()))
    settings = {
        "backend_path": qnn.get_qnn_htp_path(),
        "soc_model": request.chip,
        "offload_graph_io_quantization": "0",
        "enable_framework_op_trace": "1",  # gives the reasons
    }
    if request.chip in CHIPS_WITH_ESTIMATES:
        settings["profiling_level"] = "detailed"
        settings["profiling_file_path"] = str(ESTIMATES.absolute())
        settings["htp_graph_finalization_optimization_mode"] = "3"
    options.add_provider_for_devices(_devices(), settings)
    return options


def _reasons() -> dict[tuple[str, str], str]:
    """By the node's name and op."""
    traces = [json.loads(path.read_text(errors="replace")) for path in Path().glob("*qnn_op_trace*.json")]
    nodes = [node for trace in traces for node in trace.get("unsupported_nodes") or []]
    return {(node["node_name"], node["op_type"]): node["reason"] for node in nodes}


def _cause(error: Exception) -> str:
    """ONNX Runtime's message without its error code, and without the places in its source."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))
    return re.sub(r"\S+\.(?:cc|h):\d+ (?:[\w:<>*& ]+\([^)]*\)(?: const)?|\w+) ", "", text)


class Driver(Build):
    def compile(self, request: Request) -> None:
        if not re.fullmatch("[1-9][0-9]{0,3}", request.chip):
            raise UnknownChip("it takes the number of a soc_model, such as 57 for the Snapdragon 8 Gen 3")
        is_emulated = platform.machine().lower() in ("x86_64", "amd64")
        where = f"emulator of soc_model {request.chip}" if is_emulated else "this device's NPU"
        self.description = f"QNN provider {qnn.__version__} ({where})"
        try:
            # With the fallback, a failed compilation or run would quietly go on as a session on the CPU.
            self.session = ort.InferenceSession(str(request.model), _options(request), enable_fallback=0)
        except Exception as error:
            raise ValueError(_cause(error)) from error
        self._read_placement()
        if ESTIMATES.exists():  # before any run, whose cycles would be the emulator's own
            cycles = re.findall(r"(\d+),CYCLES,.*Simulated \(Accelerator exec cycles\)", ESTIMATES.read_text())
            self.cycles = sum(map(int, cycles)) if cycles else None
        if request.wants_device_file and self.npu_parts:
            self.device_file = CONTEXT.read_bytes()

    def _read_placement(self) -> None:
        reasons = _reasons()
        for part in self.session.get_provider_graph_assignment_info():
            layers = [Layer(node.name, node.op_type) for node in part.get_nodes()]
            if part.ep_name == qnn.get_ep_name():
                self.npu_parts += 1
                self.on_npu += layers
            else:
                self.on_cpu += layers
        for layer in self.on_cpu:
            layer.reason = reasons.get((layer.name, layer.op), "")
        if self.on_cpu and not self.npu_parts and not reasons:
            self.notes.append("QNN gave no reason for any layer, as it does for a soc_model that it does not know.")

    def simulate(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = {port.name: inputs[index] for index, port in enumerate(self.session.get_inputs())}
        return list(self.session.run(None, feeds))
