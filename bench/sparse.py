"""Measures the BEVFusion lidar backbone: the engine, spconv's CPU build, and the converted files on stock runtimes.

    python -m bench.sparse [--work DIR] [--threads N] [engine] [scaling] [runtimes]

Each figure is wall time, the best of --runs, and is set against numpy's float32 matrix product in the same run. DIR
gets an environment with spconv.
"""

import argparse
import json
import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.processes import CORPUS, OPFIT, Cost, call, environment

JOB = CORPUS / "jobs/bevfusion"
MODEL = JOB / "lidar.backbone.xyz.onnx"
GFLOP = {"infer": 31.6, "full": 50.9}  # of the pairs that exist
MATRIX_SIDE = 2048


def frame(name: str) -> dict[str, NDArray[Any]]:
    header = 20
    return {
        "0": np.fromfile(JOB / f"{name}.xyz.voxels", np.float16, offset=header).reshape(-1, 5).astype(np.float32),
        "indices": np.fromfile(JOB / f"{name}.xyz.coors", np.int32, offset=header).reshape(-1, 4),
    }


def load_subject(subject: str, inputs: str, threads: int) -> Callable[[], object]:
    if subject == "numpy":
        matrix = np.ones((MATRIX_SIDE, MATRIX_SIDE), np.float32)
        other, product = matrix.copy(), matrix.copy()
        return lambda: np.matmul(matrix, other, out=product)
    arrays = dict(np.load(inputs))
    if subject.endswith(".onnx"):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(subject, options)
        return lambda: session.run(None, arrays)
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    compiled = openvino.Core().compile_model(subject, "CPU", settings)
    return lambda: compiled(arrays)


def time_in_this_process(subject: str, inputs: str, threads: str, runs: str) -> None:
    print(min(timeit.repeat(load_subject(subject, inputs, int(threads)), number=1, repeat=int(runs))))


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        for name in GFLOP:
            np.savez(folder / f"{name}.npz", allow_pickle=False, **frame(name))
        self.rate = 2e-9 * MATRIX_SIDE**3 / self.warm("numpy", "full").seconds
        print(f"numpy: {self.rate:.0f} GFLOP/s on {options.threads} thread(s)")

    def self_timed(self, *command: object) -> Cost:
        done = call(*command, self.options.threads, self.options.runs)
        return replace(done, seconds=float(done.printed.split()[-1]))

    def warm(self, subject: object, name: str) -> Cost:
        return self.self_timed(sys.executable, "-m", "bench.sparse", "--time", subject, self.folder / f"{name}.npz")

    def whole_run(self, model: Path, name: str, *flags: object) -> Cost:
        command = [OPFIT, "run", model, "--data", self.folder / f"{name}.npz", "--threads", self.options.threads]
        return min(call(*command, "--json", *flags) for _ in range(self.options.runs))

    def engine(self) -> None:
        ours, theirs = self.folder / "opfit.npy", self.folder / "spconv.npy"
        for name, gflop in GFLOP.items():
            whole = self.whole_run(MODEL, name, "-o", ours)
            share = gflop / whole.seconds / self.rate
            print(f"{name}: opfit run {whole.seconds:.2f} s, {whole.megabytes:.0f} MB, {share:.0%} of numpy's rate")
            python = environment(self.options.work.resolve(), "torch") / "python"
            script = Path(__file__).with_name("spconv_network.py")
            command = (python, script, MODEL, self.folder / f"{name}.npz", theirs)
            peer = self.self_timed(*command).seconds
            call(*command)  # on several threads, spconv's results are wrong
            own = json.loads(whole.printed)["seconds"]
            error = np.abs(np.load(ours) - np.load(theirs)).max() / np.load(theirs).max()
            print(f"{name}: spconv {peer:.2f} s, opfit {own:.2f} s, {peer / own:.1f} times as fast, off by {error:.0e}")

    def scaling(self) -> None:
        """Ten copies of a frame side by side, on a grid that is ten times as long."""
        model = onnx.load(MODEL)
        for node in model.graph.node:
            places = {"input_spatial_shape": 0, "output_spatial_shape": 0}
            places |= {"ScatterDense": {"output_shape": 2}, "Reshape": {"dims": 2}}.get(node.op_type, {})
            for attribute in node.attribute:
                if attribute.name in places:
                    attribute.ints[places[attribute.name]] *= 10
        model.graph.output[0].type.tensor_type.shape.dim[2].dim_value *= 10
        onnx.save(model, self.folder / "long.onnx")
        one = frame("full")
        indices = np.concatenate([one["indices"] + np.array([0, 1440 * i, 0, 0], np.int32) for i in range(10)])
        np.savez(self.folder / "ten.npz", allow_pickle=False, **{"0": np.tile(one["0"], (10, 1)), "indices": indices})
        small, large = self.whole_run(MODEL, "full"), self.whole_run(self.folder / "long.onnx", "ten")
        print(f"ten times the voxels: {large.seconds / small.seconds:.1f} times the time, {large.megabytes:.0f} MB")

    def runtimes(self) -> None:
        call(OPFIT, "convert", MODEL, "-o", self.folder / "m.onnx", "--no-verify")
        call(OPFIT, "convert", MODEL, "-o", self.folder / "m.xml", "--no-verify")
        for runtime, file in (("ONNX Runtime", "m.onnx"), ("OpenVINO", "m.xml")):
            for name, gflop in GFLOP.items():
                done = self.warm(self.folder / file, name)
                ratio = done.seconds * self.rate / gflop
                print(
                    f"{name}: {runtime} {done.seconds:.2f} s, {done.megabytes:.0f} MB, {ratio:.1f} times numpy's time"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["engine", "scaling", "runtimes"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--time", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        time_in_this_process(*options.time)
        return
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]  # holding OpenBLAS to older kernels would flatter every ratio
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts:
            {"engine": bench.engine, "scaling": bench.scaling, "runtimes": bench.runtimes}[part]()


if __name__ == "__main__":
    main()
