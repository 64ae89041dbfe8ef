"""Random ops in every direction. Their distributions are judged on the vendors' runtimes."""

import numpy as np
import onnx
import pytest
from support.cli import convert, opfit, opfit_json
from support.ir_models import layer
from support.onnx_importing import floats, int64s, node, run_on_engine, save, subgraph

from support import ir_models, tflite_models, vendors

SUFFIXES = [".onnx", ".tflite", ".xml"]
COUNT = 20000
CHANCES = np.float32([[0.1, 0.0, 0.6, 0.3], [0.25, 0.25, 0.5, 0.0]])
with np.errstate(divide="ignore"):
    LOGITS = np.log(CHANCES) + 3


def verified(source, suffix):
    """The converted file on its runtime. opfit's own verification must pass too."""
    result = source.with_name(f"result{suffix}")
    assert opfit_json("convert", source, "-o", result)["verification"]["match"]
    return vendors.load(result)


def assert_normal(x, mean=0, deviation=1):
    z = (x.ravel() - mean) / deviation
    np.testing.assert_allclose(np.quantile(z, [0.025, 0.1587, 0.5, 0.8413, 0.975]), [-1.96, -1, 0, 1, 1.96], atol=0.12)


def assert_uniform(x, low=0, high=1):
    assert low <= x.min() <= x.max() <= high
    levels = np.linspace(0, 1, 6)
    np.testing.assert_allclose(np.quantile((x.ravel() - low) / (high - low), levels), levels, atol=0.025)


def assert_independent(*draws):
    np.testing.assert_allclose(np.corrcoef([x.ravel() for x in draws]), np.eye(len(draws)), atol=0.05)


def assert_chances(samples, chances=CHANCES):
    shares = np.array([np.bincount(row, minlength=4) / len(row) for row in samples])
    np.testing.assert_allclose(shares, chances, atol=0.025)
    assert not shares[chances == 0].any()


