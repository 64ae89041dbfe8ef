version: 2
name: hexagon-int
description: Qualcomm Hexagon without float, as in the Snapdragon 778G, through ONNX Runtime's QNN provider
extends: hexagon
source: runs of onnxruntime-qnn 2.7.0 (QAIRT 2.51) for the SM7325
chip: 35
quantization: {required: true}

every_op:
  - when:
      op:
        [AveragePool, BatchNormalization, Conv, ConvTranspose, DepthToSpace, GRU, GlobalAveragePool, GlobalMaxPool,
         GridSample, InstanceNormalization, LRN, LSTM, MaxPool, Resize, SpaceToDepth, Upsample]
    between_quantizers: true
    effect: fails
    note: the provider claims this layer, and then cannot build it in float
  - unless:
      op: [Cast, Constant, DequantizeLinear, Dropout, Flatten, Identity, QLinearConv, QLinearMatMul, QuantizeLinear,
           Reshape, Shape, Squeeze, Transpose, Unsqueeze]
    between_quantizers: true

fuses:
  GELU: []
  GELU of a halved input: []
  GELU with a halved gate: []

ops:
  ConvInteger, DynamicQuantizeLinear, MatMulInteger, ReduceL2: false
  CumSum:
    - {activations: {rank: {max: 4}}, exclusive: 0, reverse: 0, input1: {constant: true}}
    - {input: {type: [int32, int64]}, effect: wrong}
