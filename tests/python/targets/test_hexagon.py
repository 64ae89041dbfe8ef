"""The Hexagon profiles against the recorded verdicts of Qualcomm's compiler. test_hexagon_compiler.py renews those."""

import numpy as np
import onnx
import pytest
from support.cli import convert
from support.qdq_cases import INTEGER_CASES, small_network
from support.qnn import FIXABLE
from support.vendor_cases import CASES, DIVISIONS
from support.vendor_verdicts import agrees, by_opset, causes, predictions, recorded

from support import vendors

# These happen to be right for their values or sizes. The same layers are wrong for others.
RIGHT_BY_LUCK = ["Mod_int32", "Mod_int64", "Resize_nearest_align_corners_round_prefer_floor_12"]


def test_check_foresees_the_compilers_verdicts(tmp_path):
    predicted, real = predictions(CASES, "hexagon", tmp_path), recorded("hexagon")
    assert predicted.keys() == real.keys()
    assert [name for name in CASES if not agrees(predicted[name], real[name])] == RIGHT_BY_LUCK
    assert all(predicted[name]["wrong"] for name in RIGHT_BY_LUCK)


def test_refused_layers_get_forms_that_fit_and_compute_the_same(tmp_path):
    for source in by_opset({name: CASES[name] for name in FIXABLE}, tmp_path):
        result = convert(source, tmp_path / "result.onnx", "--target", "hexagon")
        assert causes(result, "hexagon") == []
        ports = [port.name.split("/") for port in onnx.load(source).graph.input]
        inputs = [CASES[name].made()[1][port] for name, port in ports if port.startswith("x")]
        vendors.assert_close(vendors.run(result, inputs), vendors.run(source, inputs))


@pytest.mark.parametrize(
    "name", ["LayerNorm_of_large_channels", "LayerNorm_two_axes", "LayerNorm_rank5", "LpNorm", "RMSNorm_gain_first"]
)
def test_a_norm_stays_one_op_since_its_squares_would_overflow_float16(tmp_path, name):
    result = convert(CASES[name].save(tmp_path / "source.onnx"), tmp_path / "result.onnx", "--target", "hexagon")
    ops = [node.op_type for node in onnx.load(result).graph.node]
    assert sum(op.endswith("Normalization") for op in ops) == 1
    assert not any(op.startswith("Reduce") for op in ops)


@pytest.mark.parametrize("name", DIVISIONS)
def test_an_integer_division_by_a_power_of_two_is_replaced(tmp_path, name):
    source = DIVISIONS[name].save(tmp_path / "source.onnx")
    assert [cause["effect"] for cause in causes(source, "hexagon")] == ["wrong"]
    result = convert(source, tmp_path / "result.onnx", "--target", "hexagon")
    assert causes(result, "hexagon") == []
    inputs = DIVISIONS[name].made()[1].values()
    np.testing.assert_array_equal(vendors.run(result, inputs), vendors.run(source, inputs))


def test_check_foresees_the_verdicts_for_a_chip_without_float(tmp_path):
    predicted, real = predictions(INTEGER_CASES, "hexagon-int", tmp_path), recorded("hexagon-int")
    assert predicted.keys() == real.keys()
    assert [name for name in INTEGER_CASES if not agrees(predicted[name], real[name])] == []


@pytest.mark.parametrize(("mode", "dtype"), [("int8", np.uint8), ("int16", np.uint16)])
def test_quantizing_leaves_no_float_layer_and_gives_unsigned_activations(tmp_path, mode, dtype):
    source = small_network.save(tmp_path / "network.onnx")
    flags = ["--target", "hexagon-int", "--quantize", mode, "--calibrate", tmp_path / "network.npz"]
    result = convert(source, tmp_path / "result.onnx", *flags)
    assert causes(result, "hexagon-int") == []
    graph = onnx.load(result).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    assert {constants[node.input[2]].dtype.type for node in graph.node if node.op_type == "QuantizeLinear"} == {dtype}
    inputs = small_network.made()[1].values()
    [got], [expected] = vendors.run(result, inputs), vendors.run(source, inputs)
    assert np.linalg.norm(got - expected) < 0.1 * np.linalg.norm(expected)


def test_weights_that_are_listed_as_inputs_are_compiled_in(tmp_path):
    result = convert(
        CASES["BatchNorm_default"].save(tmp_path / "in.onnx"), tmp_path / "out.onnx", "--target", "hexagon"
    )
    assert [port.name for port in onnx.load(result).graph.input] == ["x0"]
