"""The tiny models that hold the Rockchip profiles to their compiler: some of vendor_cases.py, and its own limits."""

import re

import numpy as np
from onnx.numpy_helper import from_array

from support import vendor_cases
from support.tiny_nets import Case

IMAGE = (1, 16, 12, 12)
REPEATED = re.compile(r"Resize_nearest.*(pytorch|_ceil).*|.*_int64|(?!Transpose|Add|Concat).*_rank6")
CASES = {
    name: Case(case.build, min(case.opset, 19))
    for name, case in vendor_cases.CASES.items()
    if not REPEATED.fullmatch(name) and not re.match("Gelu|RMSNorm|GroupNorm", name)
}


def attention(g, scales_scores, transposes_weights):
    q, k, v = (g.Relu(g.x(1, 2, 16, 25)) for _ in range(3))
    swap = [0, 1, 3, 2]
    scores = g.MatMul(g.Transpose(q, perm=swap), k)
    weights = g.Softmax(g.Mul(scores, 0.25) if scales_scores else scores, axis=3)
    if transposes_weights:
        return g.Relu(g.MatMul(v, g.Transpose(weights, perm=swap)))
    return g.Relu(g.MatMul(weights, g.Transpose(v, perm=swap)))


def recurrent(g, op, batch, ways=1):
    rows = {"GRU": 24, "LSTM": 32}[op]
    cell = [g.w(ways, rows, 8), g.w(ways, rows, 8), g.w(ways, 2 * rows)]
    y = g.op(op, g.x(3, batch, 8), *cell, hidden_size=8, direction="bidirectional" if ways == 2 else "forward")
    return g.Relu(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [3, batch, -1]))


def resized(g, old, new, coordinates):
    sizes = [1, 8, new, new]
    return g.Resize(g.x(1, 8, old, old), None, None, sizes, mode="linear", coordinate_transformation_mode=coordinates)


def one_hot(g):
    numbers = g.x(1, 16, 1, low=0, high=30, dtype=np.int32)
    return g.MatMul(g.Cast(g.Equal(numbers, np.arange(24, dtype=np.int32)), to=1), g.w(24, 8))


def assignment(g):
    cells = np.moveaxis(np.indices((1, 16, 2)), 0, -1) + [0, 0, 3]
    return g.ScatterND(g.x(*IMAGE), cells, g.x(1, 16, 2, 12))


def residual_block(g):
    x = g.Relu(g.Conv(g.x(1, 3, 16, 16), g.w(16, 3, 3, 3), g.w(16), pads=[1] * 4))
    y = g.Clip(g.Conv(x, g.w(16, 1, 3, 3), g.w(16), pads=[1] * 4, group=16), 0.0, 6.0)
    return g.Gemm(g.Flatten(g.GlobalAveragePool(g.Add(x, y))), g.w(10, 16), g.w(10), transB=1)


def dense_block(g):
    x = g.Relu(g.Conv(g.x(1, 8, 8, 8), g.w(16, 8, 1, 1)))
    return g.Conv(g.Concat(x, g.Conv(x, g.w(16, 16, 1, 1) * 8), axis=1), g.w(8, 32, 1, 1))


def transposed(g, shape, perm):
    return g.Tanh(g.Transpose(g.Tanh(g.x(*shape)), perm=perm))


