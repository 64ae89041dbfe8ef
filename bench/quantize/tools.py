"""Quantizes a model with opfit, or with the vendor's own tool for the format."""

from pathlib import Path

from bench.processes import OPFIT, Cost, call, environment

PEERS = {".tflite": "ai-edge-quantizer", ".onnx": "onnxruntime", ".xml": "nncf"}


def quantize(tool: str, source: Path, samples: Path, target: Path, work: Path) -> Cost:
    if tool == "opfit":
        return call(OPFIT, "convert", source, "-o", target, "--calibrate", samples, "--no-verify")
    if target.suffix != ".xml" and (source.suffix != target.suffix or target.suffix == ".tflite"):
        # These tools take only their own format, and TFLite with a signature.
        call(OPFIT, "convert", source, "-o", target.with_stem("float"), "--no-verify")
        source = target.with_stem("float")
    python = environment(work, tool.removesuffix("-transformer")) / "python"
    return call(python, Path(__file__).with_name("peers.py"), tool, source, samples, target)
