"""Stands in for Qualcomm's provider, by adding its calls to ONNX Runtime. FAKE_FAULT chooses what it does wrong."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import onnx
import onnxruntime as ort

__version__ = "9.9"
REAL_SESSION = ort.InferenceSession


def get_ep_name():
    return "QNNExecutionProvider"


def get_library_path():
    return "provider.so"


def get_qnn_htp_path():
    return "htp.so"


class Options:
    def __init__(self):
        self.entries = {}
        self.add_session_config_entry = self.entries.__setitem__

    def add_provider_for_devices(self, devices, settings):
        self.entries.update(settings)


class Session:
    def __init__(self, path, options, enable_fallback=1):
        if os.environ.get("FAKE_FAULT") == "refuse" and not enable_fallback:
            raise RuntimeError("[ONNXRuntimeError] : 1 : FAIL : qnn_model.cc:12 Finalize Failed to finalize QNN graph.")
        session = REAL_SESSION(path)
        self.run, self.get_inputs = session.run, session.get_inputs
        self.nodes = onnx.load(path).graph.node
        self.is_static = all(isinstance(size, int) for port in session.get_inputs() for size in port.shape)
        refused = [{"node_name": each.name, "op_type": "Erf", "reason": "No Erf."} for each in self.nodes]
        Path("qnn_op_trace.json").write_text(json.dumps({"unsupported_nodes": refused}))
        if options.entries.get("ep.context_embed_mode") == "1":
            Path(options.entries["ep.context_file_path"]).write_text(f"context for {options.entries['soc_model']}")

    def get_provider_graph_assignment_info(self):
        def part(node):
            provider = get_ep_name() if self.is_static and node.op_type != "Erf" else "CPUExecutionProvider"
            return SimpleNamespace(ep_name=provider, get_nodes=lambda: [node])

        return [part(node) for node in self.nodes]


ort.register_execution_provider_library = lambda name, path: None
ort.get_ep_devices = lambda: [SimpleNamespace(ep_name=get_ep_name())]
ort.SessionOptions, ort.InferenceSession = Options, Session
