"""The misses that scripts/judge excuses are the source's: without VNNI it saturates, and its conversions do not."""

import platform

import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus

from support import vendors, without_vnni

pytestmark = [needs_corpus, pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 kernels saturate")]


def test_only_the_source_saturates(tmp_path):
    source = CORPUS / "models/openvino/edsr_x2_int8.xml"
    inputs = [np.random.default_rng(0).integers(0, 256, (1, 1, 360, 640)).astype(np.float32)]
    (expected,) = vendors.run(source, inputs, LP_TRANSFORMS_MODE=False)

    def error(outputs):
        return np.linalg.norm(outputs[0] - expected) / np.linalg.norm(expected)

    saturated, as_ir = without_vnni.run([(source, inputs), (convert(source, tmp_path / "m.xml"), inputs)])
    others = [vendors.run(convert(source, tmp_path / f"m.{suffix}"), inputs) for suffix in ("onnx", "tflite")]
    assert max(map(error, [as_ir, *others])) < min(0.1, error(saturated) / 2)
