version: 1
name: edgetpu
description: Google's Edge TPU (Coral), through edgetpu_compiler 16 with its default flags
format: tflite
fallback: one-segment
source: Coral's model requirements and table of operations
quantization: {required: true, per_channel_dense: false, int16: false, boundary: int8}

shared:
  - &parser the ops and versions of TensorFlow Lite 2.6, which the compiler seems to be built on
  - &not_on_the_batch
    when: {input: {rank: 4}}
    reduced_axes: {none_of: [-4], note: the batch axis cannot be reduced}

tensors:
  type: [int8, uint8]
  batch: {max: 1, note: only the three innermost sizes may exceed 1}
  # A dynamic batch in the signature alone is harmless: the compiler takes it as 1.
  static_beyond_the_batch: {one_of: [true], effect: fails, fix: Fix the input's size with --shape.}

every_op:
  - activations: {when: {type: [int8, uint8]}, quantized: true}

ops:
  ADD, SUB, MUL, MAXIMUM, MINIMUM, SQUARED_DIFFERENCE, RSQRT, RELU, RELU6, RELU_N1_TO_1, TANH: true
  L2_NORMALIZATION, EXPAND_DIMS, PACK, SPLIT, SPACE_TO_DEPTH, UNIDIRECTIONAL_SEQUENCE_LSTM: true

  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV:
    filter: {constant: true}
    bias: {constant: true}
  CONV_2D, DEPTHWISE_CONV_2D:
    dilation_h_factor: {same_as: dilation_w_factor}
  CONV_2D:
    version:
      max: 5
      effect: fails
      grade: reported
      source: google-coral/edgetpu issue 631
      note: version 6 is a grouped convolution
  DEPTHWISE_CONV_2D:
    version: {max: 6, effect: fails, grade: unverified, source: *parser}
  TRANSPOSE_CONV:
    version:
      max: 3
      effect: fails
      grade: reported
      source: google-coral/edgetpu issue 845
      note: version 4 has a fused activation
  FULLY_CONNECTED:
    - weights_format: DEFAULT
    - {version: {max: 9}, effect: fails, grade: unverified, source: *parser}
    - output: {height: {max: 1}, width: {max: 1}, note: the result must be a single row}

  AVERAGE_POOL_2D, MAX_POOL_2D, CONCATENATION:
    fused_activation_function: NONE
  CONCATENATION:
    any_of:
      - inputs: {constant: false}
      - input_count: 2
        inputs: {when: {constant: true}, all_zero: true}
    note: a constant input must be all zeros, and one of two
  ADD:
    version:
      max: 3
      grade: observed
      source: a compiled YOLOv10n
      note: one int64 ADD raises the version of all that share its entry in the file

  MEAN, SUM, REDUCE_MAX, REDUCE_MIN:
    - *not_on_the_batch
    - axes: {constant: true}
  MEAN:
    when: {reduced_axes: {-1: -1}}
    input: {depth: {multiple_of: 4, note: that holds where the innermost axis is reduced}}
  PAD:
    paddings: {constant: true}
  PRELU:
    alpha: {constant: true, height: 1, width: 1}
  SOFTMAX:
    input:
      depth: {max: 16384, grade: observed, source: "compiled models; the table says 16,000"}
  SQUEEZE:
    output:
      depth: {same_as: input.depth}
      width: {same_as: input.width}
      note: only leading axes can be dropped
  SLICE:
    begin: {constant: true}
    size: {constant: true}
  STRIDED_SLICE:
    - begin: {constant: true}
      end: {constant: true}
      ellipsis_mask: 0
      new_axis_mask: 0
    - when: {strides: {-1: 1}}
      strides: {each: 1}
    - unless: {strides: {-1: 1}}
      strides: {constant: true, each: 1}
      effect: fails
      grade: reported
      source: google-coral/edgetpu issue 828
      note: a step along the innermost axis stops the compiler
  TILE:
    - {version: {max: 2}, effect: fails, grade: unverified, source: *parser}
    - {multiples: {constant: true}, grade: observed, source: a compiled DeepLab}
  BATCH_MATMUL:
    allowed: false
    grade: unverified
    source: one compiler log, at second hand
    note: it is not in the vendor's table, and its limits are unknown

  # The vendor publishes no limits on size. Each bound lies between the largest size that is known to map and the
  # smallest that is known not to, so "observed" starts where a compiled model shows a refusal.
  TRANSPOSE:
    - {version: {max: 5}, effect: fails, grade: unverified, source: *parser}
    - perm: {constant: true}
    - input:
        - when: {elements: {min: 112896}}
          elements: {max: 82944, grade: observed}
        - when: {elements: {max: 112895}}
          elements: {max: 82944, grade: unverified}
      source: compiled YOLOv8 models
      fix: Keep the model channels-last throughout, or make its input smaller.
  RESHAPE:
    - shape: {constant: true, effect: fails, note: its result would be a dynamic tensor}
    - when: {input: {rank: {min: 4}}, output: {rank: {min: 3}}}
      input: {height: {max: 1024, note: 400 maps and 1600 does not}}
      output: {height: {max: 4096, note: 1600 maps and 6400 does not}}
      grade: unverified
      source: a compiled YOLOv5n
      fix: Make the model's input smaller, or cut it before its head.
  LOGISTIC, QUANTIZE, CONCATENATION, STRIDED_SLICE, RESHAPE:
    activations:
      when: {depth: {min: 4097}}
      elements: {max: 262144, note: that holds for rows of more than 4096; 80 rows of 8400 are refused}
    grade: unverified
    source: a compiled YOLOv8n and its log
    fix: Make the model's input smaller, or cut it before its head.
  RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR:
    - size: {constant: true}
    - output: {height: {max: 128}, width: {max: 128}}
      grade: unverified
      source: google-coral/edgetpu issues 31 and 187
      note: large resizes are refused to protect precision
  RESIZE_BILINEAR:
    resize_h: {max: 8}
    resize_w: {max: 8}
    grade: unverified
    source: two compiled DeepLab models
    note: a factor of 2 maps, and 16 does not

  GELU:
    {allowed: false, effect: fails, grade: reported, source: google-coral/edgetpu issue 818, note: the compiler cannot read this op}
  ? >-
    RANDOM_STANDARD_NORMAL, BUCKETIZE, RANDOM_UNIFORM, MULTINOMIAL, DYNAMIC_UPDATE_SLICE, RELU_0_TO_1, ATAN2, SIGN,
    UNSORTED_SEGMENT_PROD, UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_SUM, UNSORTED_SEGMENT_MIN, BITCAST, BITWISE_XOR,
    RIGHT_SHIFT, DILATE, REDUCE_WINDOW, STABLEHLO_COMPOSITE
  : {allowed: false, effect: fails, grade: unverified, source: *parser, note: the op is newer than the compiler}
  DEQUANTIZE:
    - {allowed: false, grade: observed, source: compiled models, note: it always runs on the CPU}
    - {version: {max: 4}, effect: fails, grade: unverified, source: *parser}
  CAST, EXP:
    - {allowed: false, note: the Edge TPU has no such op}
    - {version: {max: 1}, effect: fails, grade: unverified, source: *parser}
  edgetpu-custom-op: true  # a segment that is already compiled
