"""Asks Rockchip's compiler about ONNX files: rknn_oracle.py CHIP MODEL... [--simulate] [--seconds N]

Runs in the toolkit's own environment, and uses nothing of opfit. For each MODEL.onnx it writes MODEL.CHIP.json and the
compiler's log. The inputs are in MODEL.npz. The toolkit takes seconds to import and sometimes dies, so it is imported
once, and each model is compiled in a fork.
"""

import argparse
import ctypes
import json
import os
import re
import resource
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np

TABLE_ROW = re.compile(r"\] \d+ +(\w+) +(\w+) +(CPU|NPU|GPU) +(\S+) +(\S+)(.*)")


def build(toolkit, model, chip, simulate):
    """Leaves model.rknn, and perhaps outputs.npz, in the current folder."""
    rknn = toolkit(verbose=True)  # only then does it print where the layers went
    rknn.config(target_platform=chip, optimization_level=2 if b"DequantizeLinear" in model.read_bytes() else 3)
    if rknn.load_onnx(str(model)) or rknn.build(do_quantization=False):
        return
    if rknn.export_rknn("model.rknn") == 0 and simulate:
        inputs = list(np.load(model.with_suffix(".npz")).values())
        rknn.init_runtime()
        np.savez("outputs.npz", *rknn.inference(inputs, data_format=["nchw"] * len(inputs)))


def verdict_in(log, is_built):
    rows = [row for row in TABLE_ROW.findall(log) if row[0] not in ("InputOperator", "OutputOperator")]
    return {
        "builds": is_built,
        "layers": len(rows),
        "on_cpu": [
            {"op": op, "name": rest.split()[-1].partition(":")[2], "inputs": inputs}
            for op, _, place, inputs, _, rest in rows
            if place != "NPU"
        ],
        # The build succeeds with such an op, but the board cannot run it.
        "no_kernel": sorted(set(re.findall(r"No lowering found for: .*?node type = (\w+)", log))),
    }


def ask(toolkit, model, chip, simulate, seconds):
    stem = f"{model.with_suffix('')}.{chip}"
    with tempfile.TemporaryDirectory() as folder, open(f"{stem}.log", "w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            try:
                os.chdir(folder)
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
                build(toolkit, model, chip, simulate)
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)  # the lines about missing kernels wait in C's buffer
            os._exit(0)
        _, status, used = os.wait4(child, 0)
        log.seek(0)
        verdict = verdict_in(log.read(), Path(folder, "model.rknn").exists())
        if (outputs := Path(folder, "outputs.npz")).exists():
            Path(f"{stem}.npz").write_bytes(outputs.read_bytes())
    verdict |= {"signal": status & 0x7F, "cpu_seconds": round(used.ru_utime + used.ru_stime, 1)}
    Path(f"{stem}.json").write_text(json.dumps(verdict))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("chip")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--seconds", type=int, default=120, help="of CPU time; on some models it never finishes")
    arguments = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
    from rknn.api import RKNN

    for model in arguments.models:
        ask(RKNN, model.absolute(), arguments.chip, arguments.simulate, arguments.seconds)


if __name__ == "__main__":
    main()
