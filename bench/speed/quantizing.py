"""Quantizing to int8 on 300 photos, beside NNCF and ai-edge-quantizer, and the latency of what each made."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import runtimes
from bench.quantize import datasets
from bench.quantize.tools import PEERS, quantize


def quantizing_to(suffix: str, work: Path) -> Iterator[str]:
    yield "| Model | Peer | opfit, s | Peer, s | Times faster | In CPU time | opfit's, ms | Peer's, ms | Ratio |"
    yield "|---|---|---:|---:|---:|---:|---:|---:|---:|"
    for name in ("YOLOX-Nano", "ResNet-50"):
        case, folder = datasets.CASES[name], work / "quantized" / name
        folder.mkdir(parents=True, exist_ok=True)
        samples = folder / "samples.npy"
        if not samples.exists():
            np.save(samples, datasets.samples(case)[1])
        tools = ("opfit", PEERS[suffix])
        targets = {tool: folder / f"{tool}{suffix}" for tool in tools}
        own, other = (quantize(tool, case.file(work), samples, targets[tool], work) for tool in tools)
        ratios = f"{other.seconds / own.seconds:.1f} | {other.cpu_seconds / own.cpu_seconds:.1f}"
        ours, theirs = runtimes.latencies(list(targets.values()))
        latency = f"{1000 * ours:.1f} | {1000 * theirs:.1f} | {ours / theirs:.2f}"
        yield f"| {name} | {tools[1]} | {own.seconds:.1f} | {other.seconds:.1f} | {ratios} | {latency} |"


def quantizing(work: Path) -> Iterator[str]:
    return quantizing_to(".xml", work)


def quantizing_tflite(work: Path) -> Iterator[str]:
    return quantizing_to(".tflite", work)
