"""A nearest resize of dynamic size reads exactly the same elements as the source, though runtimes round differently."""

import numpy as np
import openvino
import openvino.opset11 as ops
import pytest
from support.every_format import check_every_format
from support.onnx_importing import int64s, node, save
from support.tflite_models import Graph, op_names
from support.tflite_models import save as save_tflite

SIZES = [(size, 75 - size) for size in range(1, 75)]
MODES = [
    ("asymmetric", "floor"),
    ("asymmetric", "ceil"),
    ("half_pixel", "round_prefer_floor"),
    ("pytorch_half_pixel", "round_prefer_ceil"),
    ("align_corners", "round_prefer_floor"),
    ("align_corners", "floor"),
]


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(("coordinates", "rounding"), MODES)
def test_from_onnx(tmp_path, coordinates, rounding):
    mode = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    nodes = [
        node("Resize", "x,,,sizes", "to_fixed", **mode),
        node("Resize", "x,,whole", "by_whole", **mode),
        node("Shape", "x", "shape"),
        node("Resize", "table,,,shape", "from_fixed", **mode),
    ]
    constants = {"sizes": int64s(1, 1, 40, 22), "whole": np.float32([1, 1, 3, 2]), "table": numbered(1, 1, 26, 14)}
    source = save(
        tmp_path, nodes, {"x": numbered(1, 1, 4, 4)}, constants, "to_fixed,by_whole,from_fixed", dynamic=[2, 3]
    )
    check_every_format(source, [[numbered(1, 1, *size)] for size in SIZES], tolerance=0)


@pytest.mark.parametrize("fields", [{}, {"halfPixelCenters": True}, {"alignCorners": True}])
def test_from_tflite(tmp_path, fields):
    graph = Graph()
    x = graph.input(np.float32, [1, -1, -1, 1])
    options = ("ResizeNearestNeighbor", fields)
    graph.output(
        graph.op("RESIZE_NEAREST_NEIGHBOR", [x, graph.constant([41, 22])], np.float32, [1, 41, 22, 1], options=options)
    )
    source = save_tflite(tmp_path / "model.tflite", graph)
    results = check_every_format(source, [[numbered(1, *size, 1)] for size in SIZES], tolerance=0)
    assert op_names(results[".tflite"]) == ["RESIZE_NEAREST_NEIGHBOR"]


@pytest.mark.parametrize(("coordinates", "rounding"), MODES)
def test_from_ir(tmp_path, coordinates, rounding):
    x = ops.parameter([1, 1, -1, -1], np.float32)
    mode = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    y = ops.interpolate(x, int64s(40, 22), "nearest", "sizes", axes=int64s(2, 3), **mode)
    openvino.save_model(openvino.Model([y], [x]), tmp_path / "model.xml", compress_to_fp16=False)
    check_every_format(tmp_path / "model.xml", [[numbered(1, 1, *size)] for size in SIZES], tolerance=0)
