// Each op, with the attributes of all its versions. scripts/op-names writes this file.
R"(
Abs: consumed_inputs
Acos:
Acosh:
Add: axis broadcast consumed_inputs
Affine: alpha beta
AffineGrid: align_corners
And: axis broadcast
ArgMax: axis keepdims select_last_index
ArgMin: axis keepdims select_last_index
ArrayFeatureExtractor:
Asin:
Asinh:
Atan:
Atanh:
Attention: do_rotary is_causal kv_num_heads left_window_size mask_filter_value num_heads past_present_share_buffer
  q_num_heads qk_matmul_output_mode qkv_hidden_sizes right_window_size rotary_embedding_dim scale softcap
  softmax_precision unidirectional
AttnLSTM: activation_alpha activation_beta activations clip direction hidden_size input_forget
AveragePool: auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides
BatchNormalization: consumed_inputs epsilon is_test momentum spatial training_mode
BeamSearch: decoder decoder_start_token_id early_stopping encoder eos_token_id init_decoder model_type
  no_repeat_ngram_size pad_token_id vocab_size
Bernoulli: dtype seed
BiasAdd:
BiasDropout: seed
BiasGelu:
BiasSoftmax: axis is_inner_broadcast
BiasSplitGelu:
BifurcationDetector: max_ngram_size min_ngram_size
Binarizer: threshold
BitCast: to
BitShift: direction
BitmaskBiasDropout: seed
BitmaskDropout: seed
BitwiseAnd:
BitwiseNot:
BitwiseOr:
BitwiseXor:
BlackmanWindow: output_datatype periodic
BranchwiseRMSNorm: epsilon num_branches
CDist: metric
Cast: round_mode saturate to
CastLike: round_mode saturate
CastMap: cast_to map_form max_map
CategoryMapper: cats_int64s cats_strings default_int64 default_string
CausalConvWithState: activation channels_last dilation input_channel_offset input_channels ndim state_channels_last
  state_length state_update_capacity state_window
Ceil: consumed_inputs
Celu: alpha
CenterCropPad: axes
Clip: consumed_inputs max min
Col2Im: dilations pads strides
ComplexMul:
ComplexMulConj:
Compress: axis
Concat: axis
ConcatFromSequence: axis new_axis
Constant: sparse_value value value_float value_floats value_int value_ints value_string value_strings
ConstantOfShape: value
Conv: auto_pad dilations group kernel_shape pads strides
ConvInteger: auto_pad dilations group kernel_shape pads strides
ConvStateReplay:
ConvTranspose: auto_pad dilations group kernel_shape output_padding output_shape pads strides
ConvTransposeWithDynamicPads: auto_pad dilations group kernel_shape output_padding strides
Cos:
Cosh:
Crop: border scale
CropAndResize: extrapolation_value mode
CumProd: exclusive reverse
CumSum: exclusive reverse
DFT: axis inverse onesided
DecoderAttention: mask_filter_value num_heads
DecoderMaskedMultiHeadAttention: mask_filter_value num_heads output_qk past_present_share_buffer scale
DecoderMaskedSelfAttention: do_rotary mask_filter_value num_heads past_present_share_buffer scale
DeformConv: dilations group kernel_shape offset_group pads strides
DepthToSpace: blocksize mode
DequantizeBFP: bfp_type block_dim dtype
DequantizeLinear: axis block_size output_dtype
DequantizePacked: format output_dtype shape
DequantizeWithOrder: order_input order_output to
Det:
DictVectorizer: int64_vocabulary string_vocabulary
DisentangledAttention_TRT: factor span
Div: axis broadcast consumed_inputs
Dropout: consumed_inputs is_test ratio seed
DynamicQuantizeLSTM: activation_alpha activation_beta activations clip direction hidden_size input_forget
DynamicQuantizeLinear:
DynamicQuantizeMatMul:
DynamicSlice:
DynamicSparseAttention: attention_mode auxiliary_kv_shared do_rotary is_causal kv_num_heads local_window_size num_heads
  output_bf16 qk_norm_epsilon rotary_interleaved rotary_offset scale selected_kv_source smooth_softmax
DynamicTimeWarping:
EPContext: embed_mode ep_cache_context ep_sdk_version hardware_architecture main_context max_size notes
  onnx_model_filename partition_name source
EfficientNMS_TRT: background_class box_coding iou_threshold max_output_boxes plugin_version score_activation
  score_threshold
Einsum: equation
Elu: alpha consumed_inputs
EmbedLayerNormalization: epsilon mask_index_type
EngramGate: epsilon
Equal: axis broadcast
Erf:
Exp: consumed_inputs
Expand:
ExpandDims:
Expm1:
EyeLike: dtype k
FastGelu:
FeatureVectorizer: inputdimensions
Flatten: axis
Floor: consumed_inputs
FusedConv: activation activation_params auto_pad dilations group kernel_shape pads strides
FusedGemm: activation activation_alpha activation_beta activation_gamma alpha beta transA transB
FusedMatMul: alpha transA transB transBatchA transBatchB
FusedMatMulActivation: activation activation_alpha activation_axis activation_beta activation_gamma alpha transA transB
  transBatchA transBatchB
