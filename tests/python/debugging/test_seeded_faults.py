"""A sample of 100 seeded faults; OPFIT_ALL_FAULTS=1 runs them all."""

import functools
import os

import numpy as np
from support.cli import CORPUS, convert, needs_corpus, opfit_json
from support.faults import inject

pytestmark = needs_corpus

PLACES = [
    ("models/onnx/mnist_cntk.onnx", "weight"),
    ("jobs/wav2vec2/wav2vec2_kws.onnx", "epsilon"),
    ("models/onnx/pizza_classifier.onnx", "pad"),
    ("jobs/wav2vec2/wav2vec2_kws.onnx", "axis"),
    ("models/tflite/resnet8_cifar10.tflite", "weight"),
    ("models/onnx/pizza_classifier.onnx", "weight"),
    ("models/tflite/kws_dscnn_int8.tflite", "weight"),
    ("models/onnx/ultraface_rfb_320.onnx", "pad"),
    ("jobs/wav2vec2/wav2vec2_kws.onnx", "weight"),
    ("models/openvino/face_detection_adas.xml", "pad"),
    ("models/onnx/ultraface_rfb_320.onnx", "weight"),
]
WAYS = ["same format", "against a converted reference", "converted with its fault"]
SEEDS = range(100) if os.environ.get("OPFIT_ALL_FAULTS") else [0, 4, 6, 11, 13, 14, 22, 24]


@functools.cache
def ports_of(source):
    return opfit_json("inspect", source)["inputs"]


def inputs_for(source, rng):
    def draw(port):
        shape = [max(size, 1) for size in port["shape"]]
        if port["type"] == "int8":
            return rng.integers(-20, 100, shape).astype(np.int8)
        return rng.uniform(-1, 1, shape).astype(np.float32) * (1 if source.suffix == ".onnx" else 100)

    return {port["name"]: draw(port) for port in ports_of(source)}


def test_names_the_faulty_layer_and_accuses_no_unchanged_model(tmp_path):
    @functools.cache
    def converted(source, suffix):
        result = convert(source, tmp_path / f"{source.stem}{suffix}")
        unchanged = opfit_json("compare", source, result, "--data", data)
        assert unchanged["match"] and unchanged["first_bad"] is None
        return result

    missed = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        place, kind = PLACES[seed % len(PLACES)]
        source, way = CORPUS / place, WAYS[seed // len(PLACES) % len(WAYS)]
        inputs, data = inputs_for(source, rng), tmp_path / "inputs.npz"
        np.savez(data, **inputs)
        fault = inject(source, tmp_path, kind, list(inputs.values()), rng)
        suffix = [each for each in (".onnx", ".tflite", ".xml") if each != source.suffix][seed % 2]
        reference = converted(source, suffix) if way == WAYS[1] else source
        tested = convert(fault.path, tmp_path / f"converted{suffix}") if way == WAYS[2] else fault.path

        bad = opfit_json("compare", reference, tested, "--data", data, status=None).get("first_bad")
        named = [] if not bad else bad["reference_layers"] if way == WAYS[2] else [bad]
        is_found = any(map(fault.is_layer, named))
        is_in_piece = bool(bad) and any(map(fault.is_layer, bad["layers"]))
        print(seed, source.name, kind, way, suffix, f"found={is_found} in_piece={is_in_piece} named={len(named)}")
        if not is_found:
            missed.append((seed, fault, bad))
            print(missed[-1])
    assert len(missed) <= len(SEEDS) // 20, missed
