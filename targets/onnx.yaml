version: 1
name: onnx
description: ONNX, as ONNX Runtime runs it on a CPU
format: onnx
source: the ONNX operator schemas
