"""Suppression whose settings are inputs, and RoiAlign with as many sampling points as each box needs."""

import numpy as np
import openvino
import openvino.opset9 as ops
import pytest
from support.every_format import check_every_format
from support.onnx_importing import floats, int64s, node, save
from support.tflite_models import Graph
from support.tflite_models import save as save_tflite

# Overlaps of exactly 0.5 and 1 occur among the boxes, so these tell "above" from "at least".
SETTINGS = [(9, 0.5, 0.1), (9, 0.0, 0.0), (20, 1.0, -1.0), (2, 0.25, 0.3), (9, 0.75, 0.6)]


def boxes_and_scores(batches, classes):
    random = np.random.default_rng([batches, classes])
    corners = random.integers(0, 4, (batches, 12, 2))
    boxes = np.concatenate([corners, corners + random.integers(1, 4, corners.shape)], 2).astype(np.float32)
    boxes[:, :3] = [[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 2]]
    boxes[:, 3:5] = [[1, 1, 1, 1], [0, 1, 2, 1]]  # without an area
    scores = random.uniform(0, 0.9, (batches, classes, 12)).astype(np.float32)
    scores[..., :3] = [0.99, 0.98, 0.97]
    return boxes, scores


@pytest.mark.parametrize(("batches", "classes", "dynamic"), [(1, 1, []), (2, 3, []), (2, 2, [0])])
def test_suppression_from_onnx(tmp_path, batches, classes, dynamic):
    boxes, scores = boxes_and_scores(batches, classes)
    calls = [
        [scores, boxes, int64s(most), np.float32([overlap]), np.float32([least])] for most, overlap, least in SETTINGS
    ]
    inputs = dict(zip(["scores", "boxes", "most", "overlap", "least"], calls[0], strict=True))
    layer = node("NonMaxSuppression", "boxes,scores,most,overlap,least")
    check_every_format(save(tmp_path, [layer], inputs, dynamic=dynamic), calls)


def test_suppression_from_tflite(tmp_path):
    boxes, scores = boxes_and_scores(1, 1)
    boxes[..., 2:] += 1  # LiteRT would list a box without an area over and over
    graph = Graph()
    inputs = [graph.input(np.float32, shape) for shape in ([12, 4], [12], [], [])]
    outputs = [graph.tensor(np.int32, [9]), graph.tensor(np.int32)]
    graph.output(*graph.add("NON_MAX_SUPPRESSION_V4", [*inputs[:2], graph.constant(9), *inputs[2:]], outputs))
    calls = [[boxes[0], scores[0, 0], np.float32(overlap), np.float32(least)] for _, overlap, least in SETTINGS]
    check_every_format(save_tflite(tmp_path / "model.tflite", graph), calls)


def test_suppression_from_ir(tmp_path):
    boxes, scores = boxes_and_scores(1, 2)
    calls = [
        [boxes, scores, np.int64(most), np.float32(overlap), np.float32(least)] for most, overlap, least in SETTINGS
    ]
    inputs = [ops.parameter(value.shape, value.dtype) for value in calls[0]]
    kept = ops.non_max_suppression(*inputs, sort_result_descending=False).output(0)
    openvino.save_model(openvino.Model([kept], inputs), tmp_path / "model.xml", compress_to_fp16=False)
    check_every_format(tmp_path / "model.xml", calls)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_adaptive_roi_align(tmp_path, mode, coordinates, dynamic):
    corners = np.random.default_rng(0).uniform(-4, 30, (6, 2))
    ordinary = np.concatenate([corners, corners + np.random.default_rng(1).uniform(0.5, 30, (6, 2))], 1)
    # Empty, flat, and with sides that are whole multiples of the bins.
    special = [[0, 0, 0, 0], [3, 4, 9, 4], [2, 2, 30, 14], [1, 1, 15, 19], [0, 0, 42, 6], [5, 5, 5.5, 5.5]]
    calls = [[np.float32(boxes), floats(2, 3, 14, 17)] for boxes in (ordinary, special)]
    if dynamic:
        calls += [[calls[0][0][:count], calls[0][1]] for count in (0, 1)]
    calls = [[boxes, x, np.arange(len(boxes)) % 2] for boxes, x in calls]
    attributes = {"output_height": 3, "output_width": 7, "spatial_scale": 0.5, "sampling_ratio": 0}
    layer = node("RoiAlign", "x,boxes,images", mode=mode, coordinate_transformation_mode=coordinates, **attributes)
    inputs = dict(zip(["boxes", "x", "images"], calls[0], strict=True))
    source = save(tmp_path, [layer], inputs, opset=17, dynamic={"boxes": [0], "images": [0]} if dynamic else {})
    check_every_format(source, calls)
