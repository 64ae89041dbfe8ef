"""Asks Qualcomm's compiler about models, without opfit. Needs onnxruntime-qnn.

    qnn_oracle.py CHIP [--run] MODEL.onnx...

Prints one line of JSON for each model. With --run, the emulator gets the inputs in MODEL.npz, and `errors` has each
output's relative L2 distance from what ONNX Runtime computes on the CPU.
"""

import argparse
import json
import os
import signal
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
import onnxruntime_qnn as qnn


def session_options():
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return options


def compiled(path, chip):
    options = session_options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
    settings = {"backend_path": qnn.get_qnn_htp_path(), "soc_model": chip, "offload_graph_io_quantization": "0"}
    options.add_provider_for_devices(devices, settings)
    return ort.InferenceSession(path, options, enable_fallback=0)


def errors(session, path):
    options = session_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds = dict(np.load(path.with_suffix(".npz")))
    wanted = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)
    found = []
    for want, got in zip(wanted, session.run(None, feeds), strict=True):
        want, got = np.asarray(want, np.float64), np.asarray(got, np.float64)
        error = np.linalg.norm(got - want) / (np.linalg.norm(want) + 1e-30) if got.shape == want.shape else np.inf
        found.append(float(f"{np.nan_to_num(error, nan=1e9, posinf=1e9):.2g}"))
    return found


def judge(path, arguments, note):
    session = compiled(path, arguments.chip)
    parts = session.get_provider_graph_assignment_info()
    on_cpu = [node for part in parts if part.ep_name != qnn.get_ep_name() for node in part.get_nodes()]
    on_npu = [node.name for part in parts if part.ep_name == qnn.get_ep_name() for node in part.get_nodes()]
    note(accepted=True, on_cpu=[[node.name, node.op_type] for node in on_cpu], on_npu=on_npu)
    if arguments.run:
        note(errors=errors(session, path))


def judge_in_child(path, arguments, folder):
    """The compiler may crash, hang, print, or leave files."""
    notes = folder / "notes.json"
    notes.write_text(json.dumps({"accepted": False, "on_cpu": [], "on_npu": []}))

    def note(**more):
        notes.write_text(json.dumps(json.loads(notes.read_text()) | more))

    if (child := os.fork()) == 0:
        try:
            os.chdir(folder)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            signal.alarm(arguments.seconds)
            judge(path, arguments, note)
        except Exception as error:
            note(message=str(error)[-300:])
        finally:
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    return json.loads(notes.read_text()) | {"model": str(path), "status": os.waitstatus_to_exitcode(status)}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("chip")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("models", nargs="+", type=lambda name: Path(name).absolute())
    arguments = parser.parse_args()
    ort.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
    with tempfile.TemporaryDirectory() as folder:
        for path in arguments.models:
            print(json.dumps(judge_in_child(path, arguments, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
