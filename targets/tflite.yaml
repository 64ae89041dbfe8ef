version: 1
name: tflite
description: TFLite's builtin ops, as LiteRT runs them on a CPU
format: tflite
source: LiteRT's schema and kernels