GRU: activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset output_sequence
GRUUnit: drop_states
GatedAdd:
GatedDeltaNet: beta_activation chunk_size gate_activation gate_lower_bound qk_l2_norm scale state_update_capacity
  update_rule
GatedDeltaNetStateReplay:
GatedRMSNorm: activation epsilon
GatedRelativePositionBias: num_heads
Gather: axis
GatherBlockQuantized: bits block_size gather_axis quantize_axis
GatherElements: axis
GatherND: batch_dims
GatherPacked: K output_dtype packed_type
GeGLU: approximate
Gelu: approximate
Gemm: alpha beta broadcast transA transB
GemmFastGelu:
GemmFloat8: activation alpha beta dtype transA transB
GemmaRotaryEmbedding:
GivenTensorFill: extra_shape input_as_shape shape values
GlobalAveragePool:
GlobalLpPool: p
GlobalMaxPool:
Greater: axis broadcast
GreaterOrEqual:
GreedySearch: decoder decoder_start_token_id encoder eos_token_id init_decoder model_type no_repeat_ngram_size
  pad_token_id vocab_size
GridSample: align_corners mode padding_mode
GroupNorm: activation channels_last epsilon groups
GroupNormalization: epsilon num_groups stash_type
GroupQueryAttention: causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads local_window_size
  num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax
  softcap v_quant_type
GroupedMatMul: transB
HammingWindow: alpha beta output_datatype periodic
HannWindow: output_datatype periodic
HardSigmoid: alpha beta consumed_inputs
HardSwish:
Hardmax: axis
HyperConnectionLowRankMix: epsilon gate_div gate_mul num_branches reduction_scale silu_alpha
HyperConnectionPostMix: num_branches
HyperConnectionPreMix: num_branches reduction_scale
Identity:
If: else_branch then_branch
ImageDecoder: pixel_format
ImageScaler: bias scale
Imputer: imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64
InstanceNormalization: consumed_inputs epsilon
Inverse:
Irfft: normalized onesided signal_ndim
IsAllFinite: isinf_only isnan_only
IsInf: detect_negative detect_positive
IsNaN:
LRN: alpha beta bias size
LSTM: activation_alpha activation_beta activations clip direction hidden_size input_forget layout output_sequence
LabelEncoder: classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s
  keys_strings keys_tensor values_floats values_int64s values_strings values_tensor
LayerNormalization: axis epsilon stash_type
LeakyRelu: alpha consumed_inputs
Less: axis broadcast
LessOrEqual:
LinearAttention: chunk_size kv_num_heads q_num_heads scale state_window update_rule v_num_heads
LinearAttentionGate:
LinearClassifier: classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform
LinearRegressor: coefficients intercepts post_transform targets
Log: consumed_inputs
Log1p:
LogCumSumExp: axis
LogSoftmax: axis
LongformerAttention: num_heads window
Loop: body
LpNormalization: axis p
LpPool: auto_pad ceil_mode dilations kernel_shape p pads strides
MRotaryEmbedding: interleaved is_packed_batching mrope_layout mrope_section num_heads rotary_embedding_dim scale
Mamba2Verify: d_state epsilon head_dim heads n_groups time_step_min
MatMul:
MatMulBlockQuantizedFp4Weight: block_size
MatMulBlockQuantizedFp8Weight: block_size
MatMulBnb4: K N block_size quant_type training_mode transB
MatMulFpQ4: blk_quant_type
MatMulInteger:
MatMulInteger16:
MatMulIntegerToFloat:
MatMulNBits: K N accuracy_level bits block_size weight_prepacked
MatMulNBitsMlp: K N accuracy_level activation bits block_size epsilon
MatMulNBitsQLoRA: K N accuracy_level bits block_size lora_bits lora_block_size
MatMulNBitsQkv: K Nkv Nq accuracy_level bits block_size epsilon
MatMulPacked: K N activation_type packed_type
Max: consumed_inputs
MaxPool: auto_pad ceil_mode dilations kernel_shape pads storage_order strides
MaxRoiPool: pooled_shape spatial_scale
MaxUnpool: kernel_shape pads strides
MaxpoolWithMask: auto_pad kernel_shape pads storage_order strides
Mean: consumed_inputs
MeanVarianceNormalization: across_channels axes epsilon normalize_variance
MelWeightMatrix: output_datatype
MemcpyFromHost:
MemcpyToHost:
Min: consumed_inputs
Mish:
MoE: activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion swiglu_limit
  swiglu_limit_after_activation use_sparse_mixer
