"""Quantizes with another tool's defaults, in that tool's environment: peers.py TOOL MODEL SAMPLES.npy OUTPUT"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, no usage is reported
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def with_nncf(model: Path, samples: Any, output: Path, transformer: bool = False) -> None:
    import nncf
    import openvino

    kind = nncf.ModelType.TRANSFORMER if transformer else None
    quantized = nncf.quantize(openvino.convert_model(model), nncf.Dataset(list(samples)), model_type=kind)
    openvino.save_model(quantized, output, compress_to_fp16=False)


def with_onnxruntime(model: Path, samples: Any, output: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_static

    name = onnx.load(model).graph.input[0].name
    feeds = ({name: sample} for sample in samples)

    class Reader:
        def get_next(self) -> Any:
            return next(feeds, None)

    quantize_static(model, output, Reader())


def with_ai_edge_quantizer(model: Path, samples: Any, output: Path) -> None:
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_quantizer import quantizer, recipe

    ((key, signature),) = Interpreter(str(model)).get_signature_list().items()
    tool = quantizer.Quantizer(str(model), recipe.static_wi8_ai8())
    ranges = tool.calibrate({key: [{signature["inputs"][0]: sample} for sample in samples]})
    output.write_bytes(bytes(tool.quantize(ranges).quantized_model))


TOOLS: dict[str, Callable[[Path, Any, Path], None]] = {
    "nncf": with_nncf,
    "nncf-transformer": lambda model, samples, output: with_nncf(model, samples, output, transformer=True),
    "onnxruntime": with_onnxruntime,
    "ai-edge-quantizer": with_ai_edge_quantizer,
}

if __name__ == "__main__":
    TOOLS[sys.argv[1]](Path(sys.argv[2]), np.load(sys.argv[3]), Path(sys.argv[4]))
