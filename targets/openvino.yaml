version: 1
name: openvino
description: OpenVINO IR v11, as the CPU plugin runs it
format: openvino
source: the operation sets of OpenVINO 2026.5
grade: documented
quantization: {coverage: products, activations: uint8, saturates: true}

# What OpenVINO's CPU device lacks or gets wrong, and the exporter works around.
gaps:
  - wide-integers  # It holds every integer in 32 bits
  - integer-division  # It divides integers in float32
  - pointwise-stride  # It loses the stride of a 1x1 convolution whose weights are computed
  - single-window-stride  # With AVX-512, a stride goes wrong on one channel that is narrower than the kernel
  - shared-square-weights  # It mixes up square weights that two layers read in different orientations
  - transposed-conv-zero-point  # It loses the zero point of a transposed convolution's weights
  - pad-before-average-pool  # It folds a Pad into the AvgPool after it, and then counts the cells that hang over
  - channel-shuffle  # It takes some dynamic Reshapes for a channel shuffle, and then fails to load the model
  - slice-before-gather-elements  # It removes a Slice before a GatherElements, and then rejects the shapes
  - unused-loop-outputs  # It drops a Loop's unused outputs, and then fixes the shapes of the values that they carry

ops:
  ? Abs, Acos, Acosh, AdaptiveAvgPool, AdaptiveMaxPool, Add, Asin, Asinh, Assign, Atan, Atanh, AvgPool, BGRtoNV12,
    BatchNormInference, BatchToSpace, BinaryConvolution, BitwiseAnd, BitwiseLeftShift, BitwiseNot, BitwiseOr,
    BitwiseRightShift, BitwiseXor, Broadcast, Bucketize, CTCGreedyDecoder, CTCGreedyDecoderSeqLen, CTCLoss, Ceiling,
    Clamp, Col2Im, Concat, Convert, ConvertLike, ConvertPromoteTypes, Convolution, ConvolutionBackpropData, Cos, Cosh,
    CumSum, DFT, DeformableConvolution, DeformablePSROIPooling, DepthToSpace, DetectionOutput, Divide, Einsum, Elu,
    EmbeddingBagOffsets, EmbeddingBagOffsetsSum, EmbeddingBagPacked, EmbeddingBagPackedSum, EmbeddingSegmentsSum,
    Equal, Erf, ErfInv, Exp, ExperimentalDetectronDetectionOutput, ExperimentalDetectronGenerateProposalsSingleImage,
    ExperimentalDetectronPriorGridGenerator, ExperimentalDetectronROIFeatureExtractor, ExperimentalDetectronTopKROIs,
    ExtractImagePatches, Eye, FakeConvert, FakeQuantize, Floor, FloorMod, GRN, GRUCell, GRUSequence, Gather,
    GatherElements, GatherND, GatherTree, Gelu, GenerateProposals, Greater, GreaterEqual, GridSample,
    GroupConvolution, GroupConvolutionBackpropData, GroupNormalization, GroupedMatMul, HSigmoid, HSwish, HardSigmoid,
    Histc, I420toBGR, I420toRGB, IDFT, IRDFT, ISTFT, Identity, If, Interpolate, Inverse, IsFinite, IsInf, IsNaN, LRN,
    LSTMCell, LSTMSequence, Less, LessEqual, Log, LogSoftmax, LogicalAnd, LogicalNot, LogicalOr, LogicalXor, Loop,
    MVN, MatMul, MatrixNms, MaxPool, Maximum, Minimum, Mish, Mod, MulticlassNms, Multinomial, Multiply, NMSRotated,
    NV12toBGR, NV12toRGB, Negative, NonMaxSuppression, NonZero, NormalizeL2, NotEqual, OneHot, PReLU, PRelu,
    PSROIPooling, Pad, Power, PriorBox, PriorBoxClustered, Proposal, QSAPrepare, RDFT, RGBtoNV12, RNNCell,
    RNNSequence, ROIAlign, ROIAlignRotated, ROIPooling, RandomUniform, Range, ReLU, ReadValue, ReduceL1, ReduceL2,
    ReduceLogicalAnd, ReduceLogicalOr, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, RegionYolo, Relu,
    ReorgYolo, Reshape, Reverse, ReverseSequence, Roll, Round, STFT, ScaledDotProductAttention, ScatterElementsUpdate,
    ScatterNDUpdate, ScatterUpdate, SearchSorted, SegmentMax, Select, Selu, ShapeOf, ShuffleChannels, Sigmoid, Sign,
    Sin, Sinh, Slice, SliceScatter, SoftMax, SoftPlus, SoftSign, Softmax, SpaceToBatch, SpaceToDepth, SparseAttention,
    SparseAttentionIndexer, SparseFillEmptyRows, Split, Sqrt, SquaredDifference, Squeeze, StridedSlice,
    StringTensorPack, StringTensorUnpack, Subtract, Swish, Tan, Tanh, TensorIterator, Tile, TopK, Transpose, Unique,
    Unsqueeze, VariadicSplit, Xor