MoEGroupRouter: group_topk n_group router_sentinel top_k topk_group
MoEPacked: activation_type down_type gate_type k normalize_routing_weights routed_scaling_factor routing_epsilon up_type
Mod: fmod
Mul: axis broadcast consumed_inputs
MulInteger:
MultiHeadAttention: mask_filter_value num_heads scale unidirectional
MultilevelCropAndResize_TRT: image_size plugin_version pooled_size
Multinomial: dtype sample_size seed
MurmurHash3: positive seed
NGramHashMapping: max_ngram_size n_head_per_ngram pad_id reset_on_eos
NGramRepeatBlock: ngram_size
Neg: consumed_inputs
NegativeLogLikelihoodLoss: ignore_index reduction
NhwcConv: auto_pad dilations group kernel_shape pads strides
NhwcFusedConv: activation activation_params auto_pad dilations group kernel_shape pads strides
NhwcMaxPool: auto_pad ceil_mode dilations kernel_shape pads strides
NonMaxSuppression: center_point_box
NonZero:
Normalizer: norm
Not:
OneHot: axis
OneHotEncoder: cats_int64s cats_strings zeros
Optional: type
OptionalGetElement:
OptionalHasElement:
Or: axis broadcast
PRelu: consumed_inputs
Pack: axis bits group_size output_type radix
PackedAttention: num_heads qkv_hidden_sizes scale
PackedMultiHeadAttention: mask_filter_value num_heads scale
PackedSparseAttentionIndexer: compress_ratio epsilon head_weight_scale index_topk indexshare_state_policy
  max_output_entries policy_mode scale state_capacity state_update_capacity token_budget
PackedSparseAttentionIndexerMerge: max_output_entries policy_mode
Pad: mode paddings pads value
PagedAttention: do_rotary is_causal k_cache_dtype k_quant_type kv_cache_layout kv_num_heads local_window_size num_heads
  qk_norm_epsilon rotary_interleaved rotary_offset scale softcap v_cache_dtype v_head_size v_quant_type
ParametricSoftplus: alpha beta
Pow: axis broadcast
PyramidROIAlign_TRT: plugin_version pooled_size
QAttention: do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional
QEmbedLayerNormalization: epsilon
QGemm: alpha transA transB
QLinearAdd:
QLinearAveragePool: auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides
QLinearConcat: axis
QLinearConv: auto_pad channels_last dilations group kernel_shape pads strides
QLinearGlobalAveragePool: channels_last
QLinearLeakyRelu: alpha
QLinearMatMul:
QLinearMul:
QLinearReduceMean: axes keepdims
QLinearSigmoid:
QLinearSoftmax: axis opset
QLinearWhere:
QMoE: accuracy_level activation_alpha activation_beta activation_type block_size expert_weight_bits
  fc1_expert_weight_bits fc2_expert_weight_bits fc3_expert_weight_bits k normalize_routing_weights quant_type
  swiglu_fusion swiglu_limit swiglu_limit_after_activation use_sparse_mixer weights_prepacked
QOrderedAttention: num_heads order_input order_output order_weight qkv_hidden_sizes unidirectional
QOrderedGelu: order_X order_Y
QOrderedLayerNormalization: axis epsilon order_X order_Y
QOrderedLongformerAttention: num_heads order_global_weight order_input order_output order_weight window
QOrderedMatMul: order_A order_B order_Y
QuantizeBFP: bfp_type block_dim
QuantizeLinear: axis block_size output_dtype precision saturate
QuantizeWithOrder: order_input order_output
QuickGelu: alpha
RMSNormRotary: epsilon flatten_batch input_start input_width output_fp16 rotary_embedding_dim use_fp32_arithmetic
RMSNormalization: axis epsilon stash_type
RNN: activation_alpha activation_beta activations clip direction hidden_size layout output_sequence
RandomNormal: dtype mean scale seed shape
RandomNormalLike: dtype mean scale seed
RandomUniform: dtype high low seed shape
RandomUniformLike: dtype high low seed
Range: stash_type
Reciprocal: consumed_inputs
ReduceL1: axes keepdims noop_with_empty_axes
ReduceL2: axes keepdims noop_with_empty_axes
ReduceLogSum: axes keepdims noop_with_empty_axes
ReduceLogSumExp: axes keepdims noop_with_empty_axes
ReduceMax: axes keepdims noop_with_empty_axes
ReduceMean: axes keepdims noop_with_empty_axes
ReduceMin: axes keepdims noop_with_empty_axes
ReduceProd: axes keepdims noop_with_empty_axes
ReduceSum: axes keepdims noop_with_empty_axes
ReduceSumInteger: axes keepdims
ReduceSumSquare: axes keepdims noop_with_empty_axes
RegexFullMatch: pattern
RelativePositionBias: is_bidirectional max_distance
Relu: consumed_inputs
RemovePadding:
Reshape: allowzero consumed_inputs shape
Resize: antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value
  keep_aspect_ratio_policy mode nearest_mode
