import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.ir_models import check, layer, noise

bounds = st.integers(-7, 7)
steps = st.sampled_from([1, 2, 3, -1, -2])
open_axes = st.sampled_from([(), (0, 1)])


def lists(elements, size):
    return st.lists(elements, min_size=size, max_size=size)


@given(lists(bounds, 2), lists(bounds | st.sampled_from([2**62, -(2**62)]), 2), lists(steps, 2), open_axes)
def test_slice(starts, stops, strides, axes):
    def build(x):
        return [layer("Slice", 8, x, starts[i : i + 1], stops[i : i + 1], strides[i : i + 1], [i]) for i in (0, 1)]

    check(build, noise(5, 6, 2), open_axes=axes)


@given(st.permutations(["range", "open", "shrink", "new", "ellipsis"]), steps, open_axes)
def test_strided_slice_masks(entries, step, axes):
    def mask(*kinds):
        return [int(entry in kinds) for entry in entries]

    def build(x):
        begins = [-2 if entry == "shrink" else 1 for entry in entries]
        strides = [step if entry == "open" else 1 for entry in entries]
        masks = {"new_axis_mask": mask("new"), "shrink_axis_mask": mask("shrink"), "ellipsis_mask": mask("ellipsis")}
        return layer(
            "StridedSlice", 1, x, begins, [-1] * 5, strides, begin_mask=mask("open"), end_mask=mask("open"), **masks
        )

    check(build, noise(4, 5, 4, 3), open_axes=axes)


@given(lists(st.integers(-1, 2), 4), st.sampled_from(["constant", "edge", "reflect", "symmetric"]))
def test_pad(amounts, mode):
    check(lambda x: layer("Pad", 12, x, [0, *amounts[:2]], [0, *amounts[2:]], 1.5, pad_mode=mode), noise(2, 5, 6))


def test_shapes_stay_dynamic():
    def build(x, pattern):
        shape = layer("ShapeOf", 3, x, output_type="i64")
        batch = layer("Gather", 8, shape, [0], 0)
        return [
            layer("Reshape", 1, x, [0, -1], special_zero=True),
            layer("Reshape", 1, x, pattern, special_zero=True),
            layer("Reshape", 1, x, layer("Concat", 1, [2], batch, [6], axis=0), special_zero=False),
            layer("Squeeze", 1, layer("Unsqueeze", 1, x, [1, -1]), [1]),
            layer("Transpose", 1, x, []),
            layer("Tile", 1, x, [2, 1, 1, 2]),
            layer("Broadcast", 3, noise(4), shape, mode="numpy"),
            layer("Broadcast", 3, noise(3), shape, [1], mode="explicit"),
            layer("Broadcast", 3, x, [2, 1, 1, 1], mode="bidirectional"),
            layer("Range", 4, 1, layer("Squeeze", 1, batch, [0]), 2, output_type="f32"),
            layer("Range", 4, 0.0, 1.0, 0.01, output_type="f32"),
            *layer("Split", 1, x, -1, num_splits=2).outputs(),
            *layer("VariadicSplit", 1, x, 0, [1, -1]).outputs(),
            shape,
        ]

    check(build, noise(5, 3, 4), np.array([0, -1, 2]), open_axes=[0])


@given(st.sampled_from(["blocks_first", "depth_first"]), st.integers(-5, 5), st.sampled_from([2, 4]))
def test_rearrangements(mode, shift, group):
    def build(x):
        batched = layer("SpaceToBatch", 2, x, [1, 1, 2, 3], [0, 0, 1, 2], [0, 0, 1, 1])
        patches = {"sizes": [2, 3], "strides": [2, 1], "rates": [1, 2], "auto_pad": "same_upper"}
        return [
            layer("DepthToSpace", 1, x, mode=mode, block_size=2),
            layer("SpaceToDepth", 1, x, mode=mode, block_size=2),
            layer("ShuffleChannels", 3, x, axis=1, group=group),
            layer("ReorgYolo", 2, x, stride=[2]),
            layer("Roll", 7, x, [shift, 1], [2, -1]),
            layer("ReverseSequence", 1, x, [group, 1], batch_axis=0, seq_axis=2),
            layer("ExtractImagePatches", 3, x, **patches),
            layer("BatchToSpace", 2, batched, [1, 1, 3, 2], [0, 0, 1, 0], [0, 0, 2, 1]),
            batched,
        ]

    check(build, noise(2, 8, 4, 6))


@given(st.integers(0, 2), st.integers(0, 99))
def test_gathers(axis, seed):
    def build(x, indices):
        signed = layer("Subtract", 1, indices, 2)
        return [
            layer("Gather", 1, x, indices, axis),
            layer("Gather", 8, x, signed, axis, batch_dims=min(axis, 1)),
            layer("GatherElements", 6, x, indices, axis=axis),
            layer("GatherND", 8, x, indices, batch_dims=0),
            layer("OneHot", 1, indices, 3, 2.0, -1.0, axis=axis),
            layer("NonZero", 3, indices, output_type="i32"),
            layer("Bucketize", 3, x, [-1.0, 0.0, 0.5], output_type="i32", with_right_bound=True),
        ]

    check(build, noise(3, 3, 3), np.random.default_rng(seed).integers(0, 3, (3, 3, 3)))


@given(st.sampled_from(["none", "sum", "prod", "min", "max", "mean"]), st.booleans())
def test_scatters(reduction, with_data):
    def build(x, updates):
        places = [[0, 1, 2], [3, 0, 1]] if reduction == "none" else [[0, 1, 2], [0, 3, 2]]
        return [
            layer("ScatterElementsUpdate", 12, x, places, updates, 0, reduction=reduction, use_init_val=with_data),
            layer("ScatterNDUpdate", 15, x, [[3], [1]], updates, reduction=reduction.replace("mean", "sub")),
            layer("ScatterUpdate", 3, x, [2, 0], noise(4, 2), 1),
        ]

    check(build, noise(4, 3), noise(2, 3))


@given(st.integers(1, 4), st.integers(-2, 1), st.sampled_from(["max", "min"]), st.sampled_from(["value", "index"]))
def test_top_k(k, axis, mode, sort):
    check(lambda x: layer("TopK", 3, x, k, axis=axis, mode=mode, sort=sort, index_element_type="i32"), noise(5, 6))


@given(st.booleans(), st.integers(0, 99))
def test_ctc_greedy_decoders(merges, seed):
    def build(x):
        mask = np.array([[1, 1]] * 4 + [[1, 0]] * 3, np.float32)
        return [
            layer("CTCGreedyDecoder", 1, layer("Transpose", 1, x, [1, 0, 2]), mask, ctc_merge_repeated=merges),
            *layer("CTCGreedyDecoderSeqLen", 6, x, [7, 5], merge_repeated=merges).outputs(),
        ]

    check(build, noise(2, 7, 3, seed=seed), to=["onnx"])
