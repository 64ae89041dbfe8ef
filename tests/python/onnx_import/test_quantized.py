import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto
from support.onnx_importing import check, core_graph, floats, integers, node


def scales(*shape):
    return np.abs(floats(*shape)) / 50 + np.float32(0.01)


@settings(max_examples=20)
@given(st.sampled_from([np.int8, np.uint8, np.int16]), st.sampled_from(["tensor", "axis", "block"]), st.data())
def test_quantize_and_dequantize(folder, dtype, extent, data):
    axis = data.draw(st.integers(-2, 1))
    x = floats(4, 5)
    blocks = [-(-size // 2) if i == axis % 2 else size for i, size in enumerate(x.shape)]
    shape = {"tensor": (), "axis": (x.shape[axis],), "block": blocks}[extent]
    scaling = {"s": scales(*shape), "z": integers(dtype, *shape)}
    attributes = {"axis": axis, "block_size": 2 if extent == "block" else None}
    nodes = [node("QuantizeLinear", "x,s,z", "q", **attributes), node("DequantizeLinear", "q,s,z", **attributes)]
    inputs, constants = ({"x": x, **scaling}, {}) if data.draw(st.booleans()) else ({"x": x}, scaling)
    check(folder, nodes, inputs, constants, outputs="q,y", dynamic=data.draw(st.sampled_from([(), (0, 1)])))


@given(st.sampled_from([(), (4,)]), st.integers(1, 2))
def test_qlinear_conv(folder, channels, groups):
    constants = {"xs": scales(), "xz": np.uint8(120), "ys": np.float32(0.4), "yz": np.uint8(131)}
    constants |= {"w": integers(np.int8, 4, 4 // groups, 3, 3) // 2, "ws": scales(*channels)}
    constants |= {"wz": np.zeros(channels, np.int8), "b": integers(np.int16, 4).astype(np.int32)}
    conv = node("QLinearConv", "x,xs,xz,w,ws,wz,ys,yz,b", group=groups, pads=[1, 0, 1, 1])
    check(folder, [conv], {"x": integers(np.uint8, 1, 4, 6, 6)}, constants, steps=1, dynamic=[0])


@pytest.mark.parametrize(
    "layer",
    [
        node("com.microsoft:QLinearAdd", "x,s,z,x,t,z,t,z"),
        node("com.microsoft:QLinearMul", "x,s,z,x,t,z,t,z"),
        node("com.microsoft:QLinearSigmoid", "x,s,z,s,z"),
        node("com.microsoft:QLinearLeakyRelu", "x,s,z,t,z", alpha=0.2),
        node("com.microsoft:QLinearSoftmax", "x,s,z,unit,zero", axis=1, opset=13),
        node("com.microsoft:QLinearConcat", "t,z,x,s,z,x,t,z", axis=-1),
        node("com.microsoft:QLinearAveragePool", "x,s,z,t,z", kernel_shape=[2, 2], channels_last=1),
        node("com.microsoft:QLinearGlobalAveragePool", "x,s,z,s,z", channels_last=0),
        node("com.microsoft:QGemm", "m,s,z,m,t,z,bias,t,z", alpha=0.05, transB=1),
        node("com.microsoft:QGemm", "m,s,z,m,t,z,bias"),
    ],
    ids=lambda layer: layer.op_type,
)
def test_operator(folder, layer):
    constants = {"s": np.float32(0.02), "t": np.float32(0.05), "z": np.uint8(125), "bias": np.int32([900, -40, 3000])}
    constants |= {"unit": np.float32(1 / 256), "zero": np.uint8(0)}
    inputs = {"x": integers(np.uint8, 1, 3, 4, 4), "m": integers(np.uint8, 3, 3)}
    check(folder, [layer], inputs, constants, steps=1)


@given(st.sampled_from([3, 300, 5000]), st.booleans())
def test_integer_products_are_exact(folder, depth, is_conv):
    # Large values of one sign, so that the sums pass what float32 holds exactly.
    x = integers(np.uint8, *((1, depth, 2, 2) if is_conv else (2, depth))) | 0xC0
    w = integers(np.uint8, *((3, depth, 1, 1) if is_conv else (depth, 3))) & 0x3F
    layer = node("ConvInteger" if is_conv else "MatMulInteger", "x,w,xz,wz")
    check(folder, [layer], {"x": x}, {"w": w, "xz": np.uint8(1), "wz": np.uint8(255)})


@settings(max_examples=20)
@given(
    st.sampled_from(["ConvInteger", "MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"]), st.booleans()
)
def test_dynamic_quantization_becomes_one_layer(folder, op, per_channel):
    channels = (5,) if per_channel and op != "ConvInteger" else ()
    w = integers(np.int8, *((5, 6, 2) if op == "ConvInteger" else (8, 5))) // 2
    constants = {"w": w, "ws": scales(*channels), "wz": np.zeros(channels, np.int8), "b": floats(5)}
    nodes = [node("DynamicQuantizeLinear", "x", "q,s,z")]
    if op == "DynamicQuantizeMatMul":
        nodes = [node(f"com.microsoft:{op}", "x,w,ws,wz,b")]
    elif op == "MatMulIntegerToFloat":
        nodes += [node(f"com.microsoft:{op}", "q,w,s,ws,z,wz,b")]
    else:
        nodes += [node(op, "q,w,z,wz", "sums"), node("Cast", "sums", "real", to=TensorProto.FLOAT)]
        nodes += [node("Mul", "s,ws", "both"), node("Mul", "real,both")]
    # A convolution keeps the rounding of its input. A matrix product does not, so it differs by the rounding of 8 bits.
    rounds = op == "ConvInteger"
    model = check(folder, nodes, {"x": floats(2, 6, 8)}, constants, tolerance=1e-4 if rounds else 0.02, dynamic=[0])
    graph = core_graph(model)
    assert "Dequantize" in graph
    assert ("Reduce" in graph) == rounds


@given(st.sampled_from([4, 8]), st.sampled_from([32, 40]), st.booleans())
def test_matmul_n_bits(folder, bits, depth, has_zero_points):
    blocks = -(-depth // 16)
    constants = {"w": integers(np.uint8, 3, blocks, 2 * bits), "s": scales(3, blocks)}
    if has_zero_points:
        constants["z"] = integers(np.uint8, 3, -(-blocks * bits // 8))
    layer = node("com.microsoft:MatMulNBits", ",".join(["x", *constants]), K=depth, N=3, bits=bits, block_size=16)
    check(folder, [layer], {"x": floats(2, depth)}, constants)


@given(st.sampled_from([(2,), (2, 12)]))
def test_dynamically_quantized_lstm(folder, scaled):
    constants = {"w": integers(np.int8, 2, 4, 12) // 2, "r": integers(np.int8, 2, 3, 12) // 2, "b": floats(2, 24)}
    constants |= {"ws": scales(*scaled) / 2, "rs": scales(*scaled) / 3, "z": np.zeros(scaled, np.int8)}
    attributes = {"hidden_size": 3, "direction": "bidirectional"}
    layer = node("com.microsoft:DynamicQuantizeLSTM", "x,w,r,b,,,,,ws,z,rs,z", "y,h,c", **attributes)
    check(folder, [layer], {"x": floats(5, 2, 4)}, constants, tolerance=0.02)
