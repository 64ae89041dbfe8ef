version: 1
name: openvino
description: OpenVINO IR v11, as the CPU plugin runs it
format: openvino
source: OpenVINO's operation sets
