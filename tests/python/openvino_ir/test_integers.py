"""OpenVINO's CPU device divides in float32, so these are judged by NumPy."""

import numpy as np
import pytest
from onnx import helper, parser, save
from support.cli import convert

from support import ir_models, vendors


def assert_divides(folder, a, b):
    nodes = [
        helper.make_node("Div", ["a", "b"], ["quotient"]),
        helper.make_node("Mod", ["a", "b"], ["floored"]),
        helper.make_node("Mod", ["a", "b"], ["truncated"], fmod=1),
    ]
    kind = helper.np_dtype_to_tensor_dtype(a.dtype)
    ports = [
        helper.make_tensor_value_info(name, kind, ["n"]) for name in ("a", "b", "quotient", "floored", "truncated")
    ]
    graph = helper.make_graph(nodes, "division", ports[:2], ports[2:])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "source.onnx")
    got = vendors.run(convert(folder / "source.onnx", folder / "result.xml"), [a, b])
    vendors.assert_close(got, [(a - np.fmod(a, b)) // b, a % b, np.fmod(a, b)])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64])
def test_division_at_the_ends_of_the_range(tmp_path, dtype):
    low, high = max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 1)
    values = [value for value in (low, low + 1, -3, -2, 0, 1, 2, 3, high - 1, high) if value >= low]
    assert_divides(tmp_path, *np.array([(a, b) for a in values for b in values if b], dtype).T.copy())


def test_a_product_of_narrow_integers_is_divided_exactly(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> net (int16[3] x) => (int32[3] y) <int32 seven = {7}> {
        wide = Cast<to = 6>(x)  square = Mul(wide, wide)  y = Mod(square, seven) }"""
    save(parser.parse_model(text), tmp_path / "source.onnx")
    x = np.int16([32767, -30001, 12345])
    got = vendors.run(convert(tmp_path / "source.onnx", tmp_path / "result.xml"), [x])
    vendors.assert_close(got, [np.int32(x) ** 2 % 7])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_division_is_exact_over_all_of_int32(tmp_path, dtype):
    random = np.random.default_rng(0)
    a, b = ((random.integers(1, 2**31, 20000) >> random.integers(0, 31, 20000)) for _ in range(2))
    b = np.maximum(b, 1)
    a[::3] -= a[::3] % b[::3]
    a[:4], b[:4] = 2**31 - 1, [1, 2, 2**31 - 2, 2**31 - 1]
    assert_divides(tmp_path, *((x * random.choice([-1, 1], x.size)).astype(dtype) for x in (a, b)))


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_floor_division_at_the_ends_of_the_range(tmp_path, dtype, suffix):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    a = np.array([low, low + 1, low, high, high, 1, -1, 0, -7, 7], dtype)
    b = np.array([3, 5, -3, -3, low, low, high, -2, 7, -2], dtype)
    source = ir_models.save(tmp_path / "m.xml", lambda *x: ir_models.layer("Divide", 1, *x, m_pythondiv=True), [a, b])
    vendors.assert_close(vendors.run(convert(source, tmp_path / f"result.{suffix}"), [a, b]), [a // b])


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_a_mean_of_bytes_does_not_wrap(tmp_path, suffix):
    x = np.array([[200, 204, 196, 200]], np.uint8)
    source = ir_models.save(tmp_path / "m.xml", lambda x: ir_models.layer("ReduceMean", 1, x, [1]), [x])
    vendors.assert_close(vendors.run(convert(source, tmp_path / f"result.{suffix}"), [x]), [np.uint8([200])])
