version: 1
name: tflite-micro
description: LiteRT for Microcontrollers, with its reference kernels
format: tflite
runtime: tflite-micro
source: the op resolver and the reference kernels of tflite-micro, August 2026
grade: documented
memory_planner: tflite-micro

every_op:
  - tensors: {rank: {max: 6}}
  - inputs:
      when: {made_by: input}
      dynamic_axes: {one_of: [0]}
    note: it cannot resize a tensor, and runs a dynamic batch as a batch of 1
    fix: Fix the sizes with --shape.

ops:
  # Types
  ? CEIL, COS, EXP, FLOOR, FLOOR_DIV, FLOOR_MOD, L2_POOL_2D, LOG, NEG, ROUND, SIN, SQRT, SQUARE,
    TFLite_Detection_PostProcess
  : inputs: {type: float32}
  ? ADD_N, ARG_MAX, ARG_MIN, BATCH_TO_SPACE_ND, CUMSUM, DEPTH_TO_SPACE, ELU, GATHER, GATHER_ND, HARD_SWISH,
    L2_NORMALIZATION, LOG_SOFTMAX, MIRROR_PAD, REDUCE_MAX, REDUCE_MIN, RESIZE_BILINEAR, SPACE_TO_BATCH_ND,
    SPACE_TO_DEPTH, SVDF
  : input: {type: [float32, int8]}
  ? ABS, AVERAGE_POOL_2D, BATCH_MATMUL, CONV_2D, DEPTHWISE_CONV_2D, EXPAND_DIMS, FULLY_CONNECTED, LEAKY_RELU, LOGISTIC,
    MAX_POOL_2D, MEAN, PRELU, RELU, RELU6, RESIZE_NEAREST_NEIGHBOR, RSQRT, SOFTMAX, SUM, TANH, TRANSPOSE,
    TRANSPOSE_CONV, UNIDIRECTIONAL_SEQUENCE_LSTM
  : input: {type: [float32, int8, int16]}
  ADD, SUB, MUL, SQUARED_DIFFERENCE, DYNAMIC_UPDATE_SLICE, PAD, PADV2, SPLIT, SPLIT_V, UNPACK:
    input: {type: [float32, int8, int16, int32]}
  MAXIMUM, MINIMUM, PACK: {input: {type: [float32, int8, int16, int32, int64]}}
  SLICE, STRIDED_SLICE: {input: {type: [float32, int8, int16, int32, bool]}}
  EQUAL, NOT_EQUAL: {input: {type: [float32, int8, int32, int64, bool]}}
  GREATER: {input: {type: [float32, int8, int16, int32, int64]}}
  GREATER_EQUAL, LESS, LESS_EQUAL, ZEROS_LIKE: {input: {type: [float32, int8, int32, int64]}}
  LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT, REDUCE_ALL: {input: {type: bool}}
  DIV, FILL: {output: {type: [float32, int8, int32]}}
  SELECT_V2: {output: {type: [float32, int8, int16], rank: {max: 5}}}
  SHAPE, ARG_MAX, ARG_MIN: {output: {type: int32}}
  CAST:
    input: {type: [float32, int8, int16, int32, uint32, bool]}
    output: {type: [float32, int8, int16, int32, uint32]}
  DEQUANTIZE:
    - input: {type: [int8, int16, uint8]}
    - {input: {per_axis: false}, effect: wrong}
  QUANTIZE:
    output: {per_axis: false}
    any_of:
      - {input: {type: [float32, int32]}, output: {type: [int8, int16]}}
      - {input: {type: int16}, output: {type: [int8, int16, int32]}}
      - {input: {type: int8}}
      - {input: {type: uint8}, output: {type: int8}}

  # Weights
  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV:
    - when: {input: {type: float32}}
      filter: {type: float32}
      note: it has no kernels for quantized weights with float activations
    - {when: {input: {type: int8}}, filter: {type: [int8, int4]}}
    - {when: {input: {type: int16}}, filter: {type: int8}}
  FULLY_CONNECTED: {weights_format: DEFAULT}
  BATCH_MATMUL: {input1: {type: {same_as: input.type}}, inputs: {rank: {min: 2, max: 5}}}
  EMBEDDING_LOOKUP: {input1: {type: [float32, int8]}, output: {type: [float32, int8]}}
  UNIDIRECTIONAL_SEQUENCE_LSTM:
    - {when: {input: {type: float32}}, input2: {type: float32}}
    - {unless: {input1: {}}, allowed: false, note: it has no LSTM with coupled input and forget gates}
    - when: {any_of: [input10: {}, input16: {}, input21: {}]}
      allowed: false
      note: it has no LSTM with peepholes, a projection or layer normalization

  # Forms
  ADD, SUB, MUL, DIV, AVERAGE_POOL_2D, MAX_POOL_2D, L2_POOL_2D, CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED:
    fused_activation_function: [NONE, RELU, RELU6, RELU_N1_TO_1]
    effect: wrong
  CONCATENATION, L2_NORMALIZATION: {fused_activation_function: NONE}
  CONCATENATION:
    input_count: {max: 10}
    inputs:
      type: [float32, int8, int16, int32, int64, bool]
      scale: {same_as: output.scale}
      zero_point: {same_as: output.zero_point}
  REDUCE_MAX, REDUCE_MIN, AVERAGE_POOL_2D, MAX_POOL_2D:
    input: {zero_point: {same_as: output.zero_point}}
  REDUCE_MAX, REDUCE_MIN: {input: {scale: {same_as: output.scale}}}
  ? EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, FLOOR_DIV, FLOOR_MOD, LOGICAL_AND, LOGICAL_OR,
    SQUARED_DIFFERENCE
  : {when: {broadcasting: true}, output: {rank: {max: 4}}}
  DIV, MAXIMUM, MINIMUM, PAD, PADV2, SLICE, TRANSPOSE, BROADCAST_TO, MIRROR_PAD: {output: {rank: {max: 5}}}
  PRELU, L2_NORMALIZATION, STRIDED_SLICE: {input: {rank: {max: 4}}}
  BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND:
    - input: {rank: {min: 3, max: 4}}
    - inputs: {static: true}
      effect: wrong
      note: it goes by the shapes in the file, which give a dynamic batch as 1 on both sides
  STRIDED_SLICE: {begin: {constant: true}, end: {constant: true}, strides: {constant: true}, ellipsis_mask: 0, new_axis_mask: 0}
  BROADCAST_TO, EXPAND_DIMS, PAD, PADV2, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, TRANSPOSE:
    input1: {constant: true}
  GATHER, GATHER_ND, PAD, PADV2, MEAN, SUM, REDUCE_MAX, REDUCE_MIN, CUMSUM, ARG_MAX, ARG_MIN:
    input1: {type: int32}
  TRANSPOSE: {perm: {min: 0}}
  FILL, SPLIT: {input0: {constant: true}}
  SPLIT_V: {axis: {constant: true}}
  RESHAPE, SQUEEZE, REVERSE_V2, BROADCAST_ARGS:
  IF, WHILE, CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE:

  ? CIRCULAR_BUFFER, ethos-u, SignalDelay, SignalEnergy, SignalFftAutoScale, SignalFilterBank, SignalFilterBankLog,
    SignalFilterBankSpectralSubtraction, SignalFilterBankSquareRoot, SignalFramer, SignalIrfft, SignalOverlapAdd,
    SignalPCAN, SignalRfft, SignalStacker, SignalWindow
