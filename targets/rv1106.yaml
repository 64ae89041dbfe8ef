version: 2
name: rv1106
description: The NPU of Rockchip's RV1106, which has only int8, through rknn-toolkit2
extends: rk3588
chip: rv1106
quantization: {required: true}

every_op:
  unless:
    any_of:
      - op: [Cast, Constant, DequantizeLinear, Dropout, Flatten, Identity, QuantizeLinear, Reshape, Shape, Squeeze,
             Transpose, Unsqueeze]
      - {op: Mul, input_count: {min: 3}}  # a fused GELU, whose constants stay floats
  between_quantizers: true

ops:
  Pow: {allowed: false, effect: avoided, note: it would stay in float}
  ? Div, Gather, InstanceNormalization, LayerNormalization, LpNormalization, Sqrt
  : {allowed: false, effect: refused, note: only the CPU has a kernel for it}
