version: 2
name: hexagon
description: Qualcomm Hexagon with float16, as in the Snapdragon 8 Gen 3, through ONNX Runtime's QNN provider
format: onnx
source: runs of onnxruntime-qnn 2.7.0 (QAIRT 2.51), and its op builders
grade: observed
fallback: cpu
compiler: qnn
chip: 57
arithmetic: float16
quantization: {coverage: all, activations: uint8, uint16: true}
gaps: {int8-movement: false}  # the provider wants each layer between DequantizeLinear and QuantizeLinear
folds: [constants, shapes]

shared:
  - &rank4 {activations: {rank: {max: 4}}}
  - &floats {input: {type: {none_of: [int32, int64, bool]}}}
  - &fixed {input1: {constant: true}, input2: {constant: true}, input3: {constant: true}, input4: {constant: true}}
  - &undilated {dilations: {each: 1}}
  - &not_nearest {any_of: [{mode: [linear, cubic]}, {version: 10}]}
  - &from_corner {coordinate_transformation_mode: asymmetric, nearest_mode: floor}
  - &with_constant {any_of: [{input: {constant: true}}, {input1: {constant: true}}]}
  - &saturates a constant saturates at float16's largest number
  - &gelu_note the provider takes these layers for a GELU, whatever their constants
  - &over_root_of_two
    Div: [{input1: {constant: true}}, {input1: {min: 1.414, max: 1.415}, effect: wrong, note: *gelu_note}]
    Mul: [*with_constant, {inputs: {min: 0.707, max: 0.708}, effect: wrong, note: *gelu_note}]
  - &plus_one {Add: [*with_constant, {inputs: 1, effect: wrong, note: *gelu_note}]}
  - &halved {Mul: [*with_constant, {inputs: 0.5, effect: wrong, note: *gelu_note}]}
  - &gated {Mul: {inputs: {constant: false}}}

fuses:
  GELU of a halved input:
    - *over_root_of_two
    - Erf
    - *plus_one
    - Mul: {inputs: {made_by: [Add, Mul]}, any_of: [{input: {made_by: Mul}}, {input1: {made_by: Mul}}]}
  GELU: [*over_root_of_two, Erf, *plus_one, *gated, *halved]
  GELU with a halved gate: [*over_root_of_two, Erf, *plus_one, *halved, *gated]
  # It runs at rank 5, without an axis of size 1 that stays in place. A space-to-depth is left to another fusion, which
  # does not always apply.
  a shuffle of rank 6:
    - Reshape: {input1: {constant: true}}
    - Transpose:
        - input: {rank: 6}
        - any_of:
            - {perm: {0: 0}, input: {shape: {0: 1}}}
            - {perm: {1: 1}, input: {shape: {1: 1}}}
            - {perm: {2: 2}, input: {shape: {2: 1}}}
            - {perm: {3: 3}, input: {shape: {3: 1}}}
            - {perm: {4: 4}, input: {shape: {4: 1}}}
            - {perm: {5: 5}, input: {shape: {5: 1}}}
        - {when: {perm: {1: 1, 2: 3, 3: 5, 4: 2}}, allowed: false}
        - {when: {perm: {1: 3, 2: 5, 3: 1, 4: 2}}, allowed: false}
    - Reshape: {input1: {constant: true}}
  an RMS norm as PyTorch exports it:
    - Pow: {input1: 2}
    - ReduceMean: {reduced_axes: -1}
    - Add
    - Sqrt
    - Reciprocal
    - Mul: {input1: {made_by: Reciprocal}}
    - Mul:
        - input: {constant: true}
        - {allowed: false, effect: fails, note: the compiler fails on an RMS norm that is written in this order}
  # PyTorch exports as_strided so.
  a transposed lookup:
    - Reshape: {output: {rank: 1}}
    - Gather: {input1: {constant: true, rank: {min: 2}}}
    - Transpose: {allowed: false, effect: fails, note: the process aborts if a Transpose also comes before these layers}
  a roll along two axes:
    - Split
    - Concat
    - Split
    - Concat: {allowed: false, effect: wrong, note: the compiler merges these Splits and Concats wrongly}
  # A Fourier transform has this form. The compiler takes it for a product over the last axis.
  a product from one column to two:
    - Flatten, Reshape, Squeeze: {input: {rank: 3, shape: {2: 1}}, output: {rank: 2}}
    - Gemm, MatMul: {output: {rank: 2}}
    - Reshape:
        - output: {rank: 3, shape: {2: 2}}
        - {allowed: false, effect: fails, note: the compiler fails on a product between these two shapes}

tensors:
  - {shape: static, fix: Fix the sizes with --shape.}
  - rank: {max: 5}
  - type: {none_of: [float64]}

