import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support.ir_models import check, layer, noise


def corners(count, seed=0):
    random = np.random.default_rng(seed)
    first = random.uniform(0, 0.6, (count, 2))
    return np.concatenate([first, first + random.uniform(0.2, 0.5, (count, 2))], 1).astype(np.float32)


@given(st.booleans(), st.booleans(), st.booleans(), st.sampled_from([0.0, 8.0]))
def test_prior_boxes(flip, clip, order, step):
    def build(x):
        shared = {"clip": clip, "step": step, "offset": 0.4, "variance": [0.1, 0.1, 0.2, 0.2]}
        ratios = shared | {"aspect_ratio": [2.0, 3.0], "flip": flip, "scale_all_sizes": True}
        sizes = {"min_size": [8.0, 12.0], "max_size": [16.0, 20.0], "min_max_aspect_ratios_order": order}
        boxes = [
            layer("PriorBox", 8, [3, 4], [24, 40], **sizes, **ratios),
            layer("PriorBox", 1, [3, 4], [24, 40], fixed_size=[9.0], density=[2.0], **ratios),
            layer("PriorBoxClustered", 1, [3, 4], [24, 40], width=[5.0, 9.0], height=[7.0, 30.0], **shared),
        ]
        return [layer("Add", 1, x, each) for each in boxes]

    check(build, noise(1))


@settings(max_examples=12)
@given(
    st.fixed_dictionaries(
        {
            "code_type": st.sampled_from(["caffe.PriorBoxParameter.CENTER_SIZE", "caffe.PriorBoxParameter.CORNER"]),
            "share_location": st.booleans(),
            "clip_before_nms": st.booleans(),
            "clip_after_nms": st.booleans(),
            "background_label_id": st.sampled_from([0, 2, -1]),
            "top_k": st.sampled_from([-1, 6]),
            "keep_top_k": st.sampled_from([[5], [40]]),
            "confidence_threshold": st.sampled_from([0.01, 0.7]),
        }
    ),
    st.integers(1, 2),
)
def test_detection_output(options, images):
    priors = np.stack([corners(12).ravel(), np.tile(np.float32([0.1, 0.1, 0.2, 0.2]), 12)])[None]
    offsets = noise(images, 12 * 4 * (1 if options["share_location"] else 3)) / 2
    scores = np.random.default_rng(1).random((images, 12 * 3), np.float32)

    def build(moves, confidences):
        return layer("DetectionOutput", 8, moves, confidences, priors, nms_threshold=0.3, normalized=True, **options)

    check(build, offsets, scores)


@given(st.sampled_from([4, 5, 9]), st.sampled_from(["corner", "center"]), st.booleans(), st.integers(1, 9))
def test_non_max_suppression(opset, encoding, sorts, most):
    def build(boxes, scores):
        options = {"box_encoding": encoding, "sort_result_descending": sorts, "output_type": "i32"}
        return layer("NonMaxSuppression", opset, boxes, scores, most, 0.3, 0.1, **options)

    check(build, corners(20).reshape(2, 10, 4), noise(2, 3, 10))


@given(st.integers(1, 9))
def test_suppression_with_a_limit_given_at_run_time(most):
    def build(boxes, scores, limit):
        return layer("NonMaxSuppression", 9, boxes, scores, limit, 0.3, 0.1)

    check(build, corners(20).reshape(2, 10, 4), noise(2, 3, 10), np.int64([most]), to=["onnx"])


@given(st.sampled_from(["asymmetric", "half_pixel_for_nn", "half_pixel"]), st.integers(0, 2))
def test_roi_align(alignment, ratio):
    options = {"pooled_h": 2, "pooled_w": 3, "sampling_ratio": ratio, "spatial_scale": 0.5, "mode": "avg"}

    def build(x, boxes):
        return layer("ROIAlign", 9, x, boxes, [1, 0, 1], aligned_mode=alignment, **options)

    check(build, noise(2, 2, 8, 8), corners(3) * 12)


@given(st.booleans())
def test_region_yolo(is_v2):
    options = {"coords": 4, "classes": 3, "num": 2 if is_v2 else 6, "mask": [0, 1], "axis": 1, "end_axis": 3}
    check(lambda x: layer("RegionYolo", 1, x, do_softmax=is_v2, **options), noise(1, 16, 3, 2))
