version: 2
name: rk3588
description: The NPU of Rockchip's RK3588, through rknn-toolkit2
format: onnx
opset: 19
source: runs of rknn-toolkit2 2.5.0
grade: observed
fallback: cpu
compiler: rknn
chip: rk3588
arithmetic: float16
quantization: {coverage: all, activations: int8, boundary: int8, int16: false, mixed_readers: false}
gaps: {int8-movement: false}
folds: [constants, shapes, defaults]

# The toolkit builds a model with an op that it has no kernel for, but the board cannot run it. So an op that is not
# listed stops the model, and so does each limit that names no other effect.
effect: fails

shared:
  - &cpu {allowed: false, effect: refused, note: only the CPU has a kernel for it}
  - &rank4 {activations: {rank: {max: 4}}, effect: refused}
  - &only_rank4 {activations: {rank: {max: 4}}}
  - &better_rank4 {activations: {rank: {max: 4}}, effect: avoided, note: the toolkit lowers ranks unreliably}
  - &floats {activations: {type: {none_of: [int32, int64, bool]}}, effect: refused}
  - &no_int64 {activations: {type: {none_of: [int64]}}, effect: refused}
  - &fixed {input1: {constant: true}, input2: {constant: true}, input3: {constant: true}, input4: {constant: true}}
  - &activations [Relu, LeakyRelu, Sigmoid, Tanh]
  - &quantize [QuantizeLinear, Quantize]
  - &dequantize [DequantizeLinear, Dequantize]
  - &with_constant [{input: {constant: true}}, {input1: {constant: true}}]
  - &high_rank {any_of: [{rank: 5, shape: {0: {min: 2}}}, {rank: {min: 6}}]}
  - &given {count: {min: 1}}
  - &over_root_of_two {Div: {input1: {constant: true, min: 1.414, max: 1.415}, effect: refused}}
  - &plus_one
    Add:
      - {any_of: *with_constant, effect: refused}
      - {inputs: 1, effect: refused}
  - &short {shape: {each: {max: 8192}}}
  - &whole_factor {any_of: [{multiple_of: 1}, {one_of: [0.5, 0.25, 0.125]}]}

fuses:
  GELU: [*over_root_of_two, Erf, *plus_one, Mul, {Mul: {input1: {constant: true, one_of: [0.5]}, effect: refused}}]
  GELU that is halved earlier: [*over_root_of_two, Erf, *plus_one, Mul]
  a pixel shuffle: [Reshape, {Transpose: {perm: {1: 1, 2: 4, 3: 2, 4: 5, 5: 3}, input: {rank: 6}, effect: refused}}, Reshape]
  a pixel unshuffle: [Reshape, {Transpose: {perm: {1: 1, 2: 3, 3: 5, 4: 2, 5: 4}, input: {rank: 6}, effect: refused}}, Reshape]
  # These are folded, but only after the toolkit has read them.
  a constant that is not a tensor:
    - Constant:
        when: {any_of: [{value_int: *given}, {value_ints: *given}, {value_float: *given}, {value_floats: *given}]}
        allowed: false
        note: the toolkit reads only the attribute "value"
  a fill without a value:
    - ConstantOfShape: {unless: {value: *given}, allowed: false, note: the toolkit throws unless "value" is given}
  arithmetic between two tensors of a high rank:
    - Reshape: {input: *high_rank, effect: refused}
    - Add, Div, Mul, Sub: {output: {rank: {max: 3}}, any_of: *with_constant, effect: refused}
    - Reshape:
        - {output: *high_rank, effect: refused}
        - {allowed: false, note: 'the toolkit drops both Reshapes, and then throws on the constant'}
  quantized zero padding:
    - Pad: {mode: constant, effect: refused}
    - QuantizeLinear
    - DequantizeLinear
    - AveragePool, Conv: {allowed: false, note: the toolkit throws when it folds a quantized Pad into this layer}

tensors: {shape: static, fix: Fix the sizes with --shape.}
every_op: {domain: ai.onnx}

