"""Each miss that scripts/judge excuses goes away once OpenVINO leaves its int8 kernels out."""

import numpy as np
import pytest
from support import vendors
from support.cli import CORPUS, convert, needs_corpus

pytestmark = needs_corpus


def run(path, x):
    options = {"LP_TRANSFORMS_MODE": False} if path.suffix == ".xml" else {}
    return vendors.run(path, [x], **options)[0].astype(np.float64)


def test_the_quantized_case_is_within_a_step(tmp_path):
    case = CORPUS / "cases/qdq_conv_per_channel"
    ((x,), (expected,)) = (np.load(case / name).values() for name in ("inputs.npz", "expected.npz"))
    np.testing.assert_allclose(run(convert(case / "model.onnx", tmp_path / "m.xml"), x), expected, atol=0.0401)


@pytest.mark.parametrize(
    ("model", "to", "shape", "kind"),
    [
        ("tflite/mobilenet_v2_int8.tflite", "xml", (1, 224, 224, 3), np.uint8),
        ("openvino/edsr_x2_int8.xml", "onnx", (1, 1, 360, 640), np.float32),
        ("openvino/edsr_x2_int8.xml", "tflite", (1, 1, 360, 640), np.float32),
    ],
)
def test_the_models_are_within_the_judges_limit(tmp_path, model, to, shape, kind):
    source = CORPUS / "models" / model
    x = np.random.default_rng(0).integers(0, 256, shape).astype(kind)
    expected, got = run(source, x), run(convert(source, tmp_path / f"m.{to}"), x)
    assert np.linalg.norm(got - expected) <= 0.1 * np.linalg.norm(expected)
