"""Conversion without verification, beside each peer, and the latency of what each made."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench import runtimes
from bench.processes import OPFIT, Cost, best_of, call, environment, remove
from bench.speed.chart import chart
from bench.speed.models import NAMES, model_file

PEERS = {"onnx2tf": ".tflite", "ovc": ".xml", "onnxslim": ".onnx", "onnxsim": ".onnx"}
ONNX2TF_SAMPLES = "calibration_image_sample_data_20x128x128x3_float32.npy"  # which it would otherwise download


def with_opfit(source: Path, target: Path) -> Cost:
    remove(target)
    flags = ["--channels-last"] if target.suffix == ".tflite" else []  # as onnx2tf does
    return call(OPFIT, "convert", source, "-o", target, "--no-verify", *flags)


def with_peer(peer: str, source: Path, target: Path, work: Path) -> Cost:
    remove(target)
    program = environment(work, peer) / peer
    if peer == "ovc":
        return call(program, source, "--output_model", target, "--compress_to_fp16=False")
    if peer in ("onnxslim", "onnxsim"):
        return call(program, source, target)
    folder = target.parent / peer
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    np.save(folder / ONNX2TF_SAMPLES, np.random.default_rng(0).random((20, 128, 128, 3), np.float32))
    copy = shutil.copy(source, folder)  # it may overwrite its input
    cost = call(program, "-i", copy, "-o", folder, "--non_verbose", cwd=folder)
    next(folder.glob("*float32.tflite")).rename(target)
    return cost


def results(work: Path, name: str, peer: str) -> list[Path]:
    """What opfit made, and what the peer made."""
    (work / "converted" / name).mkdir(parents=True, exist_ok=True)
    return [work / "converted" / name / f"{tool}{PEERS[peer]}" for tool in ("opfit", peer)]


def conversion(work: Path) -> Iterator[str]:
    yield "| Model | Peer | opfit, s | Peer, s | Times faster | opfit, MB | Peer, MB |"
    yield "|---|---|---:|---:|---:|---:|---:|"
    ratios: dict[str, dict[str, float]] = {peer: {} for peer in PEERS}
    for peer, faster in ratios.items():
        for name in NAMES:
            source, (ours, theirs) = model_file(work, name), results(work, name, peer)
            own = best_of(with_opfit, source, ours)
            try:
                other = best_of(with_peer, peer, source, theirs, work)
            except RuntimeError as failure:
                yield f"| {name} | {peer} | {own.seconds:.3f} | failed: {failure} | | {own.megabytes:.0f} | |"
                continue
            faster[name] = other.seconds / own.seconds
            times = f"{own.seconds:.3f} | {other.seconds:.2f} | {faster[name]:.1f}"
            yield f"| {name} | {peer} | {times} | {own.megabytes:.0f} | {other.megabytes:.0f} |"
        if faster:
            yield f"| Geometric mean | {peer} | | | {geometric_mean(faster.values()):.1f} | | |"
    (work / "speed.svg").write_text(chart(ratios))


def latency(work: Path) -> Iterator[str]:
    yield "| Model | Peer | opfit's, ms | Peer's, ms | Ratio |"
    yield "|---|---|---:|---:|---:|"
    for peer in ("onnx2tf", "ovc"):
        for name in NAMES:
            source, (ours, theirs) = model_file(work, name), results(work, name, peer)
            with_opfit(source, ours)
            try:
                if not theirs.exists():
                    with_peer(peer, source, theirs, work)
                own, other = runtimes.latencies([ours, theirs])
            except (RuntimeError, ValueError) as failure:
                yield f"| {name} | {peer} | | failed: {' '.join(str(failure).split())[-200:]} | |"
                continue
            yield f"| {name} | {peer} | {1000 * own:.1f} | {1000 * other:.1f} | {own / other:.2f} |"


def beside_cp(work: Path) -> Iterator[str]:
    source = model_file(work, "wav2vec2")
    megabytes = source.stat().st_size / 1e6
    yield f"| wav2vec2 ({megabytes:.0f} MB) to | Time, s | Times `cp` | Peak, MB | Times the file |"
    yield "|---|---:|---:|---:|---:|"
    for suffix in dict.fromkeys(PEERS.values()):
        target = work / f"wav2vec2{suffix}"
        copy = best_of(copied, source, target.with_name("copy"))
        own = best_of(with_opfit, source, target)
        memory = f"{own.megabytes:.0f} | {own.megabytes / megabytes:.2f}"
        yield f"| {suffix} | {own.seconds:.3f} | {own.seconds / copy.seconds:.1f} | {memory} |"


def copied(source: Path, target: Path) -> Cost:
    remove(target)
    return call("cp", "--reflink=never", source, target)
