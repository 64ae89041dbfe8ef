version: 1
name: ethos-u85
description: Arm Ethos-U85, through the Vela compiler
extends: ethos-u55
chip: ethos-u85-256
memory_planner: ethos-u85

shared:
  - &whole {activations: {type: [int8, uint8, int16, int32, int64, bool]}}
  - &scaled {activations: {when: {type: [int8, uint8, int16]}, quantized: true}}
  - &one_scale {tensors: {per_axis: false}}
  - &window {filter_height: {max: 256}, window_area: {max: 65536}}

ops:
  ? ABS, ADD, AVERAGE_POOL_2D, BATCH_MATMUL, CAST, CONCATENATION, DIV, EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL,
    LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, MAXIMUM, MAX_POOL_2D, MINIMUM, MUL, NEG, NOT_EQUAL, PACK, REDUCE_MAX,
    REDUCE_MIN, RELU, RELU6, RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, SLICE, SPLIT, SPLIT_V,
    SQUARED_DIFFERENCE, SQUEEZE, STRIDED_SLICE, SUB, SUM, TILE, UNPACK
  : [*whole, *scaled, *one_scale]
  ? ARG_MAX, EXPAND_DIMS, GATHER, MIRROR_PAD, PAD, PADV2, QUANTIZE, REDUCE_ALL, REDUCE_ANY, SCATTER_ND, SELECT,
    SELECT_V2, TRANSPOSE
  : [*whole, *one_scale]

  VAR_HANDLE:
  READ_VARIABLE: {output: {type: [int8, uint8, int16, int32, int64, bool]}}
  ASSIGN_VARIABLE: {input1: {type: [int8, uint8, int16, int32, int64, bool]}}

  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV:
    - *whole
    - *scaled
    - filter: {type: [int8, uint8], quantized: true}
      bias: {type: [int32, int64], constant: true}
    - when: {fan_in: {min: 32640}, input: {type: [int8, uint8]}}
      weight_sum: {max: 8323072}
      note: more could overflow the accumulator
    - bias: {when: {type: int64}, each: {max: 281474976710655}}
  TRANSPOSE_CONV: {output_surplus: 0}
  CONV_2D, FULLY_CONNECTED:
    when: {input: {quantized: true}}
    input: {depth: {max: 65536}}
    effect: fails
    grade: observed

  ABS, ADD, DIV, EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, MAXIMUM, MINIMUM, MUL, NEG, NOT_EQUAL, SUB, SUM:
    input: {type: {none_of: [int64]}}
    effect: fails
    grade: observed
    note: Vela crashes on 64-bit arithmetic
  SQUARED_DIFFERENCE: {input: {type: {none_of: [int32, int64]}}, effect: fails, grade: observed, note: Vela crashes}

  MAX_POOL_2D: *window
  AVERAGE_POOL_2D:
    - *window
    - when: {padded: true}
      filter_height: {max: 8}
      filter_width: {max: 8}
      note: a larger window must have no padding
  MAXIMUM, MINIMUM:
    inputs: {scale: {same_as: output.scale}, zero_point: {same_as: output.zero_point}}

  PAD, PADV2, MIRROR_PAD: {paddings: {constant: true}}
  SLICE: {begin: {constant: true}, size: {constant: true}}
  STRIDED_SLICE:
    - {begin: {constant: true}, end: {constant: true}, strides: {constant: true, each: {min: 1}}}
    - {strides: {-1: 1, -4: 1, -5: 1}, note: a slice may step only along the height and the width}
  TRANSPOSE: {perm: {constant: true}, input: {rank: {max: 8}}}
  GATHER: {axis: {same_as: batch_dims}}
  SCATTER_ND: {input0: {constant: true, depth: 1}, input2: {constant: true}}

  RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR:
    - {when: {align_corners: true}, half_pixel_centers: false}
    - {resize_h: {max: 2048}, resize_w: {max: 2048}}
  RESIZE_BILINEAR:
    unless: {input: {height: 1, width: 1}}
    resize_h: &powers_of_two [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
    resize_w: *powers_of_two
