"""Detection ops, and MediaPipe's custom ops."""

import numpy as np
from flatbuffers import flexbuffers
from hypothesis import given
from hypothesis import strategies as st
from support.cli import convert, opfit
from support.tflite_importing import check, check_op, randoms, sample
from support.tflite_models import VALID, Graph, op_names, save

from support import vendors

BOXES, CLASSES = 30, 3


def detector(random, background=1, **changes):
    options = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": CLASSES, "detections_per_class": 3}
    options |= {"nms_score_threshold": 0.25, "nms_iou_threshold": 0.4, "y_scale": 10.0, "x_scale": 9.0}
    options |= {"h_scale": 5.0, "w_scale": 4.0} | changes
    graph = Graph()
    codes, scores = graph.input(np.float32, [1, BOXES, 4]), graph.input(np.float32, [1, BOXES, CLASSES + background])
    anchors = graph.constant(random.uniform(0.2, 0.8, [BOXES, 4]).astype(np.float32))
    outputs = [graph.tensor(np.float32) for _ in range(4)]
    op = "TFLite_Detection_PostProcess"
    graph.output(*graph.add(op, [codes, scores, anchors], outputs, custom=flexbuffers.Dumps(options)))
    return graph, [sample(random, [1, BOXES, 4]), random.random([1, BOXES, CLASSES + background], np.float32)]


@given(st.sampled_from([0.0, 0.25, 0.97, 2.0]), st.integers(0, 1), randoms)
def test_regular_detection(threshold, background, random):
    check(*detector(random, background, use_regular_nms=True, nms_score_threshold=threshold), to=["onnx"])


@given(st.integers(1, CLASSES), st.integers(0, 1), randoms)
def test_fast_detection(classes_each, background, random):
    # LiteRT leaves unused rows as they were, so there must be none.
    options = {"max_classes_per_detection": classes_each, "max_detections": 3, "nms_iou_threshold": 0.6}
    check(*detector(random, background, **options), to=["onnx"])


def test_a_score_at_the_threshold_is_kept_and_unused_rows_are_zero(tmp_path):
    graph, (codes, scores) = detector(np.random.default_rng(0))
    scores[:] = 0
    scores[0, 7, 2] = 0.25
    path = convert(save(tmp_path / "model.tflite", graph), tmp_path / "model.onnx")
    boxes, classes, found, count = vendors.run(path, [codes, scores])
    assert (classes.tolist(), found.tolist(), count.tolist()) == ([[1, 0, 0, 0, 0]], [[0.25, 0, 0, 0, 0]], [1])
    assert not boxes[0, 1:].any()


def test_detection_stays_in_tflite(tmp_path):
    source = save(tmp_path / "model.tflite", detector(np.random.default_rng(0))[0])
    assert op_names(convert(source, tmp_path / "out.tflite")) == ["TFLite_Detection_PostProcess"]


@given(st.integers(1, 12), st.sampled_from([0.0, 0.3, 0.7]), randoms)
def test_non_max_suppression(most, overlap, random):
    corners = random.random([10, 2], np.float32)
    inputs = [np.concatenate([corners, corners + np.float32(0.6)], 1), random.random(10, np.float32)]
    check_op("NON_MAX_SUPPRESSION_V4", inputs, [most, overlap, 0.2], [np.int32, np.int32])
    check_op("NON_MAX_SUPPRESSION_V5", inputs, [most, overlap, 0.2, 0.0], [np.int32, np.float32, np.int32])


@given(st.integers(1, 12), randoms)
def test_suppression_with_a_limit_and_a_threshold_given_at_run_time(most, random):
    corners = random.random([10, 2], np.float32)
    inputs = [
        np.concatenate([corners, corners + np.float32(0.6)], 1),
        random.random(10, np.float32),
        np.int32(most),
        np.float32(0.2),
    ]
    graph = Graph()
    boxes, scores, limit, threshold = (graph.input(x.dtype, x.shape) for x in inputs)
    outputs = [graph.tensor(np.int32, [-1]), graph.tensor(np.int32)]
    graph.output(*graph.add("NON_MAX_SUPPRESSION_V4", [boxes, scores, limit, graph.constant(0.4), threshold], outputs))
    check(graph, inputs, to=["onnx"])


@given(st.integers(2, 4), st.integers(2, 5), randoms)
def test_transposed_convolution_with_bias(kernel, size, random):
    x, weights, bias = sample(random, [1, size, size, 2]), sample(random, [3, kernel, kernel, 2]), sample(random, [3])
    shape = [1, 2 * size, 2 * size, 3]
    graph = Graph()
    operands = [graph.input(np.float32, x.shape), graph.constant(weights), graph.constant(bias)]
    graph.output(graph.op("Convolution2DTransposeBias", operands, np.float32, shape, custom=np.int32([1, 2, 2])))
    check(graph, [x], reference=False, to=["tflite"])


@given(randoms)
def test_pooling_with_indices_and_unpooling(random):
    options = np.int32([VALID + 1, 2, 2, 2, 2, 0, 0, 0, 0, 0])
    graph = Graph()
    x = graph.input(np.float32, [1, 4, 6, 3])
    pooled = [graph.tensor(np.float32, [1, 2, 3, 3]) for _ in range(2)]
    graph.add("MaxPoolingWithArgmax2D", [x], pooled, custom=options)
    graph.output(pooled[0], graph.op("MaxUnpooling2D", pooled, np.float32, [1, 4, 6, 3], custom=options))
    check(graph, [sample(random, [1, 4, 6, 3])], reference=False, to=["onnx", "tflite"])


def test_flex_ops_are_refused_by_name(tmp_path):
    graph = Graph()
    graph.output(graph.op("FlexErf", [graph.input(np.float32, [2])], np.float32, [2], custom=b""))
    done = opfit("convert", save(tmp_path / "model.tflite", graph), "-o", tmp_path / "out.onnx", status=1)
    assert "TensorFlow op Erf" in done.stderr + done.stdout