ops:
  ? Abs, Add, Attention, CastLike, Concat, Constant, DepthToSpace, Div, Dropout, Exp, Flatten, FusedMatMul, Gather,
    Gelu, Greater, GreaterOrEqual, GroupNormalization, Identity, IsNaN, LeakyRelu, Less, LessOrEqual, Mean, Mul,
    QLinearConv, QLinearMatMul, QuickGelu, Reciprocal, Relu, RotaryEmbedding, STFT, Shape, Sigmoid, Softmax,
    SpaceToDepth, Sub, Sum, Swish, Where
  : true
  ? And, ArgMax, ArgMin, Atan, BatchNormalization, Ceil, Cos, CumSum, Elu, Floor, GatherND, GlobalMaxPool, HardSigmoid,
    HardSwish, InstanceNormalization, LRN, LayerNormalization, Log, LogSoftmax, LpNormalization, LpPool, Max, MaxPool,
    Min, Mish, Neg, Not, Or, RMSNormalization, ReduceL2, ReduceLogSumExp, ReduceMax, RoiAlign, Round, Selu,
    SimplifiedLayerNormalization, Sin, Softplus, Sqrt, Tan, Tanh, ThresholdedRelu, TopK, Xor
  : *rank4
  GatherElements, GridSample, Sign: {activations: {rank: {none_of: [5]}}, effect: fails}
  MatMul, Neg, Pad, Pow, ReduceMean, Sign: *floats
  ? BatchNormalization, Clip, CumSum, Expand, OneHot, Pad, ReduceL2, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin,
    ReduceSum, Reshape, Slice, Split, Squeeze, Tile, TopK, Unsqueeze, Upsample
  : *fixed
  AveragePool, ConvTranspose, LpPool, MaxPool: *undilated
  GlobalAveragePool: true
  If: {input: {constant: true}, fix: Give the input that decides it a value with --freeze.}

  QuantizeLinear, DequantizeLinear: true
  # It runs the product in float16, with the weights dequantized, and does not round the input.
  DynamicQuantizeLinear: {output: {used_by: [ConvInteger, MatMulInteger]}}
  ConvInteger, MatMulInteger: {input: {made_by: DynamicQuantizeLinear}, input1: {constant: true}}
  ConvInteger: {input: {rank: 4}}

  Cast:
    - {after_a_truncation: false, effect: wrong, note: 'it merges the two casts, and so does not round towards zero'}
    - input: {type: {none_of: [int8, int16]}}
    - when: {input: {type: uint8}, output: {type: [float32, float16]}}
      allowed: false
      effect: wrong
    - {when: {output: {type: int64}}, unless: {input: {type: [int32, int64]}}, output: {model_output: false}}
  Mul:
    - {when: {output: {rank: 5, shape: {4: {same_as: output.shape.3}}}}, inputs: {rank: {none_of: [1]}}, effect: fails}
    # From -1e9 on, any product but zero is beyond float16 too, as in an attention mask, so saturating does no harm.
    - {inputs: {when: {type: float32}, unless: {max: -1e9}, min: -65504, max: 65504}, effect: wrong, note: *saturates}
  Div:
    - {inputs: {when: {type: float32}, min: -65504, max: 65504}, effect: wrong, note: *saturates}
    - input1:
        when: {type: [int32, int64], constant: true, elements: 1}
        none_of: [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144,
                  524288, 1048576, 2097152, 4194304, 8388608, 16777216, 33554432, 67108864, 134217728, 268435456,
                  536870912, 1073741824]
      effect: wrong
      note: it divides by a power of two with a shift, which rounds a negative number down
  Gather:
    when: {input: {rank: 5}, input1: {rank: 1}}
    unless: {axis: {none_of: [0, -5]}}
    allowed: false
    effect: fails
  Add, Sub, Mul, Div, Reshape, Unsqueeze:
    activations:
      when: {type: int64, rank: 5}
      made_by: {none_of: [input]}
      model_output: false
      effect: fails
  PRelu: {input1: {dequantized_from: {none_of: [int16, uint16]}}, effect: fails}
  Equal: {input: {type: {none_of: [bool]}}}
  Pow: {input1: {type: {none_of: [int32, int64]}}}
  Mod:
    - *rank4
    - fmod: 0
    - {unless: {fmod: 1}, allowed: false, effect: wrong, note: 'it works in float16, which rounds numbers above 2,048'}
  Clip:
    when: {version: {max: 10}}
    allowed: false
    effect: wrong
    note: it ignores bounds that are attributes, as before opset 11

  Conv: {when: {input: {rank: 5}}, dilations: {each: 1}, effect: fails}
  AveragePool:
    - {when: {ceil_mode: 1}, padded: false, effect: wrong}
    - when: {padded: true, stride_w: 1}
      unless: {count_include_pad: 1}
      input: {depth: {multiple_of: 32}}
      effect: wrong
      note: an average that leaves out its padding goes wrong for some numbers of channels
  LpPool: {ceil_mode: 0}
  MaxPool: {when: {output1: {rank: {min: 0}}}, allowed: false, note: it does not give the indices}
  Gemm: {alpha: 1, beta: 1}
  Einsum:
    any_of:
      - a_matrix_product: true
      - equation: ['bhwc,hkc->bhwk', 'bhwc,wkc->bhwk', 'bchq,bkhc->bkhq', 'bkhq,bchk->bchq']
  LSTM, GRU:
    - layout: 0
    - when: {activations: {count: {min: 1}}}
      allowed: false
      note: 'it takes no list of activations, even the default ones'
    - {when: {clip: {min: 0}}, allowed: false, note: it cannot clip}
    - input4: {constant: true}

  ArgMax, ArgMin: {select_last_index: 0}
  CumSum: {exclusive: 0, reverse: 0}
  LayerNormalization, RMSNormalization, SimplifiedLayerNormalization:
    any_of:
      - axis: -1
      - {axis: 1, input: {rank: 2}}
      - {axis: 2, input: {rank: 3}}
      - {axis: 3, input: {rank: 4}}
    note: it normalizes only the last axis
  LpNormalization: {p: 2}

  Split:
    when: {input: {rank: {min: 1}}}
    allowed: false
    effect: avoided
    note: 'Slices are right where Splits may not be'
  GatherND: {batch_dims: 0}
  ScatterElements: {reduction: none}
  ScatterND: {reduction: [none, add, mul]}
  Transpose: {when: {input: {type: int64, made_by: input}}, output: {model_output: false}}
  Pad:
    - mode: [constant, reflect, edge]
    - {when: {input3: {rank: 1}}, allowed: false, note: it takes no list of axes}
    - {when: {mode: [reflect, edge]}, input: {rank: {max: 4}}}
    - when: {mode: edge}
      pads: {-1: 0}
      any_of: [{input: {rank: 4}, pads: {3: 0}}, {input: {rank: 3}, pads: {2: 0}}, {input: {rank: 2}, pads: {1: 0}}]
      effect: wrong
      note: copies of the edge go wrong along the last axis

  GridSample: {mode: {none_of: [bicubic, cubic]}}
  Resize, Upsample:
    - input: {rank: {min: 3}}
    - output: {shape: {0: {same_as: input.shape.0}}, depth: {same_as: input.depth}}
    - {rounding_its_size: false, effect: wrong, note: it takes the ratio of the sizes for the scale}
    - {when: {mode: linear}, input: {rank: {max: 4}}, effect: wrong}
  Resize:
    - antialias: 0
    - coordinate_transformation_mode: [half_pixel, pytorch_half_pixel, align_corners, asymmetric, tf_half_pixel_for_nn]
    - {when: {mode: cubic}, exclude_outside: 0, effect: wrong}
    - {when: {mode: linear, version: 10}, allowed: false, effect: wrong, note: it takes opset 10 to have half_pixel}
    - when: {coordinate_transformation_mode: pytorch_half_pixel}
      output: {height: {min: 2}, width: {min: 2}}
      effect: wrong
    - {when: {input: {rank: [3, 5]}}, unless: {any_of: [*not_nearest, *from_corner]}, allowed: false}
    - when: {input: {rank: 4}, coordinate_transformation_mode: asymmetric}
      unless: {any_of: [*not_nearest, {nearest_mode: [floor, round_prefer_ceil]}]}
      allowed: false
      note: it takes asymmetric coordinates only with nearest_mode floor
    - when: {coordinate_transformation_mode: asymmetric}
      unless: *not_nearest
      nearest_mode: {none_of: [round_prefer_ceil]}
      effect: wrong
    - when: {input: {rank: 4}}
      unless:
        any_of:
          - *not_nearest
          - coordinate_transformation_mode: asymmetric
          - {coordinate_transformation_mode: tf_half_pixel_for_nn, nearest_mode: floor}
          - {coordinate_transformation_mode: [half_pixel, align_corners], nearest_mode: round_prefer_ceil}
      coordinate_transformation_mode: {none_of: [align_corners, tf_half_pixel_for_nn]}
      nearest_mode: [round_prefer_floor, round_prefer_ceil]
      resize_h: {multiple_of: 1}
      resize_w: {multiple_of: 1}
      effect: wrong
      note: it ignores nearest_mode, and so picks other cells
