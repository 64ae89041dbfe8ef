"""What differs for targets that run float32 layers in float16."""

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit
from support.tiny_nets import Case
from support.vendor_cases import HUGE_CONSTANTS, MASKS
from support.vendor_verdicts import by_opset, predictions

from support import vendors


@pytest.mark.parametrize(("target", "masks"), [("rk3588", ["mask1e+09", "mask1e+30"]), ("hexagon", [])])
def test_constants_beyond_float16_are_reported_and_split(tmp_path, target, masks):
    known = HUGE_CONSTANTS | MASKS
    wrong = [name for name, verdict in predictions(known, target, tmp_path).items() if verdict["wrong"]]
    assert wrong == [*HUGE_CONSTANTS, *masks]

    [source] = by_opset({name: known[name] for name in wrong}, tmp_path)
    result = convert(source, tmp_path / "result.onnx", "--target", target)
    assert all(abs(onnx.numpy_helper.to_array(each)).max() <= 65504 for each in onnx.load(result).graph.initializer)
    inputs = [values for name in wrong for values in known[name].made()[1].values()]
    for got, want in zip(vendors.run(result, inputs), vendors.run(source, inputs), strict=True):
        assert np.linalg.norm(got - want) <= 1e-6 * np.linalg.norm(want)


@pytest.mark.parametrize("target", ["rk3588", "hexagon"])
@pytest.mark.parametrize("shape", [(1, 130, 32), (1, 8, 4, 4)])
def test_a_huge_factor_leaves_a_logarithm_since_the_product_would_overflow(tmp_path, target, shape):
    source = Case(lambda g: g.Log(g.Add(g.Mul(g.x(*shape, low=0), 2.0**20), 1.0))).save(tmp_path / "source.onnx")
    result = convert(source, tmp_path / "result.onnx", "--target", target)
    assert [node.op_type for node in onnx.load(result).graph.node] == ["Mul", "Add", "Log", "Add"]


def test_exp_is_not_made_of_sigmoids_in_float32(tmp_path):
    source = Case(lambda g: g.Exp(g.x(1, 8))).save(tmp_path / "source.onnx")
    done = opfit("convert", source, "-o", tmp_path / "result.onnx", "--avoid", "Exp", status=1)
    assert "Exp0" in done.stdout + done.stderr
    assert not (tmp_path / "result.onnx").exists()


@pytest.mark.parametrize(
    ("first", "second"), [("INT32", "UINT8"), ("INT32", "INT8"), ("INT32", "INT16"), ("INT64", "INT32")]
)
def test_a_second_cast_still_wraps_around(tmp_path, first, second):
    x = np.float32([-70000.5, -32769, -257, -129, -128, -1.5, -0.5, 127.9, 128, 256, 300.7, 32768, 2**31 - 256])
    types = [getattr(onnx.TensorProto, name) for name in (first, second)]
    source = Case(lambda g: g.Cast(g.Cast(g.fed(x), to=types[0]), to=types[1])).save(tmp_path / "source.onnx")
    result = convert(source, tmp_path / "result.onnx", "--target", "hexagon")
    assert [node.op_type for node in onnx.load(result).graph.node].count("Cast") == 1
    np.testing.assert_array_equal(vendors.run(result, [x])[0], x.astype(np.int64).astype(second.lower()))
