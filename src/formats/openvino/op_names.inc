// Each op, with the attributes of all its versions. scripts/op-names writes this file.
R"(
Abs:
Acos:
Acosh:
AdaptiveAvgPool:
AdaptiveMaxPool: index_element_type
Add: auto_broadcast
Asin:
Asinh:
Assign: variable_id
Atan:
Atanh:
AvgPool: auto_pad dilations exclude-pad kernel pads_begin pads_end rounding_type strides
BGRtoNV12: single_plane
BatchNormInference: epsilon
BatchToSpace:
BinaryConvolution: auto_pad dilations mode pad_value pads_begin pads_end strides
BitwiseAnd: auto_broadcast
BitwiseLeftShift: auto_broadcast
BitwiseNot:
BitwiseOr: auto_broadcast
BitwiseRightShift: auto_broadcast
BitwiseXor: auto_broadcast
Broadcast: mode
Bucketize: output_type with_right_bound
CTCGreedyDecoder: ctc_merge_repeated
CTCGreedyDecoderSeqLen: classes_index_type merge_repeated sequence_length_type
CTCLoss: ctc_merge_repeated preprocess_collapse_repeated unique
Ceiling:
Clamp: max min
Col2Im: dilations pads_begin pads_end strides
Concat: axis
Convert: destination_type
ConvertLike:
ConvertPromoteTypes: promote_unsafe pytorch_scalar_promotion u64_integer_promotion_target
Convolution: auto_pad dilations pads_begin pads_end strides
ConvolutionBackpropData: auto_pad dilations output_padding pads_begin pads_end strides
Cos:
Cosh:
CumSum: exclusive reverse
DFT:
DeformableConvolution: auto_pad bilinear_interpolation_pad deformable_group dilations group pads_begin pads_end strides
DeformablePSROIPooling: group_size mode output_dim part_size spatial_bins_x spatial_bins_y spatial_scale trans_std
DepthToSpace: block_size mode
DetectionOutput: background_label_id clip_after_nms clip_before_nms code_type confidence_threshold decrease_label_id
  input_height input_width keep_top_k nms_threshold normalized num_classes objectness_score share_location top_k
  variance_encoded_in_target
Divide: auto_broadcast m_pythondiv
Einsum: equation
Elu: alpha
EmbeddingBagOffsets: reduction
EmbeddingBagOffsetsSum:
EmbeddingBagPacked: reduction
EmbeddingBagPackedSum:
EmbeddingSegmentsSum:
Equal: auto_broadcast
Erf:
ErfInv:
Exp:
ExperimentalDetectronDetectionOutput: class_agnostic_box_regression deltas_weights max_delta_log_wh
  max_detections_per_image nms_threshold num_classes post_nms_count score_threshold
ExperimentalDetectronGenerateProposalsSingleImage: min_size nms_threshold post_nms_count pre_nms_count
ExperimentalDetectronPriorGridGenerator: flatten h stride_x stride_y w
ExperimentalDetectronROIFeatureExtractor: aligned output_size pyramid_scales sampling_ratio
ExperimentalDetectronTopKROIs: max_rois
ExtractImagePatches: auto_pad rates sizes strides
Eye: output_type
FakeConvert: destination_type
FakeQuantize: auto_broadcast levels
Floor:
FloorMod: auto_broadcast
GRN: bias
GRUCell: activations activations_alpha activations_beta clip hidden_size linear_before_reset
GRUSequence: activations activations_alpha activations_beta clip direction hidden_size linear_before_reset
Gather: batch_dims
GatherElements: axis
GatherND: batch_dims
GatherTree:
Gelu: approximation_mode
GenerateProposals: min_size nms_eta nms_threshold normalized post_nms_count pre_nms_count roi_num_type
Greater: auto_broadcast
GreaterEqual: auto_broadcast
GridSample: align_corners mode padding_mode
GroupConvolution: auto_pad dilations pads_begin pads_end strides
GroupConvolutionBackpropData: auto_pad dilations output_padding pads_begin pads_end strides
GroupNormalization: epsilon num_groups
GroupedMatMul:
HSigmoid:
HSwish:
HardSigmoid:
Histc: bins max min preserve_input_type
I420toBGR:
I420toRGB:
IDFT:
IRDFT:
ISTFT: center normalized
Identity:
If:
Interpolate: align_corners antialias axes coordinate_transformation_mode cube_coeff mode nearest_mode pads_begin
  pads_end shape_calculation_mode
