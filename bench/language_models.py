"""SmolLM2-135M in float and as the peers compress it, and a way to run such a decoder on its vendor's runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .processes import ROOT, call, environment, files_of

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAST = "past_key_values."
EMPTY_CACHE = np.zeros((1, 3, 0, 64), np.float32)

ONNXRUNTIME = """
import sys, onnx
from onnxruntime.quantization import matmul_nbits_quantizer
quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(sys.argv[1], block_size=32, is_symmetric=True)
quantizer.process()
onnx.save(quantizer.model.model, sys.argv[2])
"""
NNCF = """
import sys, nncf, openvino
model = openvino.Core().read_model(sys.argv[1])
compressed = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=64)
openvino.save_model(compressed, sys.argv[2], compress_to_fp16=False)
"""


def float_model(work: Path) -> Path:
    """Exported on first use. Its tokenizer.json is beside it."""
    path = work / "models/smol/model.onnx"
    if not path.exists():
        call(environment(work, "torch") / "python", ROOT / "examples/language/export.py", SMOL, path.parent)
    return path


def peer_files(work: Path) -> dict[str, Path]:
    """Each peer's int4 model, made on first use."""
    folder = float_model(work).parent
    by_onnxruntime, by_genai, by_nncf = folder / "ort4.onnx", folder / "genai/model.onnx", folder / "nncf4.xml"
    if not by_onnxruntime.exists():
        call(environment(work, "genai") / "python", "-c", ONNXRUNTIME, float_model(work), by_onnxruntime)
    if not by_genai.exists():
        flags = ["-m", SMOL, "-p", "int4", "-e", "cpu", "-o", by_genai.parent, "-c", folder / "cache"]
        call(environment(work, "genai") / "python", "-m", "onnxruntime_genai.models.builder", *flags)
    if not by_nncf.exists():
        call(environment(work, "nncf") / "python", "-c", NNCF, float_model(work), by_nncf)
    return {"ONNX Runtime": by_onnxruntime, "onnxruntime-genai": by_genai, "NNCF": by_nncf}


def file_bytes(model: Path) -> int:
    return sum(path.stat().st_size for path in files_of(model))


Arrays = dict[str, Any]


@dataclass
class Decoder:
    """Feeds each call's caches to the next."""

    inputs: list[str]
    run: Callable[[Arrays], Arrays]

    def reset(self) -> None:
        self.length = 0
        self.caches = {name: EMPTY_CACHE for name in self.inputs if name.startswith(PAST)}

    def logits(self, tokens: list[int]) -> Any:
        start, self.length = self.length, self.length + len(tokens)
        known = self.caches | {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(start, self.length)[None],
        }
        outputs = self.run({name: known[name] for name in self.inputs})
        self.caches = {name: outputs[name.replace(PAST, "present.")] for name in self.caches}
        return outputs["logits"][0]


def on_onnxruntime(path: Path) -> Decoder:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options)
    outputs = [port.name for port in session.get_outputs()]
    inputs = [port.name for port in session.get_inputs()]
    return Decoder(inputs, lambda feeds: dict(zip(outputs, session.run(None, feeds), strict=True)))


def on_openvino(path: Path) -> Decoder:
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    request = model.create_infer_request()

    def run(feeds: Arrays) -> Arrays:
        return {name: value for port, value in request.infer(feeds).items() for name in port.names}

    ports = (PAST, "input_ids", "attention_mask", "position_ids")
    return Decoder([name for port in model.inputs for name in port.names if name.startswith(ports)], run)


def on_litert(path: Path) -> Decoder:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path), num_threads=1).get_signature_runner()
    return Decoder(list(runner.get_input_details()), lambda feeds: runner(**feeds))


def load(path: Path) -> Decoder:
    """As users deploy it, on one thread."""
    decoder = {".onnx": on_onnxruntime, ".xml": on_openvino, ".tflite": on_litert}[path.suffix](path)
    decoder.reset()
    return decoder