RestorePadding:
ReverseSequence: batch_axis time_axis
Rfft: normalized onesided signal_ndim
RoiAlign: coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale
RotaryEmbedding: interleaved is_packed_batching num_heads rotary_embedding_dim scale
Round:
RouterGateUpProj: activation activation_alpha activation_beta limit router_size
STFT: onesided
SVMClassifier: classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform prob_a prob_b
  rho support_vectors vectors_per_class
SVMRegressor: coefficients kernel_params kernel_type n_supports one_class post_transform rho support_vectors
SampleOp:
Sampling: custom decoder decoder_start_token_id encoder eos_token_id filter_value init_decoder min_tokens_to_keep
  model_type no_repeat_ngram_size pad_token_id presence_penalty temperature top_p vocab_size
Scale: scale
ScaledSiLU: alpha
ScaledTanh: alpha beta
Scaler: offset scale
Scan: body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions
Scatter: axis
ScatterElements: axis reduction
ScatterND: reduction
Selu: alpha consumed_inputs gamma
SequenceAt:
SequenceConstruct:
SequenceEmpty: dtype
SequenceErase:
SequenceInsert:
SequenceLength:
SequenceMap: body
Shape: end start
Shrink: bias lambd
Sigmoid: consumed_inputs
Sign:
SimplifiedLayerNormalization: axis epsilon stash_type
Sin:
Sinh:
Size:
SkipGroupNorm: activation channels_last epsilon groups
SkipLayerNormalization: epsilon
SkipSimplifiedLayerNormalization: epsilon
Slice: axes ends starts
Snpe: DLC notes snpe_version target_device
Softmax: axis
SoftmaxCrossEntropyLoss: ignore_index reduction
Softplus:
Softsign:
SpaceToDepth: blocksize mode
SparseAttention: do_rotary kv_num_heads num_heads rotary_interleaved scale sparse_block_size
SparseAttentionIndexer: compress_ratio epsilon head_weight_scale index_topk policy_mode scale token_budget
SparsePagedAttention: attention_mode auxiliary_cache_layout auxiliary_kv_shared do_rotary is_causal k_quant_type
  kv_num_heads local_window_size num_heads qk_norm_epsilon rotary_interleaved rotary_offset scale selected_kv_source
  softcap v_quant_type
SparseToDenseMatMul: alpha transA transB
SpeculativePrefixCommit: head_rows
Split: axis num_outputs split
SplitToSequence: axis keepdims
Sqrt: consumed_inputs
Squeeze: axes
StringConcat:
StringNormalizer: case_change_action is_case_sensitive locale stopwords
StringSplit: delimiter maxsplit
Sub: axis broadcast consumed_inputs
Sum: consumed_inputs
SwiGLU: activation_alpha activation_beta alpha limit round_activation
Swish: alpha
Tan:
Tanh: consumed_inputs
TensorScatter: axis mode
TfIdfVectorizer: max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings
  weights
ThresholdedRelu: alpha
Tile:
Tokenizer: mark mincharnum pad_value separators tokenexp
TopK: axis k largest sorted
TorchEmbedding:
Transpose: perm
TransposeMatMul: alpha transA transB
TreeEnsemble: aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs
  nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits
  nodes_trueleafs nodes_truenodeids post_transform tree_roots
TreeEnsembleClassifier: base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights
  class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids nodes_featureids nodes_hitrates
  nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids
  nodes_values nodes_values_as_tensor post_transform
TreeEnsembleRegressor: aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids
  nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids
  nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform target_ids target_nodeids
  target_treeids target_weights target_weights_as_tensor
Trilu: upper
UnfoldTensor: dim size step
Unique: axis sorted
Unpack: axis bits group_size radix
Unsqueeze: axes
Upsample: height_scale mode scales width_scale
VarlenCausalConvWithState: activation delta_offset dilation group_size state_update_capacity
VarlenNGramHashMapping: max_ngram_size n_head_per_ngram pad_id reset_on_eos state_update_capacity
Where:
WhisperBeamSearch: beginning_timestamp_token_id decoder decoder_output_cross_qk decoder_start_token_id early_stopping
  encoder eos_token_id init_decoder model_type no_repeat_ngram_size no_speech_token_id no_timestamps_token_id
  pad_token_id start_of_lm_token_id transcribe_token_id translate_token_id vocab_size
WordConvEmbedding: char_embedding_size conv_window_size embedding_size
Xor: axis broadcast
ZipMap: classlabels_int64s classlabels_strings
)"
