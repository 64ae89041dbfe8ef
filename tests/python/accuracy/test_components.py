"""Each component against values worked out another way."""

import cv2
import numpy as np
import pytest
from opfit.accuracy import Boxes, Frame
from opfit.accuracy import postprocessors as post
from opfit.accuracy import preprocessors as pre
from opfit.accuracy.adapters import dense, detection, instances, yolo
from opfit.accuracy.converters import CONVERTERS
from opfit.accuracy.data import Meta
from opfit.accuracy.metrics import METRICS
from pycocotools import mask as run_lengths

META = Meta({0: "a", 1: "b", 2: "c"})


def score(name, pairs, **options):
    metric = METRICS.known[name](**options)
    return metric.summarize([metric.measure(*pair, Frame(meta=META)) for pair in pairs], META).value


def assert_boxes(boxes, corners, labels, scores):
    np.testing.assert_allclose(boxes.corners, corners, atol=1e-4)
    np.testing.assert_allclose(boxes.scores, scores, atol=1e-4)
    assert boxes.labels.tolist() == labels


@pytest.mark.parametrize(
    "rule, size",
    [("greater", (10, 15)), ("fit_to_window", (6, 10)), ("height", (6, 10)), ("frcnn_keep_aspect_ratio", (6, 10))],
)
def test_resize_keeps_aspect(rule, size):
    assert pre.resize(np.zeros((20, 30, 3), np.uint8), Frame(), 10, aspect_ratio_scale=rule).shape[:2] == size


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.int32])
def test_channels_are_swapped_and_normalized_in_a_copy(dtype):
    data = np.arange(96).astype(dtype).reshape(4, 8, 3)[::-1, 1::2]
    swapped, normalized = pre.swap_channels(data), pre.normalization(data, Frame(), (1, 2.5, 3), 7)
    np.testing.assert_array_equal(swapped, data[..., ::-1], strict=True)
    np.testing.assert_array_equal(normalized, (data - np.array([1, 2.5, 3])) / 7, strict=True)


def test_crop_and_padding_offsets():
    data = np.arange(25, dtype=np.uint8).reshape(5, 5, 1)
    assert pre.crop(data, Frame(), 2)[0, 0] == 6
    assert pre.crop(data, Frame(), 2, use_pillow=True)[0, 0] == 12
    padded = pre.padding(data, frame := Frame(), stride=8, pad_value=(99,))
    assert frame.padding == (1, 1, 2, 2) and padded[0, 0] == 99 and (padded[1:6, 1:6] == data).all()


@pytest.mark.parametrize("order", ["BHW", "HWB"])
def test_yolo_grids(order):
    grid = np.zeros((2, 2, 2, 7), np.float32)
    grid[0, 1, 1] = [0.5, 0.5, 0, np.log(2), 0.5, 0.1, 0.8]
    array = grid.reshape(2, 2, 14).transpose((2, 0, 1) if order == "BHW" else (0, 1, 2))[None]
    expected = [[0.625, 0, 0.875, 0.5]], [1], [0.4]
    flat = {"y": array.reshape(1, -1)}
    assert_boxes(yolo.yolo_v2(flat, 2, 4, 2, "9,9,.5,.5", 2, output_format=order), *expected)
    options = {"classes": 2, "anchors": "8,16,9,9", "anchor_masks": [[1, 0]], "output_format": order}
    assert_boxes(yolo.yolo_v3({"y": array}, Frame(input_size=(64, 32)), ["y"], **options), *expected)


def test_adapters_of_rows():
    box = [1.0, 2.0, 3.0, 4.0]
    assert_boxes(detection.ssd({"y": np.array([[0, 5, 0.5, *box], [-1] * 7, [0] * 7])}), [box], [5], [0.5])
    rows = {"y": np.array([[*box, 0.5], [*box, 0]])}
    assert_boxes(detection.class_agnostic_detection(rows, scale=(2, 3)), [[2, 6, 6, 12]], [1], [0.5])
    halved = Frame(size=(10, 10), resized=(5, 10))
    assert_boxes(detection.faster_rcnn_onnx({"b": np.array([[*box, 0.5, 7]])}, halved, "b"), [[1, 4, 3, 8]], [7], [0.5])
    faces = {"b": np.array([[box, box]]), "s": np.array([[[0.9, 0.1], [0.2, 0.8]]])}
    assert_boxes(detection.ultra_lightweight_face_detection(faces, "s", "b"), [box], [1], [0.8])
    picked = {"b": np.array([[box]]), "s": np.array([[[0.1], [0.7]]]), "i": np.array([[0, 1, 0], [-1] * 3])}
    assert_boxes(yolo.yolo_v3_onnx(picked, "b", "s", "i"), [[2, 1, 4, 3]], [1], [0.7])


