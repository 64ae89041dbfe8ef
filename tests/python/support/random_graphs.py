"""Has tests/tools/random_graphs write seeded graphs, and judges them on the vendors' runtimes.

To look into findings, from tests/python: python -m support.random_graphs FOLDER --to tflite --ops one --count 300
"""

import argparse
import multiprocessing
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from support import vendors
from support.cli import BUILD

sys.modules["openvino_telemetry"] = None


def arrays(path):
    with np.load(path) as stored:
        return [stored[str(index)] for index in range(len(stored))]


def compare(got, expected, steps):
    assert len(got) == len(expected), f"{len(got)} outputs, expected {len(expected)}"
    for index, (have, want) in enumerate(zip(got, expected, strict=True)):
        found, due = f"{have.dtype}{list(have.shape)}", f"{want.dtype}{list(want.shape)}"
        assert found == due, f"output {index} is {found}, expected {due}"
        allowed = steps[index] + (1e-3 * np.abs(want).max(initial=0.1) if want.dtype.kind == "f" else 0)
        error = np.abs(have.astype(np.float64) - want).max(initial=0)
        assert error <= allowed, f"output {index} is off by {error:.4g}, and {allowed:.4g} is allowed"


def fault_of(path):
    """What is wrong with one written model, or None."""
    options = {}
    try:
        variants = [options]
        if path.suffix == ".onnx":
            import onnx

            onnx.checker.check_model(path, full_check=True)
            variants.append({"optimize": True})
        if path.suffix == ".xml" and b"FakeQuantize" in path.read_bytes():
            vendors.load(path)  # OpenVINO's int8 kernels must take the file, but they saturate without VNNI
            variants = [{"LP_TRANSFORMS_MODE": False}]
        for options in variants:
            model = vendors.load(path, **options)
            for inputs in sorted(path.parent.glob("inputs_*.npz")):
                expected = arrays(inputs.with_name(inputs.name.replace("inputs", "expected")))
                compare(model(arrays(inputs)), expected, np.load(path.with_name("steps.npy")))
    except Exception as error:
        return " ".join(str(error).split())[:400] + "".join(f" (with {name})" for name in options)
    return None


def generate(folder, seeds, ops, opset, extension):
    """Returns the seeds on which the tool itself failed, each with its message."""
    failures, first = {}, seeds.start
    while first < seeds.stop:
        command = [BUILD / "tests/random_graphs", folder, first, seeds.stop - first, ops, opset, extension]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60 + len(seeds))
        if done.returncode == 0:
            break
        while any((folder / str(first) / name).exists() for name in (f"model.{extension}", f"refused.{extension}.txt")):
            first += 1
        failures[first] = f"opfit ended with status {done.returncode}: {done.stderr.strip()}"
        first += 1
    return failures


def judge(folder, seeds, ops, extension, opset="any"):
    """Returns the faults and the refusals, each by seed. A runtime that crashes is a fault of that seed."""
    faults, refusals = generate(folder, seeds, ops, opset, extension), {}
    context = multiprocessing.get_context("spawn")
    worker = ProcessPoolExecutor(1, context)
    for seed in seeds:
        refusal = folder / str(seed) / f"refused.{extension}.txt"
        if refusal.exists():
            refusals[seed] = refusal.read_text().splitlines()[0]
        elif seed not in faults:
            try:
                faults[seed] = worker.submit(fault_of, folder / str(seed) / f"model.{extension}").result()
            except BrokenProcessPool:
                faults[seed] = "the runtime crashed"
                worker = ProcessPoolExecutor(1, context)
    worker.shutdown()
    return {seed: fault for seed, fault in sorted(faults.items()) if fault}, refusals


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="a new folder; SEED/graph.txt there shows each graph")
    parser.add_argument("--to", choices=["onnx", "tflite", "xml"], required=True)
    parser.add_argument("--ops", default="many", help="many, one, or a name such as conv")
    parser.add_argument("--opset", default="any")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    seeds = range(given.first, given.first + given.count)
    faults, refusals = judge(given.folder, seeds, given.ops, given.to, given.opset)
    examples = {reason: seed for seed, reason in refusals.items()}
    for reason, count in Counter(refusals.values()).most_common():
        print(f"refused {count} times, as in {examples[reason]}: {reason}")
    for seed, fault in faults.items():
        print(f"WRONG {seed}: {fault}")
    print(f"{len(seeds) - len(faults) - len(refusals)} right, {len(refusals)} refused, {len(faults)} wrong")


if __name__ == "__main__":
    main()