ops:
  ? Abs, Add, AveragePool, BatchNormalization, Clip, Concat, Constant, Conv, ConvTranspose, CumSum, DepthToSpace,
    DequantizeLinear, Dropout, Einsum, Elu, Flatten, Gemm, GlobalAveragePool, GlobalMaxPool, HardSigmoid, HardSwish,
    Identity, InstanceNormalization, LeakyRelu, LpNormalization, Neg, PRelu, QuantizeLinear, ReduceL2, Relu, Reshape,
    Shape, Sigmoid, Softplus, Split, Squeeze, Sum, Tanh, ThresholdedRelu, Unsqueeze
  : true
  ? And, ArgMax, ArgMin, Cos, Equal, Erf, Exp, Floor, GatherElements, GatherND, Greater, GreaterOrEqual, GridSample,
    Hardmax, LRN, Less, LessOrEqual, Log, LogSoftmax, Mod, Not, OneHot, Reciprocal, ReduceLogSumExp, ReduceMax,
    ReduceMin, RoiAlign, Round, Sin, SpaceToDepth, TopK
  : *cpu
  Expand, Pad, Reshape, Resize, Slice, Split, Tile, TopK, Upsample: *fixed

  # Ranks
  Max, Pad, Pow, Sqrt: *rank4
  MaxPool, Reciprocal, Resize, TopK, Upsample, Where: *only_rank4
  ? Abs, Add, Clip, Div, Expand, Gather, LayerNormalization, MatMul, Mul, Neg, ReduceMean, ReduceSum, Relu,
    Sigmoid, Slice, Softmax, Split, Sub, Tanh, Transpose
  : *better_rank4
  Mul, Neg:
    when: {input: {rank: {min: 5}}}
    unless: {input1: {elements: {min: 2}}}
    allowed: false
    note: the toolkit throws on a product with one number above rank 4
  Add, Div, Mul, Sub:
    - when: {output: *high_rank, any_of: *with_constant}
      allowed: false
      note: the toolkit throws on arithmetic with a constant above rank 4, except at rank 5 with a first size of 1
    - when: {activations: {rank: {max: 3}}, any_of: *with_constant}
      inputs: {when: {upstream: {0: Reshape, count: 1}}, allowed: false}
      effect: avoided
      note: the toolkit may give it the rank of the model's input

  # Element types
  Add, Max, Sub: *no_int64
  Clip, Concat, CumSum, Div, Expand, Gather, Mul, Neg, ReduceSum, Slice, Tile, Transpose: *floats
  Abs: {input: {type: {none_of: [int32, int64]}}}
  Where:
    - output: {type: {none_of: [int32]}}
    - {output: {type: {none_of: [int64]}}, effect: refused}
  Div, Mod:
    when: {input: {type: [int32, int64]}}
    input1: {constant: true}
    note: the toolkit tries the model on made-up inputs, and divides by zero
  Cast:
    - activations: {type: {none_of: [uint8]}}
    - unless: {output: {type: {same_as: input.type}}}
      input: {type: {none_of: [int64]}}
      output: {type: float32}
      effect: refused

  DequantizeLinear:
    with_mixed_readers: false
    note: the toolkit dies on most integer layers that share it with a float layer

  # Arithmetic
  Div: {when: {input: {constant: true}}, allowed: false, effect: refused, note: it cannot divide a constant}
  Sub:
    when: {input: {constant: true, elements: {min: 2}}, broadcasting: true}
    input: {area: 1}
    output: {rank: 4}
    effect: refused
  Div, Mul:
    # The toolkit itself replaces float32's lowest number, which attention masks use.
    inputs: {when: {type: float32}, unless: {max: -3e38}, min: -65504, max: 65504}
    effect: wrong
    note: float16 cannot hold the constant
  Max: {activations: {rank: 4}, inputs: {constant: false}, effect: refused}
  Pow: {input1: {constant: true, one_of: [-0.5, 0, 0.5, 1, 2, 3]}, effect: refused}
  Softmax: [{reduced_elements: {max: 8192}, effect: refused}, {input: {rank: {max: 5}}}]
  LayerNormalization:
    - {unless: {epsilon: {min: 0}, axis: {min: -8}}, allowed: false, note: the toolkit throws unless axis and epsilon are given}
    - {input1: {constant: true}, effect: refused}

  # Windows
  Conv:
    - {when: {input: {rank: 5}}, dilations: {each: 1}, effect: wrong}
    - when: {input: {height: 1}, group: 1}
      any_of: [{stride_w: 1}, {stride_w: {max: 16}, kernel_w: {max: 31}}]
      effect: avoided
      note: the toolkit makes dozens of convolutions of a long stride or kernel
  ConvTranspose: {strides: {each: [1, 2, 4, 8, 16]}, effect: refused}
  DepthToSpace: {blocksize: [1, 2, 4, 8, 16], effect: refused}
  AveragePool: {unless: {count_include_pad: 1}, padded: false, effect: refused}
  MaxPool:
    - {when: {output1: {rank: {min: 0}}}, allowed: false, effect: refused, note: the NPU does not give the indices}
    - {kernel_w: {max: 8192}, effect: avoided}
  Resize, Upsample:
    - mode: {none_of: [cubic]}
    - {when: {mode: linear}, resize_h: *whole_factor, resize_w: *whole_factor, effect: refused}

  # Products
  MatMul:
    - when: {input1: {upstream: {0: Transpose, 1: Softmax, 2: MatMul}}}
      allowed: false
      note: the toolkit throws on attention whose weights are transposed
    - when: {output: {rank: 4, shape: {0: {min: 2}, 1: {min: 2}}}, input: {shape: {-3: 1}}}
      unless: {input1: {any_of: [{constant: true}, {rank: 4, shape: {0: {min: 2}}}]}}
      allowed: false
      note: it cannot broadcast both factors
    - {when: {input: {rank: 2, upstream: {0: Reshape}}, input1: {constant: true}}, input: *short, effect: avoided}
    - when:
        any_of:
          - input: {upstream: {0: *dequantize, 1: *quantize, 2: Softmax}}
          - input1: {upstream: {0: Transpose, 1: *dequantize, 2: *quantize, 3: Softmax}}
      allowed: false
      note: the toolkit dies on quantized attention
  Gemm, MatMul:
    when: {input: {rank: {max: 3}, upstream: {0: *dequantize, 1: *quantize, count: 2}}}
    allowed: false
    note: the toolkit never finishes with a quantized product of a float input
    fix: Give the model int8 inputs, with --io-type int8.
  Flatten, Reshape, Squeeze:
    when: {input: {made_by: input, rank: 3, shape: {-1: 1}}, output: {used_by: Gemm}}
    allowed: false
    note: the toolkit never finishes
  GRU, LSTM:
    input: {shape: {1: {any_of: [1, {multiple_of: 4}]}}}
    effect: avoided
    note: the toolkit pads any other batch on the CPU
  LSTM: {when: {input5: {rank: 3}}, unless: {input3: {rank: 2}}, allowed: false, note: a state needs a bias}

  # Movement
  Concat:
    inputs: {when: {upstream: {0: *dequantize, 1: *quantize, 2: [DequantizeLinear, Dequantize, Quantize]}}, allowed: false}
    effect: avoided
    note: the toolkit throws if a convolution also reads a tensor that is requantized
  Transpose:
    - {merged_rank: {max: 4}, effect: refused}
    - {unless: {any_of: [{input: {made_by: Reshape, rank: 3}}, {output: {used_by: Reshape, rank: 3}}]}, input: *short, effect: refused}
    - {when: {input: {rank: 4}, perm: {1: 2, 2: 1}}, input: {area: {max: 8192}}, effect: refused}
    - when: {input: {rank: {min: 5}, made_by: *activations}, output: {used_by: *activations}}
      allowed: false
      note: the toolkit may never finish
  Slice:
    - {unless: {steps: -1, axes: [-1, 3], input: {rank: 4}}, steps: {each: 1}, effect: refused}
    - {when: {input: {rank: {min: 5}}}, starts: {count: 1}}
  Pad:
    - {mode: [constant, reflect, edge], pads: {each: {min: 0}}, input: *short, effect: refused}
    - {when: {input3: {rank: 1}}, allowed: false, effect: refused, note: the NPU takes no list of axes}
    - {when: {mode: [reflect, edge]}, pads: {0: 0}, effect: refused}
    - {when: {mode: reflect}, input: {rank: {min: 3}}, effect: avoided}
  Gather:
    - {input1: {constant: true}, effect: refused}
    - {when: {input1: {rank: {min: 1}}}, activations: {rank: {max: 4}}, effect: refused}
    - {input1: {when: {constant: true}, elements: {max: 4096}}, effect: avoided, note: the NPU copies each cell by itself}
  Expand: {when: {output: {rank: 4}}, output: {shape: {0: {any_of: [1, {same_as: input.shape.0}]}}}, effect: refused}
  ScatterND:
    - {input1: {constant: true, rank: {min: 3}}, effect: refused}
    - {allowed: false, effect: avoided, note: the NPU takes only an assignment to a block}
  Tile: {input: {rank: 4}, input1: {0: 1}, effect: refused}
