"""Tiny seeded models with the ports, the decoding and the metadata of Ultralytics' exports."""

import numpy as np
import onnx

from support.tiny_nets import Case

CLASSES, MASKS, POINTS, STRIDE, DETECTIONS = 3, 4, 2, 8, 5


def _candidates(net, features, task, grid):
    """[1, 4 + classes + extras, cells], with boxes and points in pixels."""

    def branch(channels):
        return net.Reshape(net.Conv(features, net.w(channels, 8, 1, 1)), [0, channels, -1])

    anchors = (np.indices(grid)[::-1].reshape(1, 2, -1) + 0.5).astype(np.float32)
    strides = np.full((1, anchors.shape[2]), STRIDE, np.float32)
    before, after = (net.Mul(net.Sigmoid(branch(2)), 2.0) for _ in range(2))
    low, high = net.Sub(anchors, before), net.Add(anchors, after)
    boxes = net.Concat(net.Div(net.Add(low, high), 2.0), net.Sub(high, low), axis=1)
    parts = [net.Mul(boxes, strides), net.Sigmoid(branch(CLASSES))]
    if task == "segment":
        parts.append(net.Mul(branch(MASKS), 10.0))
    if task == "obb":
        parts.append(net.Sigmoid(branch(1)))
    if task == "pose":
        raw = net.Reshape(branch(POINTS * 3), [0, POINTS, 3, -1])
        places = net.Mul(net.Add(net.Slice(raw, [0], [2], [2]), anchors), strides)
        points = net.Concat(places, net.Sigmoid(net.Slice(raw, [2], [3], [2])), axis=2)
        parts.append(net.Reshape(points, [0, POINTS * 3, -1]))
    return net.Concat(*parts, axis=1)


def _detections(net, candidates):
    """Some of the candidates as rows: a box, a score, a class, and the extras."""
    rows = net.Slice(net.Transpose(candidates, perm=[0, 2, 1]), [-DETECTIONS], [2**31], [1])
    scores = net.Slice(rows, [4], [4 + CLASSES], [2])
    classes = np.arange(DETECTIONS, dtype=np.float32).reshape(1, -1, 1)
    parts = [net.Slice(rows, [0], [4], [2]), net.ReduceMax(scores, axes=[2]), classes]
    return net.Concat(*parts, net.Slice(rows, [4 + CLASSES], [2**31], [2]), axis=2)


def save(path, task="detect", size=(64, 96), end2end=False, dynamic_batch=False, **metadata):
    def build(net):
        pictures = net.fed(np.zeros((1, 3, *size), np.float32), ("batch" if dynamic_batch else 1, 3, *size))
        pooled = net.MaxPool(pictures, kernel_shape=[4, 4], strides=[4, 4])
        features = net.Tanh(net.Conv(pooled, net.w(8, 3, 2, 2), strides=[2, 2]))
        if task == "classify":
            return net.Softmax(net.MatMul(net.Flatten(net.GlobalAveragePool(features)), net.w(8, CLASSES)))
        candidates = _candidates(net, features, task, [side // STRIDE for side in size])
        outputs = [_detections(net, candidates) if end2end else candidates]
        return [*outputs, net.Conv(features, net.w(MASKS, 8, 1, 1))] if task == "segment" else outputs

    model = Case(build)()
    entries = {
        "author": "Ultralytics",
        "stride": STRIDE,
        "task": task,
        "batch": 1,
        "imgsz": list(size),
        "names": {0: "cat", 1: "it's: #1", 2: "käfer"},
        "args": {"batch": 1, "nms": False, "dynamic": dynamic_batch},
        "channels": 3,
        "end2end": end2end,
    }
    entries |= ({"kpt_shape": [POINTS, 3]} if task == "pose" else {}) | metadata
    onnx.helper.set_model_props(model, {key: str(value) for key, value in entries.items()})
    onnx.save(model, path)
    return path
