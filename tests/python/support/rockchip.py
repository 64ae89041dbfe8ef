"""Verdicts of Rockchip's compiler, as vendor_verdicts.py describes them."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx

from support.compilers import with_real_compiler

CHIPS = ["rk3588", "rk3576", "rk3566", "rv1106"]


def source_nodes(rows, path):
    """The compiler adds suffixes to the names of nodes. Layers that it inserts are named for tensors instead."""
    graph = onnx.load(path, load_external_data=False).graph
    nodes = {node.name or node.output[0] for node in graph.node}
    names = nodes | {name for node in graph.node for name in (*node.input, *node.output)}
    origins = (max((name for name in names if row["name"].startswith(name)), key=len, default="") for row in rows)
    return sorted(nodes.intersection(origins))


def verdict_of(path, chip):
    """Reads what rknn_oracle.py left. Nearly every model has Reshapes on the CPU, so those do not count."""
    answer = json.loads(path.with_suffix(f".{chip}.json").read_text())
    accepted = answer["builds"] and not answer["no_kernel"]
    rows = [row for row in answer["on_cpu"] if accepted and row["op"] != "Reshape"]
    return {"accepted": accepted, "on_cpu": source_nodes(rows, path), "wrong": False, "is_whole": accepted and not rows}


def simulated_outputs(path, chip):
    return list(np.load(path.with_suffix(f".{chip}.npz")).values())


def verdicts(chip, paths, *flags):
    """The compiler's files are written beside the models."""
    python = Path(with_real_compiler("rknn")["OPFIT_COMPILERS"], "rknn/bin/python")
    subprocess.run([python, Path(__file__).with_name("rknn_oracle.py"), chip, *paths, *flags], check=True)
    return {path: verdict_of(path, chip) for path in paths}