@pytest.mark.parametrize("dynamic", [(), (0, 1)])
@pytest.mark.parametrize("suffix", [*SUFFIXES, "engine"])
def test_onnx_noise_is_fresh_and_never_shared(tmp_path, suffix, dynamic):
    nodes = [
        node("RandomNormalLike", "x", "a"),
        node("RandomNormalLike", "x", "b"),
        node("RandomUniformLike", "x", "c"),
        node("RandomUniformLike", "x", "d"),
        node("RandomNormal", "", "e", shape=[COUNT], mean=3.0, scale=0.5, seed=1.0),
        node("RandomUniform", "", "f", shape=[COUNT], low=-2.0, high=5.0),
        node("RandomUniform", "", "g", shape=[COUNT], low=-2.0, high=5.0),
        *(node("Neg", name, f"minus_{name}") for name in "abcdefg"),
    ]
    x = floats(4, COUNT // 4)
    source = save(tmp_path, nodes, {"x": x}, outputs=",".join(f"minus_{name}" for name in "abcdefg"), dynamic=dynamic)
    run = (lambda _: run_on_engine(source)) if suffix == "engine" else verified(source, suffix)
    first, second = ([-y for y in run([x])] for _ in range(2))
    assert [y.shape for y in first] == [x.shape] * 4 + [(COUNT,)] * 3
    assert_normal(first[0])
    assert_uniform(first[2])
    assert_normal(first[4], 3, 0.5)
    assert_uniform(first[5], -2, 5)
    assert_independent(*first, *second)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_onnx_sampling(tmp_path, suffix):
    nodes = [node("Multinomial", "logits", "classes", sample_size=COUNT), node("Dropout", "x,ratio,training", "y,mask")]
    inputs = {"logits": LOGITS, "x": np.ones(COUNT, np.float32)}
    constants = {"ratio": np.float32(0.2), "training": np.bool_(True)}
    source = save(tmp_path, nodes, inputs, constants, outputs="classes,y,mask", dynamic=(0,))
    classes, y, mask = verified(source, suffix)(inputs.values())
    assert classes.dtype == np.int32
    assert_chances(classes)
    np.testing.assert_allclose(y, mask * 1.25)
    assert mask.mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("suffix", [".tflite", ".xml"])
def test_bernoulli_gives_one_with_its_probability(tmp_path, suffix):
    chances = np.repeat(np.float32([[0], [0.2], [1]]), COUNT, axis=1)
    source = save(tmp_path, [node("Bernoulli", "p", dtype=onnx.TensorProto.INT32)], {"p": chances})
    (y,) = verified(source, suffix)([chances])
    assert y.dtype == np.int32
    assert y.mean(axis=1).tolist() == [0, pytest.approx(0.2, abs=0.02), 1]


def test_a_seed_gives_the_same_numbers_from_onnx_to_onnx(tmp_path):
    source = save(tmp_path, [node("RandomNormalLike", "x", "z", seed=7.0), node("Add", "x,z")], {"x": floats(5)})
    vendors.assert_close(verified(source, ".onnx")([floats(5)]), vendors.run(source, [floats(5)]))
    assert "seeds" in opfit("convert", source, "-o", tmp_path / "result.tflite", "--no-verify").stdout


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_trip_of_a_loop_draws_anew(tmp_path, suffix):
    port = onnx.helper.make_tensor_value_info
    ports = [port("i", onnx.TensorProto.INT64, []), port("on", onnx.TensorProto.BOOL, [])]
    steps = [node("Identity", "on", "go_on"), node("RandomNormalLike", "x", "z")]
    nodes = [node("Loop", "trips,yes", body=subgraph(steps, ports, "go_on,z"))]
    source = save(tmp_path, nodes, {"x": floats(COUNT)}, {"trips": np.int64(3), "yes": np.bool_(True)})
    run = verified(source, suffix)
    (first,), (second,) = run([floats(COUNT)]), run([floats(COUNT)])
    assert_normal(first)
    assert_independent(*first, *second)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tflite_random_ops(tmp_path, suffix):
    graph = tflite_models.Graph()
    shape = graph.op("SHAPE", [graph.input(np.float32, [-1, 2])], np.int32, [2], options=("Shape", {"outType": 2}))
    logits = graph.input(np.float32, [2, 4])
    seeds = ("Random", {"seed": 0, "seed2": 0})
    graph.output(
        graph.op("RANDOM_STANDARD_NORMAL", [shape], np.float32, [-1, 2], options=seeds),
        graph.op("RANDOM_UNIFORM", [shape], np.float32, [-1, 2], options=seeds),
        graph.op("MULTINOMIAL", [logits, graph.constant(COUNT)], np.int64, [2, COUNT], options=seeds),
    )
    source = tflite_models.save(tmp_path / "model.tflite", graph)
    normal, uniform, classes = verified(source, suffix)([floats(COUNT, 2), LOGITS])
    assert_normal(normal)
    assert_uniform(uniform)
    assert_chances(classes)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_openvino_random_ops(tmp_path, suffix):
    def build(chances):
        def uniform(low, high, kind):
            return layer("RandomUniform", 8, int64s(COUNT), low, high, output_type=kind, global_seed=0, op_seed=0)

        def multinomial(count, replaces):
            options = {"convert_type": "i32", "log_probs": False, "global_seed": 0, "op_seed": 0}
            return layer("Multinomial", 13, chances, int64s(count), with_replacement=replaces, **options)

        ranges = [uniform(np.float32(-1), np.float32(3), "f32"), uniform(np.int32(-2), np.int32(2), "i32")]
        return [*ranges, multinomial(COUNT, True), multinomial(3, False)]

    ir_models.save(tmp_path / "model.xml", build, [CHANCES])
    np.save(tmp_path / "chances.npy", CHANCES)
    result = tmp_path / f"result{suffix}"
    opfit("convert", tmp_path / "model.xml", "-o", result, "--data", tmp_path / "chances.npy")
    reals, integers, classes, distinct = vendors.run(result, [CHANCES])
    assert_uniform(reals, -1, 3)
    assert_chances([integers + 2], np.full((1, 4), 0.25))
    assert_chances(classes)
    assert np.sort(distinct).tolist() == [[0, 2, 3], [0, 1, 2]]


def noisy(folder, first="RandomNormalLike", second="b", **attributes):
    folder.mkdir()
    nodes = [
        node(first, "x", "a", **attributes),
        node("RandomNormalLike", "x", "b"),
        node("Mul", "x,a", "product"),
        node("Add", f"product,{second}"),
    ]
    return save(folder, nodes, {"x": floats(8, 6)}, dynamic=(0,))


@pytest.mark.parametrize("change", [{"mean": 0.1}, {"scale": 1.1}, {"first": "RandomUniformLike"}, {"second": "a"}])
def test_compare_sees_other_noise(tmp_path, change):
    other = convert(noisy(tmp_path / "other", **change), tmp_path / "other.tflite")
    assert not opfit_json("compare", noisy(tmp_path / "source"), other, status=1)["match"]


def test_a_quantized_result_is_verified_and_repeatable(tmp_path):
    source = noisy(tmp_path / "source")
    np.save(tmp_path / "data.npy", floats(32, 8, 6))
    for name in ["first.tflite", "second.tflite"]:
        report = opfit_json("convert", source, "-o", tmp_path / name, "--calibrate", tmp_path / "data.npy")
        assert report["verification"]["match"]
    assert (tmp_path / "first.tflite").read_bytes() == (tmp_path / "second.tflite").read_bytes()
    assert_normal(vendors.run(tmp_path / "first.tflite", [np.zeros((COUNT, 6), np.float32)])[0])


@pytest.mark.parametrize(
    ("opset", "dtype", "dynamic"), [(9, np.float32, (0,)), (7, np.float32, ()), (17, np.float16, (0,))]
)
def test_noise_is_held_in_old_opsets_and_other_types(tmp_path, opset, dtype, dynamic):
    nodes = [node("Neg", "x", "untyped"), node("RandomUniformLike", "untyped", "z", high=4.0), node("Add", "x,z")]
    x = np.zeros((COUNT, 2), dtype)
    source = save(tmp_path, nodes, {"x": x}, opset=opset, dynamic=dynamic)
    (y,) = verified(source, ".onnx")([x])
    assert y.dtype == dtype
    assert_uniform(y, 0, 4)
