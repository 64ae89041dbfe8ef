"""Published and seeded TensorFlow files, against the outputs that TensorFlow gave for them."""

import json

import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus, needs_full_sweep
from support.every_format import EXTENSIONS

from support import vendors

pytestmark = needs_corpus

NAMES = [
    "pb_fsrcnn",
    "pb_kws_crnn",
    "pb_mtcnn",
    "pb_enet",
    "pb_mnist_lstm",
    "sm1_cifar",
    "sm1_half_plus_two",
    "sm2_half_plus_two",
    "sm2_kws",
    "made_pb_training_flag",
    "made_sm2_keras3_export",
]
FORMATS = [pytest.param(each, marks=[] if each == ".onnx" else needs_full_sweep) for each in EXTENSIONS]


def loaded(name, result):
    rules = json.loads((CORPUS / "sources" / name / "case.json").read_text())
    return vendors.load(convert(CORPUS / "sources" / name / rules["source"], result, *rules["flags"]))


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("name", NAMES)
def test_the_result_gives_the_expected_outputs(tmp_path, name, extension):
    runtime = loaded(name, tmp_path / f"result{extension}")
    calls = sorted((CORPUS / "sources" / name).glob("inputs*.npz"))
    assert calls
    for call in calls:
        expected = np.load(call.with_name(call.name.replace("inputs", "expected")))
        vendors.assert_close(runtime(list(np.load(call).values())), list(expected.values()))


@pytest.mark.parametrize("extension", FORMATS)
def test_stateful_layers_remember_the_calls_before(tmp_path, extension):
    inputs, outputs = np.load(CORPUS / "sources/sm2_dtln/sequence.npz").values()
    runtime = loaded("sm2_dtln", tmp_path / f"result{extension}")
    state = [np.zeros((1, 128), np.float32)] * 8
    for block, expected in zip(inputs, outputs, strict=True):
        got, *state = runtime([block, *state])
        vendors.assert_close([got], [expected])
