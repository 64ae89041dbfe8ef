"""The Hexagon profiles against the recorded verdicts of Qualcomm's compiler. test_hexagon_compiler.py renews those."""

import onnx
import pytest
from support.cli import convert
from support.qnn import FIXABLE
from support.vendor_cases import CASES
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
