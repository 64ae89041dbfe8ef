"""Models whose dynamic sizes are bounded, computed, or suit only one branch."""


import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from support.cli import convert, opfit_json
from support.small_models import noise
from support.text_models import model


def test_a_branch_that_is_not_taken_need_not_suit_the_sizes(tmp_path):
    text = """g (float[n] x) => (float[?] y) {
        n = Shape(x)  is_three = Equal(n, three)
        y = If(is_three) <then_branch = a () => (float[?] sum) { sum = Add(x, bias) },
                          else_branch = b () => (float[?] minus) { minus = Neg(x) }> }"""
    source = model(tmp_path / "m.onnx", text, three=np.int64([3]), bias=noise(3))
    result = Interpreter(str(convert(source, tmp_path / "m.tflite"))).get_signature_runner()
    np.testing.assert_array_equal(result(x=noise(5))["y"], -noise(5))
    np.testing.assert_array_equal(result(x=noise(3))["y"], 2 * noise(3))


@pytest.mark.parametrize("suffix", ["onnx", "tflite", "xml"])
def test_a_length_stays_within_the_table_of_positions(tmp_path, suffix):
    text = """g (float[n] x) => (float[?] y, float[1,1,?] doubled) {
        n = Shape(x)  used = Slice(positions, zero, n)  sum = Add(x, used)  y = Slice(sum, zero, last)
        row = Unsqueeze(sum, axes)  doubled = Resize(row, , scales) }"""
    constants = {"zero": np.int64([0]), "last": np.int64([-1]), "axes": np.int64([0, 1])}
    source = model(tmp_path / "m.onnx", text, positions=noise(50), scales=np.float32([1, 1, 2]), **constants)
    check = opfit_json("convert", source, "-o", tmp_path / f"out.{suffix}")["verification"]
    assert check["match"] and check["inputs"][0].startswith("seeded at [32]; seeded at [46]")


def test_an_ir_whose_sequence_has_a_computed_length_reads_back(tmp_path):
    text = """g (float[n,1,3] x) => (float[?,1,1,2] y) {
        n = Shape<end=1>(x)  used = Slice(positions, zero, n)  sum = Add(x, used)
        y = LSTM<hidden_size=2>(sum, w, r) }"""
    constants = {"positions": noise(50, 1, 3), "zero": np.int64([0]), "w": noise(1, 8, 3), "r": noise(1, 8, 2)}
    source = model(tmp_path / "m.onnx", text, **constants)
    back = convert(convert(source, tmp_path / "m.xml"), tmp_path / "back.onnx")
    for result in (tmp_path / "m.xml", back):
        assert opfit_json("compare", source, result)["match"]
