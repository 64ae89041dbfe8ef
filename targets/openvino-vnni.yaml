version: 1
name: openvino-vnni
description: OpenVINO on an x86 CPU with VNNI, whose int8 kernels do not saturate
extends: openvino
quantization: {saturates: false}
