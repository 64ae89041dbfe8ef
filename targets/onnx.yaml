version: 1
name: onnx
description: ONNX, as ONNX Runtime runs it on a CPU
format: onnx
source: the CPU kernels and function ops of ONNX Runtime 1.32
grade: documented
quantization: {coverage: convolutions, activations: uint8, saturates: true}

# What ONNX Runtime lacks or gets wrong, and the exporter works around.
gaps:
  - kernel-types  # Its kernels take fewer element types than the standard allows
  - auto-pad  # auto_pad goes wrong with a dilation, and with a stride above the kernel's size
  - pool-rank  # It pools over at most 3 axes
  - quantized-dilated-pool  # Its quantized AveragePool has no dilation
  - lrn-settings  # Its LRN needs rank 4, an odd size, and alpha and beta above zero
  - sampling-rank  # Resize and GridSample interpolate only images and volumes, and cubically only images
  - resize-after-transpose  # Its optimiser moves a Transpose past a Resize, and then has no kernel for the result
  - roi-align-opset  # It has no RoiAlign above opset 21
  - pad-before-max-pool  # Its optimiser folds a zero Pad into the MaxPool after it, which drops the zeros
  - int64-mod  # Mod with fmod takes 64-bit integers through double
  - signed-conv-integer  # Most releases have ConvInteger only for uint8 weights
  - unscaled-dequantize  # It rounds what it multiplies by a DequantizeLinear, even for a scale of 1
  - int8-movement  # Its optimiser breaks some models when it moves a QuantizeLinear past a Reshape or the like
  - shared-int8-weights  # With session.x64quantprecision it fails on int8 weights that several layers use
  - shared-zero-points  # It changes zero points in place, so layers cannot share one

ops:
  ? Abs, Acos, Acosh, Add, Affine, AffineGrid, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, AveragePool,
    BatchNormalization, Bernoulli, BitCast, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor, BlackmanWindow,
    Cast, CastLike, Ceil, Celu, CenterCropPad, Clip, Col2Im, Compress, Concat, ConcatFromSequence, Constant,
    ConstantOfShape, Conv, ConvInteger, ConvTranspose, Cos, Cosh, Crop, CumProd, CumSum, DFT, DeformConv,
    DepthToSpace, Det, Div, Dropout, DynamicQuantizeLinear, DynamicSlice, Einsum, Elu, Equal, Erf, Exp, Expand,
    EyeLike, Flatten, Floor, GRU, Gather, GatherElements, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool,
    Greater, GreaterOrEqual, GroupNormalization, HammingWindow, HannWindow, HardSigmoid, HardSwish, Hardmax, Identity,
    If, ImageScaler, InstanceNormalization, IsInf, IsNaN, LRN, LSTM, LayerNormalization, LeakyRelu, Less, LessOrEqual,
    Log, LogSoftmax, Loop, LpNormalization, LpPool, MatMul, MatMulInteger, Max, MaxPool, MaxRoiPool, MaxUnpool, Mean,
    MeanVarianceNormalization, MelWeightMatrix, Min, Mish, Mod, Mul, Multinomial, Neg, NegativeLogLikelihoodLoss,
    NonMaxSuppression, NonZero, Not, OneHot, Optional, OptionalGetElement, OptionalHasElement, Or, PRelu,
    ParametricSoftplus, Pow, QLinearMatMul, RMSNormalization, RNN, RandomNormal, RandomNormalLike, RandomUniform,
    RandomUniformLike, Reciprocal, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean,
    ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, RegexFullMatch, Relu, Reshape, Resize, ReverseSequence,
    RoiAlign, Round, STFT, Scale, ScaledTanh, Scan, Scatter, ScatterElements, ScatterND, Selu, SequenceAt,
    SequenceConstruct, SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength, SequenceMap, Shape, Shrink,
    Sigmoid, Sign, SimplifiedLayerNormalization, Sin, Sinh, Size, Slice, Softmax, SoftmaxCrossEntropyLoss, Softplus,
    Softsign, SpaceToDepth, Split, SplitToSequence, Sqrt, Squeeze, StringConcat, StringNormalizer, StringSplit, Sub,
    Sum, SwiGLU, Swish, Tan, Tanh, TensorScatter, TfIdfVectorizer, ThresholdedRelu, Tile, TopK, Transpose, Unsqueeze,
    Upsample, Where, Xor
  : domain: ai.onnx
  ? Attention, CausalConvWithState, DequantizeLinear, GatherND, Gelu, GridSample, LinearAttention, Pad, QLinearConv,
    QuantizeLinear, Range, RotaryEmbedding, Trilu, Unique
  : domain: [ai.onnx, com.microsoft]
  ? AttnLSTM, BeamSearch, BiasGelu, BifurcationDetector, BranchwiseRMSNorm, CDist, ConvTransposeWithDynamicPads,
    CropAndResize, DecoderMaskedMultiHeadAttention, DynamicQuantizeLSTM, DynamicQuantizeMatMul, DynamicTimeWarping,
    EmbedLayerNormalization, EngramGate, ExpandDims, FastGelu, FusedConv, FusedGemm, FusedMatMul, GatedAdd,
    GatedDeltaNet, GatedRMSNorm, GatherBlockQuantized, GatherPacked, GreedySearch, GroupQueryAttention,
    HyperConnectionPostMix, HyperConnectionPreMix, Inverse, LinearAttentionGate, MRotaryEmbedding, MatMulBnb4,
    MatMulFpQ4, MatMulInteger16, MatMulIntegerToFloat, MatMulNBits, MaxpoolWithMask, MoE, MoEGroupRouter,
    MultiHeadAttention, MurmurHash3, NGramHashMapping, NGramRepeatBlock, NhwcMaxPool, QAttention,
    QEmbedLayerNormalization, QGemm, QLinearAdd, QLinearAveragePool, QLinearConcat, QLinearGlobalAveragePool,
    QLinearLeakyRelu, QLinearMul, QLinearSigmoid, QLinearSoftmax, QLinearWhere, QMoE, QuickGelu, SampleOp, Sampling,
    ScaledSiLU, SkipLayerNormalization, SkipSimplifiedLayerNormalization, SparseAttention, SparseToDenseMatMul,
    Tokenizer, TransposeMatMul, UnfoldTensor, VarlenCausalConvWithState, VarlenNGramHashMapping, WhisperBeamSearch,
    WordConvEmbedding
  : domain: com.microsoft
  ? ArrayFeatureExtractor, Binarizer, CastMap, CategoryMapper, DictVectorizer, FeatureVectorizer, Imputer,
    LabelEncoder, LinearClassifier, LinearRegressor, Normalizer, OneHotEncoder, SVMClassifier, SVMRegressor, Scaler,
    TreeEnsemble, TreeEnsembleClassifier, TreeEnsembleRegressor, ZipMap
  : domain: ai.onnx.ml

  Pad:
    when: {output: {used_by: MaxPool}}
    unless:
      any_of:
        - mode: [reflect, edge, wrap]
        - value: {none_of: [0]}
        - input2: {none_of: [0]}
        - input2: {constant: false}
        - input1: {constant: false}
        - input: {made_by: [Relu, Sigmoid, Abs, Exp, Softmax]}
        - input: {type: uint8}
    allowed: false
    effect: wrong
    grade: observed
    source: ONNX Runtime 1.26, run with and without its optimiser; 1.32 is right
    note: the optimiser folds a zero Pad into the MaxPool after it, which changes the border where the data is negative
