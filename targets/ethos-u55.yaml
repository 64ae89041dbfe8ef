version: 1
name: ethos-u55
description: Arm Ethos-U55, through the Vela compiler
format: tflite
source: Vela 5.2, its supported-ops report and operator checks
compiler: vela
chip: ethos-u55-256
fallback: cpu
quantization: {required: true, boundary: int8}
memory_planner: ethos-u55

shared:
  - &narrow {activations: {type: [int8, uint8, int16]}}
  - &wide {activations: {type: [int8, uint8, int16, int32]}}
  - &narrow_data {input: {type: [int8, uint8, int16]}, outputs: {type: [int8, uint8, int16]}}
  - &scaled {activations: {when: {type: [int8, uint8, int16]}, quantized: true}}
  - &one_scale {tensors: {per_axis: false}}
  - &gentle_stride
    unless: {stride_h: {max: 3}, stride_w: {max: 3}}
    any_of:
      - {padded: false, dilation_h_factor: 1, dilation_w_factor: 1}
      - {stride_h: {max: 3}, output: {width: 1}}
      - {stride_w: {max: 3}, output: {height: 1}}
      - {output: {height: 1, width: 1}}
    note: a stride above 3 needs a window with no padding and no dilation
  - &window {filter_height: {max: 256}, window_area: {max: 65536}}

tensors:
  - static_beyond_the_batch: true
  - {unless: {type: opaque}, rank: {min: 1, note: Vela takes a scalar that is not constant to have no shape}}

