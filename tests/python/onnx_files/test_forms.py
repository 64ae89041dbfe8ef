"""The forms in which ops are written: those that runtimes are fast on and that users know."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser
from support.cli import convert
from support.small_models import op_types

from support import vendors

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_numbers_in_any_order_of_tests():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def written(tmp_path, text, x, *flags, source_opset=20, tolerance=1e-4, **constants):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {source_opset}]>\n{text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    onnx.save(model, tmp_path / "source.onnx")
    result = convert(tmp_path / "source.onnx", tmp_path / "result.onnx", *flags)
    onnx.checker.check_model(result, full_check=True)
    vendors.assert_close(vendors.run(result, [x]), vendors.run(tmp_path / "source.onnx", [x]), tolerance)
    return result


@pytest.mark.parametrize(
    ("nodes", "result", "constants"),
    [
        ("p = GlobalAveragePool(x) f = Flatten(p) g = Gemm(f, w, c) y = Relu(g)", "n, 5", {"w": (4, 5), "c": (5,)}),
        ("y = ReduceSum <keepdims = 0> (x, one)", "n, h, 6", {}),
        ("y = LayerNormalization(x, s, c)", "n, 4, h, 6", {"s": (6,), "c": (6,)}),
        ("y = InstanceNormalization(x, s, c)", "n, 4, h, 6", {"s": (4,), "c": (4,)}),
        ("a, b = Split <axis = 1, num_outputs = 2> (x) y = Mul(a, b)", "n, 2, h, 6", {}),
        ("y = HardSwish(x)", "n, 4, h, 6", {}),
        ("y = Reshape(x, rows)", "n, 2, ?", {}),
        ("y = Slice(x, one, last, two)", "n, 4, ?, 6", {}),
        ('y = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (x, w)', "n, 2, ?, 3", {"w": (2, 4, 3, 3)}),
        ("y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (x)", "n, 4, ?, 3", {}),
    ],
)
def test_familiar_ops_stay_and_need_no_shape_arithmetic(tmp_path, nodes, result, constants):
    text = f"main (float[n, 4, h, 6] x) => (float[{result}] y) {{ {nodes} }}"
    lists = {"one": [1], "two": [2], "last": [-1], "rows": [0, 2, -1]}
    given = {name: floats(*shape) for name, shape in constants.items()} | {k: v for k, v in lists.items() if k in nodes}
    assert op_types(written(tmp_path, text, floats(2, 4, 8, 6), **given)) == op_types(tmp_path / "source.onnx")


@pytest.mark.parametrize(("flags", "opset", "has_gelu"), [((), 17, False), (("--opset", 20), 20, True)])
def test_opset_is_the_one_asked_for(tmp_path, flags, opset, has_gelu):
    result = written(tmp_path, "main (float[4] x) => (float[4] y) { y = Gelu(x) }", floats(4), *flags)
    assert (onnx.load(result).opset_import[0].version, "Gelu" in op_types(result)) == (opset, has_gelu)


def test_opset_rises_for_an_op_that_needs_it(tmp_path):
    text = """main (float[4, 2] x) => (float[1, 2] y) {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = ReduceMean(d, axes) }"""
    result = written(tmp_path, text, floats(4, 2), source_opset=21, s=np.float32(1e-4), z=np.int16(0), axes=[0])
    assert onnx.load(result).opset_import[0].version == 21


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_onnx_runtime_fuses_quantized_convolutions(tmp_path, kind):
    text = """main (float[1, 4, 6, 6] x) => (float[1, 2, 4, 4] y) {
        q = QuantizeLinear(x, s, z)  c = QLinearConv(q, s, z, w, ws, wz, os, z, bias)
        y = DequantizeLinear(c, os, z) }"""
    constants = {"s": np.float32(0.01), "z": kind(100), "os": np.float32(0.05), "bias": np.int32([300, -900])}
    constants |= {"w": (floats(2, 4, 3, 3) * 60).astype(np.int8), "ws": np.float32([0.01, 0.02]), "wz": np.int8([0, 0])}
    result = written(tmp_path, text, floats(1, 4, 6, 6), tolerance=0.02, **constants)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(str(result), options, providers=["CPUExecutionProvider"])
    assert "QLinearConv" in op_types(tmp_path / "optimized.onnx")


@pytest.mark.parametrize(
    ("op", "weights", "result"), [("MatMulInteger", (6, 5), "1, 4, 6, 5"), ("ConvInteger", (2, 4, 3, 3), "1, 2, 4, 4")]
)
def test_dynamic_quantization_stays_dynamic(tmp_path, op, weights, result):
    text = f"""main (float[1, 4, 6, 6] x) => (float[{result}] y) {{
        q, s, z = DynamicQuantizeLinear(x)  i = {op}(q, w, z, wz)
        f = Cast <to = 1> (i)  both = Mul(s, ws)  y = Mul(f, both) }}"""
    constants = {"w": (floats(*weights) * 60).astype(np.int8), "wz": np.int8(0), "ws": np.float32(0.01)}
    assert op in op_types(written(tmp_path, text, floats(1, 4, 6, 6), **constants))


@pytest.mark.parametrize("opset", [11, 17, 21])
@pytest.mark.parametrize(("kind", "dtype"), [("float16", np.float16), ("double", np.float64)])
def test_other_float_dtypes_are_kept(tmp_path, kind, dtype, opset):
    text = f"""main ({kind}[2, 3, 4] x) => ({kind}[2, 4] y) {{
        p = MatMul(x, w)  c = Clip(p, low, high)  s = Softmax <axis = 1> (c)  t = Tanh(s)
        f = Floor(x)  m = Max(t, f)  y = ReduceMean <keepdims = 0> (m, one) }}"""
    constants = {"w": floats(4, 4).astype(dtype), "low": dtype(-0.5), "high": dtype(0.5), "one": [1]}
    written(tmp_path, text, floats(2, 3, 4).astype(dtype), "--opset", opset, tolerance=2e-3, **constants)
