"""OpenVINO's CPU device divides in float32, so these are judged by NumPy."""

import numpy as np
import pytest
from onnx import TensorProto, helper, save
from support import vendors
from support.cli import convert


@pytest.mark.parametrize("kind", [TensorProto.INT32, TensorProto.INT64])
def test_division_is_exact_over_all_of_int32(tmp_path, kind):
    nodes = [
        helper.make_node("Div", ["a", "b"], ["quotient"]),
        helper.make_node("Mod", ["a", "b"], ["floored"]),
        helper.make_node("Mod", ["a", "b"], ["truncated"], fmod=1),
    ]
    ports = [
        helper.make_tensor_value_info(name, kind, ["n"]) for name in ("a", "b", "quotient", "floored", "truncated")
    ]
    graph = helper.make_graph(nodes, "division", ports[:2], ports[2:])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "source.onnx")

    random = np.random.default_rng(0)
    a, b = ((random.integers(1, 2**31, 20000) >> random.integers(0, 31, 20000)) for _ in range(2))
    b = np.maximum(b, 1)
    a[::3] -= a[::3] % b[::3]
    a[:4], b[:4] = 2**31 - 1, [1, 2, 2**31 - 2, 2**31 - 1]
    a, b = ((x * random.choice([-1, 1], x.size)).astype(helper.tensor_dtype_to_np_dtype(kind)) for x in (a, b))
    got = vendors.run(convert(tmp_path / "source.onnx", tmp_path / "result.xml"), [a, b])
    vendors.assert_close(got, [(a - np.fmod(a, b)) // b, a % b, np.fmod(a, b)])
