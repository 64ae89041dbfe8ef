"""Faults that a look at the main outputs would miss, and noise that it would take for a fault."""

import os

import numpy as np
import pytest
from support.cli import opfit, opfit_json
from support.small_models import convnet, node, noise, port, save

from support import tflite_models


def two_signatures(path, second_seed):
    graphs = [tflite_models.Graph(), tflite_models.Graph()]
    for graph, seed in zip(graphs, (0, second_seed), strict=True):
        inputs = [graph.input(np.float32, [1, 8]), graph.constant(noise(8, 8, seed=seed)), -1]
        graph.output(graph.op("FULLY_CONNECTED", inputs, np.float32, [1, 8], options=("FullyConnected", {})))
    return tflite_models.save(path, *graphs, signatures=["encode", "decode"])


def test_every_signature_is_run(tmp_path):
    model = two_signatures(tmp_path / "a.tflite", 1)
    for flags in ([], ["--quantize", "fp16"]):
        found = opfit_json("convert", model, "-o", tmp_path / "out.tflite", *flags)["verification"]
        assert found["conclusive"] and [each["name"].startswith("decode: ") for each in found["outputs"]] == [
            False,
            True,
        ]
    found = opfit_json("compare", model, two_signatures(tmp_path / "b.tflite", 2), status=1)
    assert [each["match"] for each in found["outputs"]] == [True, False]


def quantized_stack(path, weights, gain):
    """Dense layers in int8. A large `gain` makes each one magnify the rounding before it."""
    graph, width = tflite_models.Graph(), len(weights[0])
    x = graph.input(np.int8, [4, width], (1 / 128, 0))
    for layer in weights:
        scale = gain / np.sqrt(width) / 40
        inputs = [x, graph.constant(layer, (scale, 0)), graph.constant(np.zeros(width, np.int32), (scale / 128, 0))]
        x = graph.op("FULLY_CONNECTED", inputs, np.int8, [4, width], (gain / 64, 0), options=("FullyConnected", {}))
        x = graph.op("TANH", [x], np.int8, [4, width], (1 / 128, 0))
    graph.output(x)
    return tflite_models.save(path, graph)


def int8_weights(layers, width):
    return np.clip(noise(layers, width, width) * 40, -127, 127).astype(np.int8)


def test_one_wrong_channel_in_int8_is_found_though_the_output_barely_moves(tmp_path):
    weights = int8_weights(3, 256)
    model = quantized_stack(tmp_path / "a.tflite", weights, 1)
    weights[1, 5] = 0
    found = opfit_json("compare", model, quantized_stack(tmp_path / "b.tflite", weights, 1), status=1)
    assert found["outputs"][0]["match"] and found["first_bad"]["index"] == 2


def test_a_model_that_magnifies_rounding_is_judged_layer_by_layer(tmp_path):
    weights = int8_weights(24, 64)
    model = quantized_stack(tmp_path / "a.tflite", weights, 6)
    found = opfit_json("convert", model, "-o", tmp_path / "a.onnx")["verification"]
    assert found["conclusive"] and found["outputs"][0]["error"] > found["outputs"][0]["limit"] == 0.1
    assert "was run alone" in found["notes"][0]

    weights[9] //= 2
    found = opfit_json("compare", quantized_stack(tmp_path / "b.tflite", weights, 6), tmp_path / "a.onnx", status=1)
    assert not found["match"] and found["first_bad"]["reference_layers"][0]["index"] == 18


def test_a_wrong_layer_before_a_choice_is_found(tmp_path):
    def chooser(name, weights):
        nodes = [node("MatMul", "x w", "logits"), node("ArgMax", "logits", "y", axis=1)]
        return save(tmp_path / name, nodes, [port("x", [1, 8])], [port("y", [1, 1], np.int64)], w=weights)

    weights = noise(8, 500)
    reference = chooser("a.onnx", weights)
    weights[:, np.argmin(np.linalg.norm(weights, axis=0))] = 0
    assert opfit_json("compare", reference, chooser("b.onnx", weights), status=1)["first_bad"]["op"] == "MatMul"


@pytest.mark.parametrize("last", ["Relu", "Sign"])
def test_a_comparison_of_outputs_that_do_not_move_shows_nothing(tmp_path, last):
    nodes = [node("Add", "x far", "a"), node("Clip", "a low high", "b"), node(last, "b", "y")]
    constants = {"far": np.float32([1e9, -1e9]), "low": np.float32(-1), "high": np.float32(1)}
    model = save(tmp_path / "m.onnx", nodes, [port("x", [2])], [port("y", [2])], **constants)
    done = opfit("compare", model, "--on", "openvino", status=1)
    assert done.stdout.startswith("nothing was shown")


def test_one_runtime_against_itself_shows_nothing(tmp_path):
    flags = ["--on", "builtin:reference", "--against", "builtin"]
    assert not opfit_json("compare", convnet(tmp_path / "m.onnx"), *flags, status=1)["conclusive"]


WRONG_WHEN_OPTIMISED = """
import onnxruntime
run = onnxruntime.InferenceSession.run
def halved(session, *given):
    is_plain = session.get_session_options().graph_optimization_level.name == "ORT_DISABLE_ALL"
    return [y if is_plain else y / 2 for y in run(session, *given)]
onnxruntime.InferenceSession.run = halved
"""


def test_a_result_that_is_wrong_as_deployed_fails(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WRONG_WHEN_OPTIMISED)
    command = ["convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.onnx"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "--on onnxruntime:reference" in opfit_json(*command, env=environment, status=1)["verification"]["notes"][0]
    assert "), verified" in opfit(*command, "--on", "onnxruntime:reference", env=environment).stdout
