version: 1
name: tflite-gpu
description: LiteRT's GPU delegate; what it lacks runs on the CPU
format: tflite
fallback: cpu
source: LiteRT's model_builder.cc and gpu_compatibility.cc, August 2026
grade: documented

shared:
  - &real [float32, float16, int8, uint8]
  - &usual {activations: {type: *real}}
  - &real_result {outputs: {type: *real}}
  - &stored {computed_by: [DEQUANTIZE, DENSIFY]}  # the delegate unpacks such weights by itself
  # It claims such a layer before it reads the details. If it then cannot build it, it gives up the whole model.
  - &claimed {activations: {type: *real}, tensors: {rank: {max: 4}}}

every_op: {tensors: {rank: {max: 4}}}
tensors: {rank: {min: 1}, note: the delegate has no layout for a computed scalar}

ops:
  # Types, and the newest version of each op that it takes
  ? BATCH_MATMUL, DEPTH_TO_SPACE, HARD_SWISH, MEAN, PACK, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SPLIT, SPLIT_V, SUM,
    TILE, UNPACK, Convolution2DTransposeBias, MaxPoolingWithArgmax2D, MaxUnpooling2D, Resampler
  : *usual
  CUMSUM, DENSIFY, PRELU, RESHAPE: [*usual, version: {max: 1}]
  ? ABS, ADD, ADD_N, AVERAGE_POOL_2D, CONCATENATION, COS, DIV, ELU, EXP, FLOOR, FLOOR_DIV, FLOOR_MOD, GELU, LEAKY_RELU,
    LOG, LOGISTIC, MAXIMUM, MAX_POOL_2D, MINIMUM, MIRROR_PAD, NEG, PAD, PADV2, POW, QUANTIZE, RELU, RELU6, RELU_0_TO_1,
    RELU_N1_TO_1, RSQRT, SIGN, SIN, SLICE, SOFTMAX, SPACE_TO_DEPTH, SQRT, SQUARE, SQUARED_DIFFERENCE, SUB, TANH
  : [*usual, version: {max: 2}]
  DEQUANTIZE, MUL, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, TRANSPOSE_CONV: [*usual, version: {max: 3}]
  LSTM, STRIDED_SLICE, TRANSPOSE: [*usual, version: {max: 4}]
  CONV_2D, DEPTHWISE_CONV_2D: [*usual, version: {max: 6}]
  FULLY_CONNECTED: [*usual, version: {max: 9}]
  GATHER, ONE_HOT, SELECT, SELECT_V2: [*real_result, version: {max: 1}]
  LOGICAL_AND: {version: {max: 2}}
  EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL:
    - {inputs: {type: *real}, version: {max: 2}}
    - output: {used_by: {one_of: [CAST, SELECT, SELECT_V2], count: 1}}
      note: a comparison must go straight into one CAST or SELECT
    - {unless: {output: {used_by: {}}}, allowed: false, note: a comparison must go straight into one CAST or SELECT}
  CAST:
    - any_of:
        - {input: {type: [float32, int32]}, output: {type: [float32, int32]}}
        - {input: {type: bool}, output: {type: [float32, float16]}}
        - {input: {type: [float32, float16]}, output: {type: bool}}
    - when: {input: {type: bool}}
      input: {made_by: {none_of: [input]}}
      output: {used_by: {count: 1}}
    - when: {input: {type: bool}}
      unless: {output: {used_by: {}}}
      allowed: false
      note: a cast from bool cannot give an output of the model

  # Which inputs may be computed
  ? ABS, COS, ELU, EXP, FLOOR, GELU, HARD_SWISH, LOG, LOGISTIC, NEG, RSQRT, SIGN, SIN, SQRT, SQUARE, TANH,
    AVERAGE_POOL_2D, MAX_POOL_2D, CAST, QUANTIZE, DEPTH_TO_SPACE, SPACE_TO_DEPTH, FULLY_CONNECTED
  : input: {constant: false}
  ? DIV, EQUAL, FLOOR_DIV, FLOOR_MOD, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, LOGICAL_AND, MAXIMUM, MINIMUM,
    NOT_EQUAL, POW, SQUARED_DIFFERENCE, SUB, GATHER
  : any_of: [input0: {constant: false}, input1: {constant: false}]
  ? RESHAPE, TILE, TRANSPOSE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, PAD, PADV2, MIRROR_PAD, MEAN, SUM, REDUCE_MAX,
    REDUCE_MIN, REDUCE_PROD
  : {input0: {constant: false}, input1: {constant: true}, input2: {constant: true}}
  MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD: {input1: {type: int32}}
  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED:
    - unless: {any_of: [input_count: 2, input0: {constant: true}, input1: {constant: true}]}
      bias: *stored
      note: at most two of its inputs may be computed
  TRANSPOSE_CONV:
    any_of:
      - {output_shape: {constant: true}, any_of: [filter: *stored, bias: *stored]}
      - {filter: *stored, bias: *stored}

  # Forms
  CONV_2D, DEPTHWISE_CONV_2D, AVERAGE_POOL_2D, MAX_POOL_2D, MUL, DIV, SUB:
    fused_activation_function: {none_of: [SIGN_BIT]}
  ADD, MUL:
    when: {inputs: {rank: {min: 2}}}
    any_of:
      - input0: {rank: {same_as: input1.rank}}
      - {output: {rank: 4, batch: 1}, inputs: {when: {rank: 2}, elements: 1}}
      - output: {rank: 4}
        inputs: [rank: [2, 4], {when: {rank: 2}, width: {same_as: output.batch}, depth: {same_as: output.depth}}]
    note: it broadcasts between few pairs of ranks
  DEPTHWISE_CONV_2D: {depth_multiplier: {min: 1}}
  FULLY_CONNECTED: {weights_format: DEFAULT}
  LSTM: {fused_activation_function: TANH}
  SOFTMAX: {beta: 1}
  ADD_N: {input_count: 2}
  CUMSUM: {input: {type: [float32, float16]}, axis: {constant: true, type: int32}}
  DEQUANTIZE: {input: {type: {none_of: [int16]}}}
  DEPTH_TO_SPACE, SPACE_TO_DEPTH: {block_size: {min: 2}}
  SLICE, STRIDED_SLICE, PAD, PADV2, MIRROR_PAD: {input: {rank: {min: 3}}}
  STRIDED_SLICE: {ellipsis_mask: 0, new_axis_mask: 0, shrink_axis_mask: 0}
  MIRROR_PAD: {mode: REFLECT}
  RESIZE_BILINEAR: {when: {align_corners: true}, half_pixel_centers: false}
  GATHER: {indices: {rank: 1, type: int32}}
  ONE_HOT:
    axis: -1
    input0: {type: int32, height: 1, width: 1}
    input2: &one_number {constant: true, type: float32, elements: 1}
    input3: *one_number
  SELECT, SELECT_V2:
    input0: {type: [bool, float32, float16]}
    input1: &whole_or_scalar
      - any_of: [shape: {same_as: output.shape}, {rank: {max: 1}, elements: 1}]
      - {when: {constant: false}, rank: {none_of: [2]}}
    input2: *whole_or_scalar

  # Claimed, and then not built or built wrongly
  STRIDED_SLICE: {when: [*claimed, input: {rank: {min: 3}}], strides: {each: {min: 1}}, effect: fails}
  BATCH_MATMUL:
    - when: *claimed
      input0: {constant: false}
      input1: {when: {constant: true}, rank: 2}
      effect: fails
      note: only the second input may be a constant, and only of rank 2
    - {when: *claimed, adj_x: false, adj_y: false, effect: wrong, note: the delegate does not read these options}
  PRELU:
    when: *claimed
    alpha:
      depth: {same_as: input.depth}
      any_of: [{height: 1, width: 1}, {height: {same_as: input.height}, width: {same_as: input.width}}]
    effect: fails
    note: it needs a slope for each channel, or for each element
  CONV_2D:
    when: [*claimed, filter: {constant: false}]
    unless: {filter: *stored}
    filter: {depth: {same_as: input.depth}}
    effect: fails
    note: it has no grouped convolution with computed weights
