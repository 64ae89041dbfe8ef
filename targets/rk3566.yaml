version: 2
name: rk3566
description: The NPU of Rockchip's RK3566, through rknn-toolkit2
extends: rk3588
chip: rk3566

ops:
  Softmax: {allowed: false, effect: refused, note: only the CPU has a kernel for it}
  Transpose:
    - {merged_rank: {max: 4}, effect: refused}
    - unless: {input: {dequantized_from: [int8, uint8]}}
      merged_rank: {max: 1}
      effect: refused
      note: in float16 the NPU can move little more than axes of size 1
    - {activations: {rank: {max: 4}}, effect: avoided}
    - when: {input: {rank: {min: 5}, made_by: &activations [Relu, LeakyRelu, Sigmoid, Tanh]}, output: {used_by: *activations}}
      allowed: false
      note: the toolkit may never finish
