"""Cases for a chip without float: single layers as they are, and between DequantizeLinear and QuantizeLinear."""

from dataclasses import replace

import numpy as np

from support.tiny_nets import Case, Net
from support.vendor_cases import CASES

SCALE = 1 / 32
WITH_SETTINGS = ("Clip", "Pad", "Resize")  # their further float inputs are not quantized
WITH_BIAS = ("Conv", "ConvTranspose", "Gemm", "InstanceNormalization", "LayerNormalization")
FLOAT = """Add Relu Sigmoid Softmax MatMul Gemm Less Where Clip ReduceMean ArgMin TopK LSTM Conv ConvTranspose MaxPool
AveragePool GlobalAveragePool_rank4 InstanceNorm LayerNorm BatchNorm_rank4 LRN GridSample_bilinear DepthToSpace_DCR
SpaceToDepth Resize_linear_half_pixel_17 Flatten Squeeze Transpose_rank5 Concat_rank5 Slice_steps Split Pad_constant
Tile Expand Gather Add_int32 Cast_from_int32 Cast_to_int32 Gelu"""
QUANTIZED = """Abs Atan Ceil Cos Elu Erf Exp Floor HardSigmoid HardSwish LeakyRelu Neg Relu Round Sigmoid Sign Sin
Softplus Tanh Log Reciprocal Sqrt Gelu Gelu_tanh Clip Add Sub Mul Min Max Div Pow PRelu Add_rank5 Mul_rank5 Conv
Conv_depthwise Conv_groups Conv_dilated Conv_1d Conv_3d ConvTranspose ConvTranspose_depthwise ConvTranspose_dilated
MaxPool AveragePool AveragePool_counting GlobalAveragePool_rank4 GlobalMaxPool_rank4 Resize_linear_half_pixel_17
Resize_nearest_asymmetric_floor_12 Resize_cubic_half_pixel GridSample_bilinear ReduceMean ReduceMax ReduceMin ReduceSum
ReduceL2 CumSum Softmax Softmax_channels LogSoftmax LayerNorm InstanceNorm LpNorm LRN MatMul MatMul_broadcast Gemm
Pad_constant Pad_reflect Slice_steps Split Flatten Tile Expand Gather Transpose_rank5 Concat_rank5 DepthToSpace_DCR
SpaceToDepth"""


class QuantizedNet(Net):
    """For single layers. Values are uint8 at one scale, and biases int32."""

    def rounded(self, x):
        encoding = (SCALE, np.uint8(128))
        return super().op("DequantizeLinear", super().op("QuantizeLinear", x, *encoding), *encoding)

    def stored(self, x, is_bias):
        if isinstance(x, str):
            return self.rounded(x)
        if x is None or np.asarray(x).dtype.kind != "f":
            return x
        if is_bias:
            return super().op("DequantizeLinear", np.int32(np.round(x / SCALE**2)), SCALE**2, np.int32(0))
        steps = np.clip(np.round(np.asarray(x) / SCALE) + 128, 0, 255).astype(np.uint8)
        return super().op("DequantizeLinear", steps, SCALE, np.uint8(128))

    def op(self, op, *inputs, **attributes):
        count = 1 if op in WITH_SETTINGS else len(inputs)
        data = [self.stored(x, op in WITH_BIAS and i == 2) for i, x in enumerate(inputs[:count])]
        results = super().op(op, *data, *inputs[count:], **attributes)
        return self.rounded(results) if isinstance(results, str) else [self.rounded(y) for y in results]


INTEGER_CASES = {name: CASES[name] for name in FLOAT.split()} | {
    f"{name}_uint8": replace(CASES[name], net=QuantizedNet) for name in QUANTIZED.split()
}


def layers_of_many_kinds(g):
    """With a layer that must be rewritten, and some that have no integer kernel on a CPU."""
    x = g.HardSwish(g.Conv(g.x(1, 3, 12, 12), g.w(8, 3, 3, 3), g.w(8), pads=[1, 1, 1, 1]))
    x = g.Mul(x, g.HardSigmoid(g.Conv(g.GlobalAveragePool(x), g.w(8, 8, 1, 1))))
    x = g.ConvTranspose(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), g.w(8, 8, 2, 2), dilations=[2, 2])
    tokens = g.Transpose(g.Reshape(x, [1, 8, 64]), perm=[0, 2, 1])
    return g.Gelu(g.MatMul(g.LayerNormalization(tokens, np.ones(8, np.float32)), g.w(8, 8)))


small_network = Case(layers_of_many_kinds, opset=21)
