"""Verdicts of Qualcomm's compiler, as vendor_verdicts.py describes them."""

import json
import re
import subprocess
from pathlib import Path

import onnx

from support.vendor_verdicts import FITS, recorded

CHIPS = {"hexagon": "57", "hexagon-int": "35"}
QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
# No form of these is wholly on the NPU: for the rank or type of their ports, or for sizes that depend on the data.
UNFIXABLE = re.compile(
    r".*_rank6|(ArgMax|TopK|GatherElements)_rank5|.*(float64|to_double|to_int64|from_int8|Transpose_int64|rank5_int64)"
    r"|Mod_float|BitwiseAnd|If|dynamic_batch|NonZero|NonMaxSuppression|DFT|Gemm_as_transform"
)
FIXABLE = [name for name, verdict in recorded("hexagon").items() if verdict != FITS and not UNFIXABLE.fullmatch(name)]


def source_nodes(names, path):
    """ONNX Runtime adds a suffix to the name of a node that it changes. Nodes inside an If are left out."""
    own = {node.name or node.output[0] for node in onnx.load(path, load_external_data=False).graph.node}
    return sorted(own & {re.sub(r"(_token_\d+|_new_reshape|/\w+Fusion/?)+$", "", name) for name in names})


def with_named_nodes(path, folder):
    """The compiler reports nodes by name. Unnamed ones get that of their first output, as in opfit's reports."""
    model = onnx.load(path)
    for node in model.graph.node:
        node.name = node.name or node.output[0]
    onnx.save(model, folder / path.name)
    return folder / path.name


def verdict_of(answer, tolerance):
    """A refused layer takes its quantizers to the CPU with it. Those are not counted."""
    on_cpu = source_nodes([name for name, op in answer["on_cpu"] if op not in QUANTIZERS], answer["model"])
    is_wrong = max(answer.get("errors", [0])) > tolerance
    return answer | {"on_cpu": on_cpu, "wrong": is_wrong, "is_whole": answer["accepted"] and not answer["on_cpu"]}


def verdicts(python, target, paths, tolerance=None):
    """`python` has onnxruntime-qnn. With a tolerance, each model also runs on the emulator."""
    run = [] if tolerance is None else ["--run"]
    command = [python, Path(__file__).with_name("qnn_oracle.py"), CHIPS[target], *run, *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {path: verdict_of(json.loads(line), tolerance or 1) for path, line in zip(paths, lines, strict=True)}
