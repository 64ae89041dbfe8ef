"""A comparison must not pass what is wrong, nor claim what its inputs did not show."""

import os

import numpy as np
import pytest
from support.cli import ENGINE, opfit, opfit_json
from support.small_models import convnet, node, noise, port, save


def compare(a, b, status):
    return opfit_json("compare", a, b, *ENGINE, status=status)


def test_a_quantized_classifier_with_another_winner_differs(tmp_path):
    def classifier(winner):
        nodes = [node("Add", "x bias", "a"), node("Softmax", "a", "b"), node("QuantizeLinear", "b scale zero", "y")]
        constants = {"bias": 20 * np.eye(1, 1000, winner, np.float32), "scale": np.float32(1 / 256)}
        ports = [port("x", [1, 1000])], [port("y", [1, 1000], np.int8)]
        return save(tmp_path / f"{winner}.onnx", nodes, *ports, **constants, zero=np.int8(-128))

    compare(classifier(3), classifier(3), 0)
    compare(classifier(3), classifier(4), 1)


def test_scores_beside_coordinates_are_held_to_their_own_size(tmp_path):
    def detector(name, score):
        factors = np.float32([640, 640, 640, 640, score]).reshape(1, 5, 1)
        ports = [port("x", [1, 5, 100])], [port("y", [1, 5, 100])]
        return save(tmp_path / name, [node("Mul", "x factors", "y")], *ports, factors=factors)

    found = compare(detector("a.onnx", 1), detector("b.onnx", 0.5), 1)
    assert found["outputs"][0]["detail"] == "at index 4 of axis 1"


@pytest.mark.parametrize("last", ["NonZero", "Relu"])
def test_an_output_that_is_empty_or_constant_verifies_nothing(tmp_path, last):
    nodes = [node("Sub", "x far", "a"), node("Relu", "a", "b"), node(last, "b", "y")]
    output = port("y", [2, "n"], np.int64) if last == "NonZero" else port("y", [2, 3])
    model = save(tmp_path / "m.onnx", nodes, [port("x", [2, 3])], [output], far=np.float32(1000))
    report = opfit("convert", model, "-o", tmp_path / "out.onnx", *ENGINE).stdout
    assert "), not verified" in report and '"y"' in report and "--data" in report

    np.save(tmp_path / "x.npy", 1000 + noise(2, 3))
    report = opfit("convert", model, "-o", tmp_path / "out.onnx", *ENGINE, "--data", tmp_path / "x.npy").stdout
    assert "), verified" in report and "warning" not in report


# Stands in for a layer that opfit reads wrongly: the source's runtime then gives other numbers than opfit expects.
CONTRARY_RUNTIME = """
import onnxruntime
run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *given: [-y for y in run(*given)]
"""


@pytest.mark.parametrize("mode", ["fp16", "int8"])
def test_a_wrong_conversion_does_not_pass_for_a_loss_of_precision(tmp_path, mode):
    (tmp_path / "sitecustomize.py").write_text(CONTRARY_RUNTIME)
    np.save(tmp_path / "x.npy", noise(8, 3, 8, 6))
    flags = ["--quantize", mode, *(["--calibrate", tmp_path / "x.npy"] if mode == "int8" else [])]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    target = tmp_path / "out.tflite"
    done = opfit("convert", convnet(tmp_path / "m.onnx"), "-o", target, *flags, env=environment, status=1)
    assert "without the change of precision" in done.stdout and not target.exists()


def test_a_shape_for_one_input_holds_while_another_stays_dynamic(tmp_path):
    nodes = [node("Neg", "a", "c"), node("Neg", "b", "d")]
    model = save(tmp_path / "m.onnx", nodes, [port("a", ["n"]), port("b", ["m"])], [port("c", ["n"]), port("d", ["m"])])
    found = opfit_json("compare", model, model, "--shape", "a=5", *ENGINE)
    assert found["inputs"] == ["seeded at [64]; seeded at [90]; seeded at [45]; seeded at [1]"]