BYTES = {"low": 0, "high": 255, "dtype": np.uint8}
OWN = {
    "attention": lambda g: attention(g, False, False),
    "attention_transposed": lambda g: attention(g, False, True),
    "attention_transposed_scaled": lambda g: attention(g, True, True),
    "residual_block": residual_block,
    "one_hot": one_hot,
    "assignment": assignment,
    "bytes_to_conv": lambda g: g.Conv(g.Cast(g.x(1, 3, 8, 8, **BYTES), to=1), g.w(8, 3, 3, 3)),
    "bytes_to_table": lambda g: g.Gather(g.w(256, 8), g.Cast(g.x(1, 16, **BYTES), to=7)),
    "spectrogram": lambda g: g.Conv(g.x(1, 1, 640), g.w(16, 1, 64), strides=[32]),
    "GRU_batch3": lambda g: recurrent(g, "GRU", 3),
    "LSTM_batch4_both_ways": lambda g: recurrent(g, "LSTM", 4, ways=2),
    "LayerNorm_epsilon": lambda g: g.LayerNormalization(g.x(1, 20, 32), g.w(32), g.w(32), epsilon=1e-5),
    "over_root": lambda g: g.Div(1.0, g.Sqrt(g.x(1, 20, 1, low=0.5))),
    "Div_of_constant": lambda g: g.Div(g.w(16, 1, 1), g.x(*IMAGE, low=1)),
    "Div_of_vectors": lambda g: g.Div(g.x(1, 20), g.x(1, 20, low=1)),
    "Sub_from_channels": lambda g: g.Sub(g.w(16, 1, 1), g.x(*IMAGE)),
    "Sub_from_row": lambda g: g.Sub(g.w(12), g.x(*IMAGE)),
    "Max_rank4": lambda g: g.Max(g.x(*IMAGE), g.x(1, 16, 1, 1)),
    "Max_rank3": lambda g: g.Max(g.x(1, 20, 33), g.x(1, 20, 33)),
    "Max_constant": lambda g: g.Max(g.x(*IMAGE), g.w(12)),
    "Pow_4": lambda g: g.Pow(g.x(*IMAGE), 4.0),
    "Mul_rank5_by_number": lambda g: g.Mul(g.x(2, 3, 2, 4, 5), 2.0),
    "Mul_rank5_of_number": lambda g: g.Mul(2.0, g.x(2, 3, 2, 4, 5)),
    "Div_rank5_by_row": lambda g: g.Div(g.x(2, 3, 2, 4, 5), g.w(5)),
    "Add_rank5_number": lambda g: g.Add(g.x(2, 3, 2, 4, 5), 2.0),
    "Add_rank5_number_batch1": lambda g: g.Add(g.x(1, 3, 2, 4, 5), 2.0),
    "Add_rank6_number": lambda g: g.Add(g.x(1, 2, 3, 2, 4, 5), 2.0),
    "Mul_between_rank5": lambda g: g.Reshape(g.Mul(g.Reshape(g.x(2, 3, 2, 4, 5), [1, 240]), 2.0), [2, 3, 2, 4, 5]),
    "fill_without_value": lambda g: g.Add(g.x(1, 8), g.ConstantOfShape([1, 8])),
    "fill_with_value": lambda g: g.Add(g.x(1, 8), g.ConstantOfShape([1, 8], value=from_array(np.float32([1])))),
    "Softmax_8192": lambda g: g.Relu(g.Softmax(g.Relu(g.x(1, 8192)), axis=1)),
    "Softmax_9000": lambda g: g.Relu(g.Softmax(g.Relu(g.x(1, 9000)), axis=1)),
    "ConvTranspose_stride3": lambda g: g.ConvTranspose(g.x(1, 8, 6, 6), g.w(8, 8, 3, 3), strides=[3, 3]),
    "Resize_corners_by_4": lambda g: resized(g, 9, 33, "align_corners"),
    "Resize_by_3": lambda g: resized(g, 8, 24, "half_pixel"),
    "Transpose_long": lambda g: transposed(g, (1, 4, 9000), [0, 2, 1]),
    "Transpose_large_area": lambda g: transposed(g, (1, 4, 100, 100), [0, 2, 1, 3]),
    "Transpose_heads": lambda g: transposed(g, (1, 20, 3, 2, 16), [2, 0, 3, 1, 4]),
    "Transpose_heads_of_batch": lambda g: transposed(g, (4, 16, 3, 2, 12), [2, 0, 3, 1, 4]),
    "Pad_long": lambda g: g.Pad(g.Relu(g.x(1, 1, 9000)), [0, 0, 1, 0, 0, 2]),
    "Slice_channel_steps": lambda g: g.Slice(g.x(*IMAGE), [0], [16], [1], [2]),
    "Slice_rows_backwards": lambda g: g.Slice(g.x(*IMAGE), [-1], [-99], [2], [-1]),
    "Tile_width": lambda g: g.Tile(g.x(*IMAGE), [1, 1, 1, 3]),
    "Tile_rank3": lambda g: g.Tile(g.x(1, 20, 33), [1, 1, 3]),
    "Expand_batch": lambda g: g.Expand(g.x(*IMAGE), [3, 16, 12, 12]),
}
CASES |= {name: Case(build, 19) for name, build in OWN.items()}

DENSE_BLOCK = Case(dense_block)  # in int8, one tensor is both convolved and requantized


