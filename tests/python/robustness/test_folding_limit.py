import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support.cli import convert

from support import vendors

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
