version: 1
name: tflite-gpu
description: LiteRT's GPU delegate; what it lacks runs on the CPU
format: tflite
fallback: cpu
source: LiteRT's tools/versioning/gpu_compatibility.cc
grade: documented

ops:
  ADD, MUL, BATCH_MATMUL, CONCATENATION, DENSIFY, PACK, PRELU, RELU, RELU6, RELU_N1_TO_1, LEAKY_RELU, SPLIT, SPLIT_V:
  Convolution2DTransposeBias, MaxPoolingWithArgmax2D, MaxUnpooling2D, Resampler:

  ? ABS, CEIL, COS, ELU, EXP, FLOOR, GELU, HARD_SWISH, LOG, LOGICAL_NOT, LOGISTIC, NEG, ROUND, RSQRT, SIGN, SIN, SQRT,
    SQUARE, TANH, AVERAGE_POOL_2D, MAX_POOL_2D, BITCAST, CAST, QUANTIZE, DEPTH_TO_SPACE, SPACE_TO_DEPTH,
    STABLEHLO_CBRT
  : input: {constant: false}
  ? ATAN2, DIV, EQUAL, FLOOR_DIV, FLOOR_MOD, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, LOGICAL_AND, LOGICAL_OR,
    MAXIMUM, MINIMUM, NOT_EQUAL, POW, RIGHT_SHIFT, SQUARED_DIFFERENCE, SUB, GATHER, STABLEHLO_REMAINDER,
    STABLEHLO_SHIFT_LEFT
  : any_of: [input0: {constant: false}, input1: {constant: false}]
  ? RESHAPE, TILE, TOPK_V2, TRANSPOSE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, PAD, PADV2, MIRROR_PAD, MEAN, SUM,
    REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REVERSE_V2, STABLEHLO_BROADCAST_IN_DIM
  : {input0: {constant: false}, input1: {constant: true}, input2: {constant: true}}
  MEAN, SUM, REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REVERSE_V2: {input1: {type: int32}}

  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED:
    - unless: {any_of: [input_count: 2, input0: {constant: true}, input1: {constant: true}]}
      bias: &stored {computed_by: [DEQUANTIZE, DENSIFY]}  # the delegate unpacks such weights by itself
      note: at most two of its inputs may be computed
  TRANSPOSE_CONV:
    any_of:
      - {output_shape: {constant: true}, any_of: [filter: *stored, bias: *stored]}
      - {filter: *stored, bias: *stored}
  CONV_2D, DEPTHWISE_CONV_2D, AVERAGE_POOL_2D, MAX_POOL_2D, MUL, DIV, SUB:
    fused_activation_function: {none_of: [SIGN_BIT]}
  DEPTHWISE_CONV_2D: {depth_multiplier: {min: 1}}
  FULLY_CONNECTED: {weights_format: DEFAULT}
  LSTM: {fused_activation_function: TANH}
  SOFTMAX: {beta: 1}
  ADD_N: {input_count: 2}
  CUMSUM: {input: {type: [float32, float16]}, axis: {constant: true, type: int32}}
  DEQUANTIZE: {input: {type: {none_of: [int16]}}}
  CAST:
    any_of:
      - {input: {type: [float32, int32]}, output: {type: [float32, int32]}}
      - {input: {type: bool}, output: {type: [float32, float16]}}
      - {input: {type: [float32, float16]}, output: {type: bool}}

  DEPTH_TO_SPACE, SPACE_TO_DEPTH: {block_size: {min: 2}}
  SLICE, STRIDED_SLICE, PAD, PADV2, MIRROR_PAD: {input: {rank: {min: 3, max: 4}}}
  STRIDED_SLICE: {ellipsis_mask: 0, new_axis_mask: 0, shrink_axis_mask: 0}
  MIRROR_PAD: {mode: REFLECT}
  GATHER: {indices: {rank: 1, type: int32}}
  EMBEDDING_LOOKUP: {input0: {rank: 1}, input1: {rank: {min: 2}, type: [float32, int8, int4]}}
  DYNAMIC_UPDATE_SLICE: {input2: {rank: 1, type: int32}}
  ONE_HOT:
    axis: -1
    input0: {type: int32, height: 1, width: 1}
    input2: &one_number {constant: true, type: float32, elements: 1}
    input3: *one_number
  SELECT, SELECT_V2:
    input0: {type: [bool, float32, float16]}
    input1: &whole_or_scalar
      - any_of: [shape: {same_as: output.shape}, {rank: {max: 1}, elements: 1}]
      - {when: {constant: true}, rank: {none_of: [2]}}
    input2: *whole_or_scalar