Inverse: adjoint
IsFinite:
IsInf: detect_negative detect_positive
IsNaN:
LRN: alpha beta bias size
LSTMCell: activations activations_alpha activations_beta clip hidden_size input_forget weights_format
LSTMSequence: activations activations_alpha activations_beta clip direction hidden_size
Less: auto_broadcast
LessEqual: auto_broadcast
Log:
LogSoftmax: axis
LogicalAnd: auto_broadcast
LogicalNot:
LogicalOr: auto_broadcast
LogicalXor: auto_broadcast
Loop:
MVN: across_channels eps eps_mode normalize_variance reduction_axes
MatMul: transpose_a transpose_b
MatrixNms: background_class decay_function gaussian_sigma keep_top_k nms_top_k normalized output_type post_threshold
  score_threshold sort_result_across_batch sort_result_type
MaxPool: auto_pad axis dilations index_element_type kernel pads_begin pads_end rounding_type strides
Maximum: auto_broadcast
Minimum: auto_broadcast
Mish:
Mod: auto_broadcast
MulticlassNms: background_class iou_threshold keep_top_k nms_eta nms_top_k normalized output_type score_threshold
  sort_result_across_batch sort_result_type
Multinomial: convert_type global_seed log_probs op_seed with_replacement
Multiply: auto_broadcast
NMSRotated: clockwise output_type sort_result_descending
NV12toBGR:
NV12toRGB:
Negative:
NonMaxSuppression: box_encoding output_type sort_result_descending
NonZero: output_type
NormalizeL2: eps eps_mode
NotEqual: auto_broadcast
OneHot: axis negative_indices_mode
PRelu:
PSROIPooling: group_size mode output_dim spatial_bins_x spatial_bins_y spatial_scale
Pad: pad_mode
Power: auto_broadcast
PriorBox: aspect_ratio clip density fixed_ratio fixed_size flip max_size min_max_aspect_ratios_order min_size offset
  scale_all_sizes step variance
PriorBoxClustered: clip height offset step step_h step_w variance width
Proposal: base_size box_coordinate_scale box_size_scale clip_after_nms clip_before_nms feat_stride framework min_size
  nms_thresh normalize post_nms_topn pre_nms_topn ratio scale
QSAPrepare: epsilon key_block_size
RDFT:
RGBtoNV12: single_plane
RNNCell: activations activations_alpha activations_beta clip hidden_size
RNNSequence: activations activations_alpha activations_beta clip direction hidden_size
ROIAlign: aligned_mode mode pooled_h pooled_w sampling_ratio spatial_scale
ROIAlignRotated: clockwise_mode pooled_h pooled_w sampling_ratio spatial_scale
ROIPooling: method output_roi output_size pooled_h pooled_w spatial_scale
RandomUniform: alignment global_seed op_seed output_type
Range: output_type
ReadValue: variable_id variable_shape variable_type
ReduceL1: keep_dims
ReduceL2: keep_dims
ReduceLogicalAnd: keep_dims
ReduceLogicalOr: keep_dims
ReduceMax: keep_dims
ReduceMean: keep_dims
ReduceMin: keep_dims
ReduceProd: keep_dims
ReduceSum: keep_dims
RegionYolo: anchors axis classes coords do_softmax end_axis mask num
Relu:
ReorgYolo: stride
Reshape: special_zero
Reverse: mode
ReverseSequence: batch_axis seq_axis
Roll:
Round: mode
STFT: transpose_frames
ScaledDotProductAttention: causal
ScatterElementsUpdate: reduction use_init_val
ScatterNDUpdate: reduction
ScatterUpdate:
SearchSorted: output_type right_mode
SegmentMax: fill_mode
Select: auto_broadcast
Selu:
ShapeOf: output_type
ShuffleChannels: axis group
Sigmoid:
Sign:
Sin:
Sinh:
Slice:
SliceScatter:
SoftPlus:
SoftSign:
Softmax: axis
SpaceToBatch:
SpaceToDepth: block_size mode
SparseAttention: causal key_block_size query_block_size
SparseAttentionIndexer: key_block_size num_selection_heads token_budget
SparseFillEmptyRows:
Split: num_splits
Sqrt:
SquaredDifference: auto_broadcast
Squeeze: allow_axis_skip
StridedSlice: begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask
StringTensorPack:
StringTensorUnpack:
Subtract: auto_broadcast
Swish:
Tan:
Tanh:
TensorIterator:
Tile:
TopK: axis index_element_type mode sort stable
Transpose:
Unique: count_element_type index_element_type sorted
Unsqueeze:
VariadicSplit:
Xor: auto_broadcast
)"
