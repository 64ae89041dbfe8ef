version: 1
name: onnx-vnni
description: ONNX Runtime on an x86 CPU with VNNI or on Arm, whose int8 kernels do not saturate
extends: onnx
quantization: {saturates: false}
