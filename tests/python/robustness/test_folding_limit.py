import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support import vendors
from support.cli import convert

STEPS = 30  # of 4 MB each


@pytest.mark.parametrize(
    "constant",
    [
        "c{i} = ConstantOfShape<value=float[1]{{{i}.5}}>(shape)",
        "k{i} = Constant<value_float={i}.5>()  c{i} = Add(zeros, k{i})",
    ],
)
def test_folded_constants_have_a_total_limit(tmp_path, constant):
    steps = [f"{constant.format(i=i)}  a{i} = Add(t{i}, c{i})  t{i + 1} = Neg(a{i})" for i in range(STEPS)]
    graph = f"g (float[1] t0) => (float[1000,1000] t{STEPS}) {{ zeros = ConstantOfShape(shape)  {'  '.join(steps)} }}"
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.append(numpy_helper.from_array(np.int64([1000, 1000]), "shape"))
    onnx.save(model, tmp_path / "m.onnx")
    result = convert(tmp_path / "m.onnx", tmp_path / "m.tflite")
    assert result.stat().st_size < 70e6
    np.testing.assert_array_equal(vendors.run(result, [np.float32([2])])[0], np.full((1000, 1000), 2 - STEPS / 2))


def converted_size(folder, steps, last, weights):
    """Of a model that adds x to each constant that `steps` make from c0. Also gives its answer for x = 0."""
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g (float[1] t0) => (float[1] t{last}) {{ {"  ".join(steps)} }}'
    )
    model.graph.initializer.append(numpy_helper.from_array(weights, "c0"))
    onnx.save(model, folder / "m.onnx")
    result = convert(folder / "m.onnx", folder / "m.tflite")
    return result.stat().st_size, vendors.run(result, [np.float32([0])])[0].item()


def test_many_results_of_one_weight_have_a_total_limit(tmp_path):
    weights = np.linspace(-1, 0, 250_000, dtype=np.float32)  # 1 MB
    step = "k{i} = Constant<value_float={i}.0>()  c{i} = Add(c0, k{i})  a{i} = Add(t{h}, c{i})  t{i} = ReduceMax(a{i})"
    size, answer = converted_size(tmp_path, [step.format(h=i - 1, i=i) for i in range(1, 201)], 200, weights)
    assert size < 130e6
    assert answer == sum(range(201))


def test_doubling_a_tiny_constant_has_a_total_limit(tmp_path):
    steps = [f"n{i} = Neg(c{i})  c{i + 1} = Concat<axis=0>(c{i}, n{i})" for i in range(24)]  # up to 128 MB
    size, answer = converted_size(tmp_path, [*steps, "a = Add(t0, c24)  t1 = ReduceMax(a)"], 1, np.float32([1, -2]))
    assert size < 70e6
    assert answer == 2
