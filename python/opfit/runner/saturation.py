"""Tells whether ONNX Runtime's 8-bit kernels would saturate on a model, as they do on x86 CPUs without VNNI."""

from __future__ import annotations

import mmap
import re
from pathlib import Path
from typing import Any

UINT8, INT8, INT32 = 2, 3, 6

# A node's op_type, which is its field 4, for the ops that multiply in integers even with the optimiser off.
INTEGER_PRODUCT = re.compile(
    rb"\x22[\x05-\x15](QLinear(Conv|MatMul)|QGemm|QAttention|MatMulInteger|DynamicQuantize(MatMul|LSTM))"
)


def _field(number: int, value: int | bytes) -> bytes:
    """Protobuf's encoding, for numbers and lengths below 128."""
    return bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value


def _one_product() -> bytes:
    """The ONNX model y = MatMulInteger(a, b)."""

    def port(name: bytes, dtype: int) -> bytes:
        return _field(1, name) + _field(2, _field(1, _field(1, dtype)))

    node = _field(1, b"a") + _field(1, b"b") + _field(2, b"y") + _field(4, b"MatMulInteger")
    ports = _field(11, port(b"a", UINT8)) + _field(11, port(b"b", INT8)) + _field(12, port(b"y", INT32))
    return _field(1, 7) + _field(8, _field(2, 10)) + _field(7, _field(1, node) + _field(2, b"g") + ports)


def _kernels_saturate(ort: Any) -> bool:
    import numpy as np

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(_one_product(), options, providers=["CPUExecutionProvider"])
    [sums] = session.run(None, {"a": np.full((4, 4), 255, np.uint8), "b": np.full((4, 4), 127, np.int8)})
    return bool(sums[0, 0] != 4 * 255 * 127)


def would_saturate(ort: Any, model: Path) -> bool:
    if not _kernels_saturate(ort):
        return False
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        return INTEGER_PRODUCT.search(contents) is not None
