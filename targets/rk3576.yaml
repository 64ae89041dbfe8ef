version: 2
name: rk3576
description: The NPU of Rockchip's RK3576, through rknn-toolkit2
extends: rk3588
chip: rk3576

shared:
  - &better_rank4 {activations: {rank: {max: 4}}, effect: avoided}
  - &activations [Relu, LeakyRelu, Sigmoid, Tanh]

# It takes some layers that the RK3588 does not, such as a Softmax or Transpose of more than 8,192 cells.
ops:
  ConvTranspose: true
  Softmax, Sub, Transpose: *better_rank4
  Sub: {activations: {type: {none_of: [int64]}}, effect: refused}
  ReduceMax: {axes: 1, input: {rank: [3, 4], type: {none_of: [int32, int64]}}, effect: refused}
  Transpose:
    - {merged_rank: {max: 4}, input: {type: {none_of: [int32, int64, bool]}}, effect: refused}
    - when: {input: {rank: {min: 5}, made_by: *activations}, output: {used_by: *activations}}
      allowed: false
      note: the toolkit may never finish
