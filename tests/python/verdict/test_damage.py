"""Default verification must catch damage that changes an answer, and must pass what is not damaged."""

import json
import os
import subprocess
import sys
import zlib
from collections import Counter
from itertools import cycle

import numpy as np
import pytest
from support import vendors
from support.cli import BUILD, CORPUS, convert, needs_corpus, needs_full_sweep
from support.damage import KINDS, answer_changes, damage, real_inputs

pytestmark = needs_corpus
PHOTOS = 3
LARGEST_INPUT = 600_000  # values; larger models would take most of the time


def corpus():
    return json.loads((CORPUS / "models/manifest.json").read_text())["models"]


def is_quantized(model):
    return any(word in model["precision"] for word in ("int8", "quantization", "dynamic range"))


def verdicts(reference, models):
    command = [BUILD / "tests/verdicts", reference, *models]
    environment = os.environ | {"OPFIT_PYTHON": sys.executable}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def answers(path, model):
    """Of a fresh runtime, with zeros for any state that a conversion added."""
    run = vendors.load(path)
    return [run(real_inputs(model["inputs"], index)) for index in range(PHOTOS)]


def harmful_copies(result, model, kinds):
    """A copy for each kind of damage that some try makes change an answer."""
    rng = np.random.default_rng(zlib.crc32(model["file"].encode()))
    before = answers(result, model)
    for number, kind in enumerate(kinds):
        path = result.with_stem(f"damaged_{number}")
        for _ in range(4):
            if not damage(result, path, kind, rng):
                break
            if any(
                answer_changes(*pair, is_quantized(model)) for pair in zip(before, answers(path, model), strict=True)
            ):
                yield kind, path
                break


def trial(model, suffix, kinds, folder):
    """The verdict on the conversion, and the kind and the verdict of each damaged copy."""
    source = CORPUS / "models" / model["file"]
    result = convert(source, folder / f"result{suffix}")
    copies = list(harmful_copies(result, model, kinds))
    whole, *damaged = verdicts(source, [result, *(path for _, path in copies)])
    return whole, [(kind, verdict) for (kind, _), verdict in zip(copies, damaged, strict=True)]


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        ("onnx/mnist_cntk.onnx", ".xml"),
        ("tflite/kws_dscnn_int8.tflite", ".onnx"),
        ("onnx/pizza_classifier_qoperator.onnx", ".tflite"),
        ("openvino/landmarks_0009_int8.xml", ".onnx"),
    ],
)
def test_damage_to_small_models_is_caught(tmp_path, name, suffix):
    whole, damaged = trial(next(each for each in corpus() if each["file"] == name), suffix, KINDS, tmp_path)
    assert whole == "verified"
    assert len(damaged) >= 2 and all(verdict == "differs" for _, verdict in damaged), damaged


@needs_full_sweep
def test_damage_across_the_corpus_is_caught(tmp_path):
    counts = Counter()
    formats = cycle([".tflite", ".onnx", ".xml"])
    for model in corpus():
        if sum(np.prod(port["shape"]) for port in model["inputs"]) > LARGEST_INPUT:
            continue
        has_hidden_state = {"VAR_HANDLE", "UNIDIRECTIONAL_SEQUENCE_LSTM"} & set(model["ops"])
        suffix = ".tflite" if has_hidden_state else next(formats)
        precision = "int8" if is_quantized(model) else "float"
        whole, damaged = trial(model, suffix, KINDS * (2 if is_quantized(model) else 1), tmp_path)
        print(
            model["file"],
            suffix,
            whole,
            len(damaged),
            [each for each in damaged if each[1] != "differs"],
            file=sys.stderr,
        )
        counts["undamaged", whole] += 1
        counts.update((precision, verdict) for _, verdict in damaged)
    print(sorted(counts.items()))
    total = sum(count for (group, _), count in counts.items() if group != "undamaged")
    assert counts["undamaged", "differs"] == 0
    assert total >= 150 and counts["float", "differs"] + counts["int8", "differs"] >= 0.99 * total
