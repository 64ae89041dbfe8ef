"""Very many nodes, and very large weights."""

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.processes import OPFIT, Cost, call, remove

SUFFIXES = (".onnx", ".tflite", ".xml")


def save_chain(path: Path, nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], shape: list[int]) -> Path:
    first, last = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name in ("x0", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "chain", first, last, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def residual_blocks(path: Path, node_count: int) -> Path:
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(node_count // 4):
        for name, shape in {"w": [4, 4, 3, 3], "scale": [4], "shift": [4], "mean": [4], "variance": [4]}.items():
            weights.append(numpy_helper.from_array(random.random(shape, np.float32), f"{name}{i}"))
        statistics = [f"{name}{i}" for name in ("scale", "shift", "mean", "variance")]
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"conv{i}"], pads=[1, 1, 1, 1]),
            helper.make_node("BatchNormalization", [f"conv{i}", *statistics], [f"norm{i}"]),
            helper.make_node("Tanh", [f"norm{i}"], [f"branch{i}"]),
            helper.make_node("Add", [f"x{i}", f"branch{i}"], [f"x{i + 1}"]),
        ]
    return save_chain(path, nodes, weights, [1, 4, 8, 8])


def dense_layers(path: Path, count: int, width: int) -> Path:
    random = np.random.default_rng(0)
    nodes, weights = [], []
    with path.with_suffix(".weights").open("wb") as file:
        for i in range(count):
            place = {"location": Path(file.name).name, "offset": file.tell(), "length": 4 * width * width}
            file.write(((random.random((width, width), np.float32) - 0.5) * (12 / width) ** 0.5).tobytes())
            weights.append(onnx.TensorProto(name=f"w{i}", dims=[width, width], data_type=onnx.TensorProto.FLOAT))
            weights[-1].data_location = onnx.TensorProto.EXTERNAL
            for key, value in place.items():
                weights[-1].external_data.add(key=key, value=str(value))
            nodes += [
                helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
                helper.make_node("Tanh", [f"product{i}"], [f"x{i + 1}"]),
            ]
    return save_chain(path, nodes, weights, [1, width])


def converted(source: Path, target: Path) -> Cost:
    remove(target)
    return call(OPFIT, "convert", source, "-o", target, "--no-verify")


def growth(work: Path) -> Iterator[str]:
    yield "| To | 10,000 nodes | 100,000 nodes | Times the time | Times the memory |"
    yield "|---|---|---|---:|---:|"
    chains = {count: work / f"chain{count}.onnx" for count in (10_000, 100_000)}
    sources = [path if path.exists() else residual_blocks(path, count) for count, path in chains.items()]
    for suffix in SUFFIXES:
        turns = [[converted(source, work / f"chain{suffix}") for source in sources] for _ in range(3)]
        small, large = map(min, zip(*turns, strict=True))
        costs = " | ".join(
            f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s of CPU), {cost.megabytes:.0f} MB"
            for cost in (small, large)
        )
        yield f"| {suffix} | {costs} | {large.seconds / small.seconds:.1f} | {large.megabytes / small.megabytes:.1f} |"


def huge(work: Path) -> Iterator[str]:
    """Each result is also run on its vendor's runtime, against the original on ONNX Runtime."""
    yield "| 3.2 GB, from | To | Time, s | Peak, MB |"
    yield "|---|---|---:|---:|"
    folder = work / "huge"
    folder.mkdir(exist_ok=True)
    original = dense_layers(folder / "original.onnx", 48, 4096)
    for suffix in SUFFIXES[1:]:
        converted(original, original.with_suffix(suffix))
    for start, end in itertools.product(SUFFIXES, SUFFIXES):
        target = folder / f"result{end}"
        cost = converted(original.with_suffix(start), target)
        call(OPFIT, "compare", original, target)
        remove(target)
        yield f"| {start} | {end} | {cost.seconds:.1f} | {cost.megabytes:.0f} |"
    shutil.rmtree(folder)