ops:
  ? ABS, AVERAGE_POOL_2D, CONCATENATION, CONV_2D, DEPTHWISE_CONV_2D, EXP, LEAKY_RELU, LOGISTIC, MAXIMUM,
    MAX_POOL_2D, MINIMUM, PACK, PRELU, QUANTIZE, RELU, RELU6, RELU_0_TO_1, RELU_N1_TO_1, SOFTMAX, SQUARED_DIFFERENCE,
    TANH, UNPACK
  : *narrow
  ? MEAN, PAD, PADV2, REDUCE_MAX, REDUCE_MIN, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, SLICE, SPLIT,
    SPLIT_V, STRIDED_SLICE, TILE, TRANSPOSE_CONV, UNIDIRECTIONAL_SEQUENCE_LSTM
  : *narrow_data
  ADD, EXPAND_DIMS, FULLY_CONNECTED, MIRROR_PAD, MUL, NEG, RESHAPE, SQUEEZE, SUB, SUM, TRANSPOSE: *wide
  ? CAST, EQUAL, GATHER, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, NOT_EQUAL,
    REDUCE_ALL, REDUCE_ANY, SELECT, SELECT_V2
  : {allowed: false, note: the NPU has no such op}
  ? CAST, CONCATENATION, EQUAL, EXPAND_DIMS, GATHER, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, LOGICAL_AND, LOGICAL_NOT,
    LOGICAL_OR, NOT_EQUAL, PACK, REDUCE_ALL, REDUCE_ANY, RESHAPE, SELECT, SELECT_V2, SLICE, SQUEEZE, STRIDED_SLICE, TILE,
    TRANSPOSE
  : activations: {when: {type: bool}, made_by: {none_of: [input]}, model_output: false}
    effect: fails
    grade: observed
    note: Vela aborts on a model with a boolean input or output
    fix: Cut the model so that the boolean is outside it, or export that input or output as an integer.
  HARD_SWISH: {activations: {type: [int8, uint8]}, effect: fails, note: Vela rejects the whole file}
  ELU: {activations: {type: int8}}
  GELU: {activations: {type: [int8, uint8]}}
  LOG, RSQRT: {activations: {type: [int8, int16]}}

  ? ABS, ADD, AVERAGE_POOL_2D, BATCH_MATMUL, CONCATENATION, ELU, EXP, GELU, HARD_SWISH, LEAKY_RELU, LOG, LOGISTIC,
    MAXIMUM, MAX_POOL_2D, MEAN, MINIMUM, MUL, NEG, PACK, PRELU, REDUCE_MAX, REDUCE_MIN, RELU, RELU6, RELU_0_TO_1,
    RELU_N1_TO_1, RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, RSQRT, SLICE, SOFTMAX, SPLIT, SPLIT_V,
    SQUARED_DIFFERENCE, SQUEEZE, STRIDED_SLICE, SUB, SUM, TANH, TILE, UNPACK
  : [*scaled, *one_scale]

  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV:
    - *scaled
    - filter: {type: [int8, uint8], quantized: true}
      bias: {type: [int32, int64], constant: true}
    - {when: {fan_in: {min: 32640}}, weight_sum: {max: 8323072}, note: more could overflow the accumulator}
    - bias: {when: {type: int64}, each: {max: 1099511627775}}
  CONV_2D, FULLY_CONNECTED, SOFTMAX:
    when: {input: {quantized: true}}
    input: {depth: {max: 65536}}
    effect: fails
    grade: observed
  CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV:
    when: {input: {quantized: true}}
    filter: {constant: true}
    effect: fails
    grade: observed
  CONV_2D, AVERAGE_POOL_2D, MAX_POOL_2D: *gentle_stride
  CONV_2D:
    when: {input: {quantized: true}, padded: false}
    unless:
      any_of: [{stride_h: {max: 3}, stride_w: {max: 3}}, {dilation_h_factor: {min: 2}}, {dilation_w_factor: {min: 2}}]
    after_a_pad: false
    effect: fails
    grade: observed
    note: Vela merges the padding into the convolution, and then cannot give it a stride above 3
  DEPTHWISE_CONV_2D: {stride_h: {max: 3}, stride_w: {max: 3}}
  TRANSPOSE_CONV:
    - {stride_h: {max: 2}, stride_w: {max: 2}, output_surplus: 0}
    - when: {stride_h: 1, stride_w: 2}
      input: {height: 1}
      filter: {height: 1}
      note: the strides may differ only on a single row
    - when: {stride_h: 2, stride_w: 1}
      input: {width: 1}
      filter: {width: 1}
      note: the strides may differ only on a single column
  FULLY_CONNECTED:
    when: {filter: {constant: false}}
    input: {type: int8, depth: {max: 65536}}
    output: {depth: {max: 65536}}
  BATCH_MATMUL:
    - {input: {type: int8}, output: {depth: {max: 65536}}}
    - {unless: {adj_x: true}, input: {depth: {max: 65536}}}
    - {when: {adj_x: true}, input: {width: {max: 65536}}}

  MAX_POOL_2D: *window
  AVERAGE_POOL_2D:
    - *window
    - when: {padded: true}
      filter_height: {max: 8}
      filter_width: {max: 8}
      note: a larger window must have no padding

  MEAN:
    - {axes: {constant: true}, input: {batch: 1}, reduced_sizes: {max: 4096}, reduced_elements: {max: 16777216}}
    - {when: {input: {type: uint8}}, reduced_elements: {max: 8388608}}
    - {when: {input: {type: int16}}, reduced_elements: {max: 65536}}
    - when: {reduced_axes: {-1: -1}}
      input: {any_of: [{height: 1}, {width: 1}, {depth: 1}]}
      note: a mean over the innermost axis needs a height, width or depth of 1
  ARG_MAX:
    input: {type: [int8, uint8, int16, int32], depth: {max: 127}}
    reduced_axes: {one_of: [-1], note: that is the innermost axis}
  SOFTMAX: {input: {area: {max: 65536}}}
  MAXIMUM, MINIMUM:
    inputs: {scale: {same_as: output.scale}, zero_point: {same_as: output.zero_point}}

  PAD, PADV2, MIRROR_PAD: {paddings: {constant: true}}
  SLICE: {begin: {constant: true}, size: {constant: true}}
  STRIDED_SLICE:
    - {begin: {constant: true}, end: {constant: true}, strides: {constant: true, each: {min: 1}}}
    - {strides: {-1: 1, -4: 1, -5: 1}, note: a slice may step only along the height and the width}
  SLICE, STRIDED_SLICE, SPLIT, SPLIT_V:
    outputs:
      when: {quantized: true, shape: {0: 1}, batch: {min: 2}}
      unless: {used_by: {none_of: [RESHAPE, SQUEEZE]}}
      rank: {max: 4}
    effect: fails
    grade: observed
    note: &lost_axis Vela crashes on most layers that read a batch from a slice of rank 5 with its first axis dropped
  STRIDED_SLICE:
    when: {input: {quantized: true}, output: {batch: {min: 2}}, shrink_axis_mask: [1, 3]}
    input: &four_axes_at_most {rank: {max: 4}, effect: fails, grade: observed, note: *lost_axis}
  UNPACK:
    when: {input: {quantized: true}, output: {batch: {min: 2}}, axis: [0, -5]}
    input: *four_axes_at_most
  REVERSE_V2: {axis: {count: 0, note: Vela takes no axis to reverse on this NPU}}
  TRANSPOSE:
    - {perm: {constant: true}, input: {rank: {max: 8}}}
    - when: {moved_axes: {max: -1}, input: {type: [int8, uint8, int16]}}
      any_of:
        - input: {largest_section: {max: 65536}}
        - {moved_axes: {min: -3}, input: {batch: 1, shape: {max: 65536}}}
    - when: {moved_axes: {max: -1}, input: {type: int32}}
      input: {rank: {max: 4}, shape: {max: 65536}}
      any_of:
        - moved_axes: [-2, -1]
        - {moved_axes: [-3, -2], input: {batch: 1, depth: {max: 16384}}}
  SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND:
    - *narrow
    - {around_a_convolution: true, grade: observed, note: Vela takes it only as part of a dilated convolution}

  RESIZE_NEAREST_NEIGHBOR:
    unless: &trivial_resize {any_of: [{input: {height: 1, width: 1}}, {resize_h: 1, resize_w: 1}]}
    any_of: &factors
      - {resize_h: [2, 4, 8], resize_w: {same_as: resize_h}}
      - {output: {height: 1}, resize_h: 1, resize_w: [2, 4, 8]}
      - {output: {width: 1}, resize_w: 1, resize_h: [2, 4, 8]}
  RESIZE_BILINEAR:
    - {unless: {any_of: [{half_pixel_centers: true}, *trivial_resize]}, any_of: *factors}
    - when: {half_pixel_centers: true}
      unless: {input: {height: 1, width: 1}}
      resize_h: 2
      resize_w: 2
      note: with half-pixel centres there is no other factor

  UNIDIRECTIONAL_SEQUENCE_LSTM:
    input_count: {one_of: [15], note: "it needs all four gates, and no peepholes, projection or layer norm"}
