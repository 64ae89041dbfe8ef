"""examples/depth, as its script runs it."""

import csv
import os
import shlex
import subprocess
import sys

import onnx
from support.cli import BUILD, ROOT


def test_depth_is_quantized_within_the_drop(tmp_path):
    python, program = shlex.quote(sys.executable), shlex.quote(str(BUILD / "opfit"))
    commands = {
        "python": f'exec {python} "$@"',
        "opfit": f'[ "$1" = eval ] && shift && exec {python} -m opfit.accuracy "$@"\nexec {program} "$@"',
    }
    for name, script in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "python")}
    subprocess.run(["sh", ROOT / "examples/depth/run.sh", tmp_path / "work"], env=environment, check=True, timeout=600)

    with open(tmp_path / "work/results.csv") as table:
        rows = [(row["metric_name"], float(row["metric_value"])) for row in csv.DictReader(table)]
    before, after = dict(rows[:3]), dict(rows[3:])
    assert before["within"] > 0.8 and after["within"] >= before["within"] - 0.02 and after["rmse"] < 0.5
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "work/depth_int8.onnx").graph.node}
