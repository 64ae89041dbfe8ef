version: 1
name: tvm-2019
description: the TFLite importer of Apache TVM's Relay, as of June 2019
format: tflite
source: TVM's relay/frontend/tflite.py at commit 59d8ba8
grade: documented

every_op:
  - tensors: {quantized: false}
    note: this importer reads no quantized models
    fix: Dequantize the model with --quantize none.
  - activations: {type: [float32, int32, int64, uint8, int8, int16]}
  - when: {domain: custom}
    allowed: false
    note: this importer reads no custom ops
    fix: Cut the model before it, and run the tail on the host.
  - inputs:
      when: {made_by: input}
      dynamic_axes: {one_of: [0]}
    fix: Fix the sizes with --shape.

ops:
  ADD, SUB, MUL, DIV, POW, MAXIMUM, MINIMUM, CONCATENATION, SQUEEZE, LOGISTIC, AVERAGE_POOL_2D, MAX_POOL_2D:
  CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED:
    filter: {constant: true, type: float32}
    bias: {constant: true}
  CONV_2D: {version: {max: 5}, note: this importer has no grouped convolution}
  RESHAPE, PAD: {input1: {constant: true}}
  SOFTMAX: {beta: 1, effect: wrong, grade: unverified}
