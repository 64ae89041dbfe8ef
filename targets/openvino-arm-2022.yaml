version: 1
name: openvino-arm-2022
description: OpenVINO's Arm CPU plugin, as of early November 2022
format: openvino
source: modules/arm_plugin in openvino_contrib, before pull requests 470 and 473
grade: documented

every_op:
  - version: {max: 9}
    note: OpenVINO 2022.2 ends at opset9
  - activations: {static: true}
    grade: unverified
    fix: Fix the sizes with --shape.

ops:
  # On the Compute Library's kernels, or in some forms on the reference ones
  ? Convolution, GroupConvolution, AvgPool, MaxPool, MatMul, Add, Subtract, Multiply, Power, SquaredDifference, Minimum,
    Maximum, Negative, Abs, Floor, Exp, Log, Sin, Sqrt, Clamp, Relu, ReLU, PRelu, PReLU, Elu, Sigmoid, Tanh, HSwish,
    SoftPlus, Softmax, SoftMax, LRN, BatchNormInference, NormalizeL2, ReduceMean, ReduceSum, ReduceProd, ReduceMin,
    ReduceMax, Reshape, Squeeze, Unsqueeze, Transpose, Concat, Split, StridedSlice, Pad, Gather, Interpolate,
    DepthToSpace, SpaceToDepth, BatchToSpace, SpaceToBatch, ShuffleChannels, ReorgYolo, Select, Convert, Equal,
    NotEqual, Less, LessEqual, Greater, GreaterEqual, DFT, IDFT

  # On the reference kernels
  ? Erf, Gelu, HSigmoid, HardSigmoid, Selu, Round, FloorMod, CumSum, TopK, OneHot, GatherND, GatherElements,
    FakeQuantize, NonMaxSuppression, DetectionOutput, Proposal, RegionYolo, Bucketize, Cos, Tan, Asin, Acos, Atan, Sinh,
    Cosh, Asinh, Acosh, Atanh, ScatterUpdate, ScatterNDUpdate, ScatterElementsUpdate, ROIPooling, ROIAlign,
    PSROIPooling, CTCLoss, CTCGreedyDecoder, CTCGreedyDecoderSeqLen, EmbeddingBagOffsetsSum, EmbeddingBagPackedSum,
    EmbeddingSegmentsSum, AdaptiveAvgPool, AdaptiveMaxPool, LSTMSequence, GRUSequence, RNNSequence,
    ConvolutionBackpropData, GroupConvolutionBackpropData, ReverseSequence, GatherTree, ReduceLogicalAnd,
    ReduceLogicalOr, NV12toBGR, NV12toRGB, I420toBGR, I420toRGB

  # Lowered by the plugin's own passes
  ? Divide, Mod, Ceiling, Sign, Swish, Mish, Tile, Broadcast, VariadicSplit, LogSoftmax, ReduceL1, ReduceL2, GRN,
    LSTMCell, GRUCell, RNNCell, LogicalAnd, LogicalOr, LogicalXor, LogicalNot

  # Folded into constants while the model loads
  ShapeOf, PriorBox, PriorBoxClustered, ConvertLike:
  Range: {inputs: {computed_by: {none_of: [input]}}, grade: unverified}

  # The plugin registers the ops of opset7, and few of their other versions.
  GatherND: {version: {max: 7, note: the plugin has only GatherND-5}, output: {rank: {max: 5}}}
  ROIAlign: {version: {max: 8}, note: the plugin has only ROIAlign-3}
  TopK: {version: {min: 3}}
  NonMaxSuppression, LSTMSequence: {version: {min: 5}}
  Gather:
    when: {version: {min: 8}}
    input1: {min: 0, computed_by: {none_of: [input]}}
    grade: unverified
    note: the plugin runs a Gather-8 as a Gather-7, which has no negative indices

  # Forms that its converters refuse
  DepthToSpace, SpaceToDepth: {mode: blocks_first, input: {rank: {max: 4}}}
  BatchToSpace, SpaceToBatch: {input: {rank: 4}, input1: {0: 1, 1: 1}, input2: {0: 0, 1: 0}, input3: {0: 0, 1: 0}}
  BatchToSpace: {input2: 0, input3: 0, note: the plugin cannot crop}
  Pad:
    - pad_mode: [constant, reflect, symmetric]
    - {when: {pad_mode: symmetric}, input2: 0, note: a symmetric padding may stand only at the start}
  GroupConvolution: {input: {rank: {max: 4}}}
  Tile, VariadicSplit: {input1: {computed_by: {none_of: [input]}}}
  Concat: {axis: {min: 0}, source: openvino_contrib pull requests 365 and 477}
  Interpolate: {when: {version: {min: 4}}, input_count: 4, source: openvino_contrib pull request 349}
  MatMul:
    inputs: {when: {rank: 4, batch: {min: 2}}, height: {same_as: output.height}}
    effect: wrong
    note: it repeats the matrices of the smaller input in a cycle, which broadcasts only along the leading axes

  Slice:
    allowed: false
    source: openvino_contrib pull request 473
    note: the plugin has no Slice-8; StridedSlice does the same
  MVN:
    axes: {min: 0}
    effect: wrong
    source: openvino_contrib pull request 470
    note: its kernel takes a negative axis for axis 0, and so normalizes over the batch

imports:
  onnx:
    ops:
      Slice:
        unless: {any_of: [{input: {constant: true}}, {input: {computed_by: {none_of: [input]}}}]}
        allowed: false
        source: openvino_contrib pull request 473
        note: OpenVINO's converter makes a Slice-8 of it, which the plugin lacks
      ReduceMean:
        when: {output: {used_by: Sub}}
        axes: {min: 0}
        effect: wrong
        grade: observed
        source: ovc 2026.5, and openvino_contrib pull request 470
        note: OpenVINO's converter makes an MVN of a layer norm, and the plugin takes its negative axis for axis 0