def test_nanodet():
    rows = np.zeros((1, 16, 2 + 4 * 3), np.float32)
    rows[0, 6] = [0, 0.9, *(50 * np.eye(3)[[1, 0, 1, 2]]).ravel()]
    found = detection.nanodet({"y": rows}, Frame(input_size=(32, 32)), 2, reg_max=2, strides=(8,))
    assert_boxes(found, [[8, 8, 24, 24]], [1], [0.9])


def test_masks_are_pasted_and_scored():
    outputs = {"m": np.ones((1, 1, 28, 28)), "d": np.array([[0, 1, 0.9, 0.2, 0.1, 0.6, 1.2]])}
    found = instances.mask_rcnn(outputs, Frame(size=(100, 200)), "m", "d")
    np.testing.assert_allclose(run_lengths.toBbox(found.masks[0]), [40, 10, 80, 90], atol=2)
    record = {"box": [40, 10, 120, 100], "label": 1, "mask": [[40, 10, 120, 10, 120, 100, 40, 100]]}
    metric = METRICS.known["coco_orig_segm_precision"](threshold=0.9)
    measured = metric.measure(Boxes.from_records([record]), found, Frame(size=(100, 200)))
    assert metric.summarize([measured], META).value == pytest.approx(1)


def test_suppression_agrees_with_opencv():
    random = np.random.default_rng(0)
    places, scores, labels = random.uniform(5, 30, (80, 4)), random.random(80), random.integers(0, 3, 80)
    boxes = Boxes(np.hstack([places[:, :2], places[:, :2] + places[:, 2:]]), labels, scores)
    across, within = cv2.dnn.NMSBoxes(places, scores, 0, 0.4), cv2.dnn.NMSBoxesBatched(places, scores, labels, 0, 0.4)
    assert set(post.nms(None, boxes, 0.4, False)[1].scores) == set(scores[across])
    assert set(post.class_aware_nms(None, boxes, 0.4, False)[1].scores) == set(scores[within])


def test_distance_spares_a_neighbour():
    boxes = Boxes([[0, 0, 10, 10], [3, 0, 13, 10]], 0, [0.9, 0.8])  # IoU 0.54, less (9 / 269) ** 0.6
    assert [len(post.diou_nms(None, boxes, limit, False)[1]) for limit in (0.4, 0.41)] == [1, 2]


def test_filter_marks_or_removes():
    boxes = Boxes([[0, 0, 1, 5], [0, 0, 1, 9], [0, 0, 0, 6]], 0)
    options = {"height_range": (5, 9), "is_empty": True}
    assert len(post.filter_boxes(boxes, None, Frame(), "annotation", True, **options)[0]) == 1
    assert post.filter_boxes(boxes, None, Frame(), "annotation", **options)[0].difficult.tolist() == [False, True, True]


def test_mean_average_precision():
    first, second, elsewhere = [0, 0, 10, 10], [20, 20, 30, 30], [50, 50, 60, 60]
    pair = Boxes([first, second, first], [0, 0, 1]), Boxes([first, elsewhere, second], 0, [0.9, 0.8, 0.7])
    assert score("map", [pair]) == pytest.approx((1 + 2 / 3) / 2)
    assert score("map", [pair], integral="11point") == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert score("map", [pair], standard=True) == pytest.approx((1 + 2 / 3) / 4)