def mixed_readers(integer_layer, shape, gives_floats=False):
    """A quantized model in which one DequantizeLinear feeds `integer_layer`, and a float layer or an output."""

    def build(g):
        def rounded(x):
            return g.DequantizeLinear(g.QuantizeLinear(x, 0.05, np.int8(3)), 0.05, np.int8(3))

        def in_float(x):
            return rounded(g.Sigmoid(g.Mul(x, x)))

        def weights(*sizes):
            return g.DequantizeLinear((g.w(*sizes) * 30).astype(np.int8), 0.03, np.int8(0))

        shared = rounded(g.Tanh(rounded(g.x(*shape))))
        result = in_float(rounded(integer_layer(g, shared, rounded(g.x(*shape)), weights)))
        return [result, shared if gives_floats else in_float(shared)]

    return Case(build, 19)


MIXED_READERS = {
    "Add": mixed_readers(lambda g, x, y, w: g.Add(x, y), (1, 20, 48)),
    "Sub": mixed_readers(lambda g, x, y, w: g.Sub(x, y), IMAGE),
    "MatMul": mixed_readers(lambda g, x, y, w: g.MatMul(x, y), (1, 48, 48)),
    "Conv": mixed_readers(lambda g, x, y, w: g.Conv(x, w(8, 16, 3, 3)), IMAGE),
    "Conv_beside_output": mixed_readers(lambda g, x, y, w: g.Conv(x, w(8, 16, 1, 1)), IMAGE, gives_floats=True),
    "Gemm_after_Squeeze": mixed_readers(lambda g, x, y, w: g.Gemm(g.Squeeze(x, [0]), w(48, 16)), (1, 20, 48)),
}

# These are also calibrated, and compiled in int8.
QUANTIZED = """
    residual_block attention attention_transposed Conv_dilated Conv_groups Conv_1d ConvTranspose MaxPool AveragePool
    AveragePool_counting GlobalMaxPool_rank4 Add Sub Mul Div Sqrt Exp Pow Abs Sigmoid Tanh HardSwish HardSigmoid Elu
    Softplus LeakyRelu PRelu gelu_half_last Softmax Softmax_channels LayerNorm_epsilon InstanceNorm LpNorm
    ReduceMean ReduceSum ReduceMax Max_rank4 MatMul Upsample_nearest Resize_by_3 Resize_linear_align_corners_17
    Pad_reflect Pad_constant Slice_steps Split channel_shuffle pixel_shuffle windows Transpose_heads
    Tile_width Expand GRU LSTM_both_ways spectrogram
""".split()  # noqa: SIM905
# The compiler leaves these to the CPU or fails on them, and convert puts them wholly on the NPU.
FIXABLE = """
    attention_transposed one_hot bytes_to_conv bytes_to_table GRU_batch3 LayerNorm LayerNorm_epsilon over_root
    Div_of_constant Sub_from_row Max_rank3 Max_constant Min Mean Pow_4 Exp Mish Softsign Reciprocal
    ReduceMax ReduceMin ReduceL1 AveragePool ConvTranspose_stride3 Resize_linear_align_corners_17
    Slice_steps Slice_channel_steps Slice_rows_backwards Pad_wrap Pad_crop Tile_rank3 Expand_batch SpaceToDepth
    Resize_cubic_half_pixel ScatterND_none Transpose_heads FusedConv Conv_3d_dilated MatMul_broadcast LSTM_state
    Mul_rank5_by_number Mul_rank5_of_number Div_rank5_by_row Add_rank5_number Add_rank6_number Mul_between_rank5
    fill_without_value
""".split()  # noqa: SIM905
# Where a profile is more cautious than the compiler, or misses a form that is rare.
KNOWN_DIFFERENCES = {
    *("QuickGelu", "FastGelu", "FusedConv"),  # alone these build, but in a real model the toolkit threw
    *("LayerNorm_computed", "Transpose_heads_of_batch", "rank7", "attention_transposed"),
    *("attention", "attention_transposed_scaled", "channel_shuffle", "ConvTranspose_stride3", "InstanceNorm"),
    *("Add_scalars", "inner_arithmetic"),
    *("Conv_3d_dilated", "Log_compressed"),  # these are wrong on the simulator; the recorded verdicts have no numbers
}
# What the other chips with float16 are asked.
SOME = list(
    dict.fromkeys([*OWN, *QUANTIZED, "Log", "Min", "Sign", "Where", "Less", "CumSum", "SpaceToDepth", "Conv_3d"])
)
