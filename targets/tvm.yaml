version: 1
name: tvm
description: Apache TVM's Relax importers for TFLite and ONNX
format: tflite
runtime: tvm
source: relax/frontend/tflite of TVM 0.27, with the schema of the tflite package 2.18
grade: documented

every_op:
  - tensors: {type: [float32, float16, int8, uint8, int16, int32, uint32, int64, uint64, bool, complex64]}
  - inputs:
      when: {made_by: input}
      dynamic_axes: {one_of: [0]}
    note: the importer fixes each dynamic size at the one that stands in for it
    fix: Fix the sizes with --shape.

ops:
  # These take quantized tensors too.
  ? ABS, ADD, ATAN2, AVERAGE_POOL_2D, CEIL, CONCATENATION, CONV_2D, COS, DEPTHWISE_CONV_2D, DIV, EQUAL, EXP, FLOOR,
    FLOOR_DIV, FLOOR_MOD, FULLY_CONNECTED, GREATER, GREATER_EQUAL, HARD_SWISH, LEAKY_RELU, LESS, LESS_EQUAL, LOG,
    LOGISTIC, LOG_SOFTMAX, MAXIMUM, MAX_POOL_2D, MEAN, MINIMUM, MUL, NEG, NOT_EQUAL, POW, QUANTIZE, REDUCE_MAX,
    REDUCE_MIN, REDUCE_PROD, RELU, RELU6, RELU_N1_TO_1, RESHAPE, RESIZE_BILINEAR, ROUND, RSQRT, SIN, SOFTMAX, SQRT,
    SQUARED_DIFFERENCE, SUB, SUM, TANH, TRANSPOSE_CONV, TFLite_Detection_PostProcess
  ? ADD_N, ARG_MAX, ARG_MIN, BATCH_MATMUL, BITCAST, BITWISE_XOR, BROADCAST_ARGS, BROADCAST_TO, BUCKETIZE, CAST,
    COMPLEX_ABS, CONV_3D, CONV_3D_TRANSPOSE, CUMSUM, DEPTH_TO_SPACE, DILATE, ELU, FAKE_QUANT,
    FILL, GATHER, GATHER_ND, GELU, IF, IMAG, L2_NORMALIZATION, L2_POOL_2D, LOCAL_RESPONSE_NORMALIZATION, LOGICAL_AND,
    LOGICAL_NOT, LOGICAL_OR, MATRIX_DIAG, MATRIX_SET_DIAG, MIRROR_PAD, ONE_HOT, PACK, PAD, PADV2, PRELU, RANGE, RANK,
    REAL, REDUCE_ALL, REDUCE_ANY, RELU_0_TO_1, RESIZE_NEAREST_NEIGHBOR, REVERSE_SEQUENCE, REVERSE_V2, RFFT2D,
    RIGHT_SHIFT, SELECT, SELECT_V2, SHAPE, SIGN, SLICE, SPACE_TO_DEPTH, SPARSE_TO_DENSE, SPLIT, SPLIT_V, SQUARE,
    SQUEEZE, STRIDED_SLICE, TILE, TOPK_V2, TRANSPOSE, UNPACK, WHILE, ZEROS_LIKE
  : tensors: {quantized: false}
    note: the importer has this op for plain numbers only

  ? ADD, SUB, MUL, DIV, CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV
  : when: {input: {quantized: false}, output: {quantized: false}}
    inputs: {quantized: false}
    note: the importer takes no quantized weights with float activations
  DEQUANTIZE: {input: {when: {type: float16}, constant: true}}
  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV: {filter: {type: [float32, int8, uint8]}}
  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV, MEAN, SUM:
    tensors: {type: {none_of: [int64]}, when: {quantized: true}}
  DEPTHWISE_CONV_2D: {depth_multiplier: {min: 1}}
  FULLY_CONNECTED:
    - input: {depth: {same_as: filter.depth}}
      note: the importer does not flatten the input
    - {when: {keep_num_dims: false}, input: {rank: {same_as: output.rank}}, note: the importer does not flatten the input}
  TRANSPOSE_CONV: {allowed: false, grade: observed, note: TVM compiles a transposed convolution only with channels first}

  # The importer reads these operands from the file, and cannot compute them.
  ? ARG_MAX, ARG_MIN, BROADCAST_TO, CUMSUM, MEAN, MIRROR_PAD, ONE_HOT, PAD, PADV2, REDUCE_ALL, REDUCE_ANY,
    REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, RFFT2D, SLICE,
    SPLIT_V, STRIDED_SLICE, SUM, TILE, TOPK_V2, TRANSPOSE
  : {input1: {constant: true}, input2: {constant: true}, input3: {constant: true}}
  SPLIT: {axis: {constant: true}}
  TFLite_Detection_PostProcess:
    - input2: {constant: true}
    - unless: {detections_per_class: {}}
      allowed: false
      note: the importer needs the option detections_per_class
    - {max_classes_per_detection: 1, effect: wrong}

  # Options that the importer lacks, or does not read
  CUMSUM: {reverse: false}
  MIRROR_PAD: {mode: REFLECT}
  REVERSE_V2: {axis: {elements: 1}}
  SOFTMAX: {beta: 1, effect: wrong}
  GATHER: {batch_dims: 0, effect: wrong}
  SELECT: {broadcasting: false, effect: wrong}
  GATHER_ND: {indices: {rank: 1}, effect: wrong, note: the importer moves the last axis of the indices to the front}
  SPLIT_V: {size_splits: {min: 0}}
  BATCH_MATMUL:
    inputs: {rank: {same_as: output.rank}, batch: {same_as: output.batch}, height: {same_as: output.height}}
    grade: observed
    note: the importer fails where the batch sizes are broadcast
  UNIDIRECTIONAL_SEQUENCE_LSTM: {allowed: false, note: the importer has no LSTM with an input gate of its own}
  EXPAND_DIMS: {allowed: false, grade: observed, note: the importer's code for this op fails}
  DENSIFY: {allowed: false, grade: observed, note: the importer cannot dequantize sparse weights}
  SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND:
    allowed: false
    note: the importer calls a function that the compiled model lacks

other_formats:
  onnx:
    source: relax/frontend/onnx of TVM 0.27
    every_op:
      - out_of_order: false
        note: the importer needs each node to come after those that feed it
      - inputs:
          when: {made_by: input}
          dynamic_axes: {one_of: [0]}
        grade: unverified
        note: the importer loses track of most dynamic sizes other than the batch
        fix: Fix the sizes with --shape.
    ops:
      # The importer holds sizes apart from tensors. Only these ops take them,
      ? Cast, CastLike, Concat, Constant, ConstantOfShape, Equal, Expand, Gather, Reshape, Resize, Shape, Slice,
        Squeeze, Where
      # and these do not.
      ? Abs, Acos, Acosh, Add, AffineGrid, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, AveragePool,
        BatchNormalization, BiasGelu, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor, Ceil, Clip, Compress,
        ConcatFromSequence, Conv, ConvTranspose, Cos, Cosh, CumSum, DepthToSpace, DequantizeLinear, Div, Dropout,
        DynamicQuantizeLinear, Einsum, Elu, EmbedLayerNormalization, Erf, Exp, EyeLike, FastGelu, Flatten, Floor,
        GatherElements, GatherND, Gelu, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, Greater, GreaterOrEqual,
        GridSample, GroupNormalization, HardSigmoid, HardSwish, Hardmax, Identity, If, InstanceNormalization, IsInf,
        IsNaN, LRN, LayerNormalization, LeakyRelu, Less, LessOrEqual, Log, LogSoftmax, LpPool, MatMul, MatMulInteger,
        MatMulInteger16, Max, MaxPool, MaxRoiPool, MaxUnpool, Mean, MeanVarianceNormalization, Min, Mish, Mod, Mul, Neg,
        NonMaxSuppression, NonZero, Not, OneHot, Optional, OptionalGetElement, OptionalHasElement, Or, PRelu, Pad, Pow,
        QuantizeLinear, RMSNormalization, Range, Reciprocal, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp,
        ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, Relu, RoiAlign, Round, Scatter,
        ScatterElements, ScatterND, Selu, SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase, SequenceInsert,
        SequenceLength, Shrink, Sigmoid, Sign, Sin, Sinh, Size, SkipLayerNormalization, Softmax, Softplus, Softsign,
        SpaceToDepth, Split, SplitToSequence, Sqrt, Sub, Sum, Tan, Tanh, ThresholdedRelu, Tile, TopK, Transpose, Trilu,
        Unique, Unsqueeze, Upsample, Xor
      : inputs:
          when: {made_by: [Shape, Concat, Unsqueeze, Where], computed_by: {none_of: [input]}}
          computed_by: {none_of: [Shape]}
        note: the importer cannot use a list of sizes as a tensor here

      # Other arithmetic turns sizes into a tensor, which cannot be a shape again.
      Reshape:
        input1: &sizes
          computed_by: [Shape, Gather, Slice, Squeeze, Unsqueeze, Concat, Cast, Identity, Reshape, Add, Sub, Mul, Div, Neg]
      Resize: {sizes: *sizes}
      ConstantOfShape: {input: *sizes}
      Gather: {when: {input: {made_by: Shape}}, input1: {rank: 0}, note: the importer takes sizes one at a time}
      Slice:
        input:
          when: {computed_by: {none_of: [input]}}
          unless: {computed_by: {none_of: [Shape]}}
          made_by: [Shape, Concat]
      Cast: {input: {when: {made_by: Shape}, from_dynamic_input: false}}

      # The importer reads these operands from the file, and cannot compute them.
      ? CumSum, OneHot, Pad, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin,
        ReduceProd, ReduceSum, ReduceSumSquare, Split, TopK
      : input1: &folded {computed_by: [Identity, Cast, Reshape, Unsqueeze, Squeeze, Transpose, Add, Sub, Mul, Div]}
        input2: *folded
        input3: *folded
      NonMaxSuppression: {input2: *folded, input3: *folded, input4: *folded, effect: wrong}
      Resize:
        - version: {min: 11}
          input: {rank: {min: 3, max: 5}}
          scales: *folded
          sizes: {when: {from_dynamic_input: true}, constant: true}
        - {when: {scales: {}, sizes: {}}, allowed: false, note: the importer takes no empty scales beside sizes}
        - {antialias: 0, keep_aspect_ratio_policy: stretch, axes: {allowed: false}, scales: {0: 1, 1: 1}, effect: wrong}
        - coordinate_transformation_mode: {none_of: [half_pixel_symmetric]}
        - scales: {each: {multiple_of: 1}}
          effect: wrong
          grade: unverified
          note: the importer rounds the output's size down, and then samples by the ratio of the sizes

      # Options that the importer lacks, or does not read
      Slice: {version: {min: 10}}
      Upsample: {version: {max: 8}, mode: nearest}
      Scatter: {version: {max: 10}}
      Constant: {unless: {output: {constant: true}}, allowed: false, note: the importer reads only the attribute value}
      QuantizeLinear, DequantizeLinear: {block_size: 0}
      TopK: {sorted: 1}
      MaxPool: {output1: {allowed: false}, note: the importer gives no indices}
      Conv, ConvTranspose, MaxPool, AveragePool, LpPool: {input: {rank: {min: 3, max: 5}}}
      ConvTranspose: {output_shape: {allowed: false}, effect: wrong, note: the importer does not read output_shape}
      LRN: {input: {rank: {min: 3, max: 4}}}
      IsInf: {detect_negative: 1, detect_positive: 1, effect: wrong}