def test_coco_precision_is_pycocotools_but_for_its_quirks():
    random, pairs = np.random.default_rng(1), []
    for _ in range(8):
        corners, labels = np.arange(6)[:, None] * 50.0 + [0, 0, 20, 20], random.integers(0, 3, 6)
        pairs.append((Boxes(corners, labels), Boxes(corners + random.uniform(-5, 5, (6, 4)), labels, random.random(6))))
    assert 0.1 < score("coco_precision", pairs) == pytest.approx(score("coco_precision", pairs, standard=True))
    twice = Boxes([[0, 0, 9, 9], [20, 20, 29, 29]], 0), Boxes([[0, 0, 9, 9]] * 2, 0, [0.9, 0.8])
    assert [score("coco_precision", [twice], standard=flag) for flag in (False, True)] == pytest.approx([1, 51 / 101])


def test_segmentation():
    truth, labels = np.array([[0, 0, 1], [1, 1, 255]]), np.array([[0, 1, 1], [1, 1, 2]])
    found = dense.segmentation({"y": np.eye(3)[labels][None]}, Frame(channels_last=True, input_size=(2, 3)))
    assert score("mean_iou", [(truth, found)]) == (1 / 2 + 3 / 4) / 2
    assert score("segmentation_accuracy", [(truth, found)]) == 4 / 5
    doubled = post.resize_segmentation_mask(truth, found, Frame(size=(4, 6)), "all")
    assert score("mean_accuracy", [doubled]) == 3 / 4


def test_depth_metrics_skip_unknown_pixels():
    pair = np.array([[1, 10, np.nan]]), np.array([[2.0, 10, 99]])
    expected = {"rmse": 0.5**0.5, "mae": 0.5, "mape": 0.5, "log10_error": np.log10(2) / 2, "delta": 0.5, "imae": 0.25}
    assert {name: score(name, [pair]) for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(post.align_prediction_depth_map(*pair)[1][0, :2], [1, 10])


def test_picture_quality():
    first, second = np.random.default_rng(2).integers(0, 256, (2, 11, 11, 3), np.uint8)
    assert score("psnr", [(first, second)], scale_border=0, standard=True) == pytest.approx(cv2.PSNR(first, second))
    red = np.zeros((9, 9, 3)) + [255, 0, 0]
    assert score("psnr", [(red, 0 * red)]) == pytest.approx(-20 * np.log10(65.738 / 256))
    x, y, bell = first[..., 0], second[..., 0], np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    for standard, weights in ((False, np.ones(121)), (True, np.outer(bell, bell).ravel())):
        a, b = (np.average(plane.ravel(), weights=weights) for plane in (x, y))
        moments = np.cov(x.ravel(), y.ravel(), aweights=weights, bias=True)
        expected = (
            (2 * a * b + 6.5025)
            * (2 * moments[0, 1] + 58.5225)
            / (a * a + b * b + 6.5025)
            / (moments.trace() + 58.5225)
        )
        assert score("ssim", [(x, y)], standard=standard) == pytest.approx(expected)


def test_converters(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>4</xmax><ymax>5</ymax></bndbox>"
    written(
        "7.xml", f"<a><filename>p.jpg</filename><object><name>bird</name><difficult>1</difficult>{box}</object></a>"
    )
    cvat = '<a><meta><label><name>x</name></label></meta><image name="d/p.jpg">'
    cvat += '<box label="x" occluded="1" xtl="1" ytl="2" xbr="3" ybr="4"/></image></a>'
    known = CONVERTERS.known
    voc = known["voc_detection"](written("ids", "7\n"), tmp_path).samples
    assert voc == [{"input": "p.jpg", "boxes": [{"box": [1, 2, 3, 4], "label": 3, "difficult": 1}]}]
    voc[0]["boxes"][0]["label"] = 1
    assert known["cvat_object_detection"](written("c.xml", cvat)).samples == voc
    faces = known["wider"](written("w", "a.jpg\n0\n0 0 0 0\nb.jpg\n1\n1 2 2 2 0 0\n")).samples
    assert [sample["boxes"] for sample in faces] == [[], [{"box": [1, 2, 3, 4], "label": 1}]]
    clips = known["continuous_clip_action_recognition"](
        written("v", "d 3 10 30 0 99 30\nd 3 0 4 0 4 30"), clip_length=4
    )
    assert [[int(name[6:11]) for name in one["input"]] for one in clips.samples] == [[17, 19, 21, 23], [1, 1, 3, 3]]
