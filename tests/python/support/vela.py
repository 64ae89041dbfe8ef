"""Asks the real Vela which layers it leaves on the CPU, judged from the ops in the file that it writes."""

import importlib.util
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from support.cli import CORPUS
from support.tflite_models import OP_NAMES

needs_vela = pytest.mark.skipif(importlib.util.find_spec("ethosu") is None, reason="ethos-u-vela is not installed")


class Aborted(Exception):
    """Vela wrote no file."""


def command(target):
    """`target` is a profile's name, such as ethos-u55."""
    return [sys.executable, "-m", "ethosu.vela", "--accelerator-config", f"{target}-256"]


def layers(path):
    """Each op of the main graph, with the names of its outputs."""
    model = schema.Model.GetRootAs(Path(path).read_bytes(), 0)
    graph = model.Subgraphs(0)
    found = []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        op = (code.CustomCode() or b"").decode() or OP_NAMES[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
        found.append((op, *(graph.Tensors(operator.Outputs(i)).Name() for i in range(operator.OutputsLength()))))
    return found


def left_in(source, compiled):
    """The indices of the source's layers that the compiled file still has."""
    left = Counter(layer for layer in layers(compiled) if layer[0] != "ethos-u")
    indices = set()
    for index, layer in enumerate(layers(source)):
        if left[layer] > 0:
            left[layer] -= 1
            indices.add(index)
    assert not +left, f"Vela's file has layers that {source} lacks: {+left}"
    return indices


def on_cpu(path, target):
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*command(target), "--output-dir", folder, path], capture_output=True, text=True)
        if done.returncode != 0:
            raise Aborted(done.stdout[-2000:] + done.stderr[-2000:])
        return left_in(path, next(Path(folder).glob("*.tflite")))


def eight_bit_models():
    """The corpus models in which some layer gives 8-bit values, the smallest first, without duplicates."""

    def is_eight_bit(data):
        graph = schema.Model.GetRootAs(data, 0).Subgraphs(0)
        operators = [graph.Operators(i) for i in range(graph.OperatorsLength())]
        types = {graph.Tensors(each.Outputs(0)).Type() for each in operators if each.OutputsLength()}
        return bool(types & {schema.TensorType.INT8, schema.TensorType.UINT8})

    paths = {path.read_bytes(): path for path in sorted(CORPUS.rglob("*.tflite"))}
    return [paths[data] for data in sorted(paths, key=len) if is_eight_bit(data)]
