"""`check`, `targets`, --avoid and --tail, on made-up devices."""

import shlex

import numpy as np
import pytest
from support.cli import CORPUS, convert, needs_corpus, opfit, opfit_json
from support.small_models import convnet, node, noise, port, save

from support import tflite_models, vendors

CONVS = "CONV_2D, DEPTHWISE_CONV_2D, PAD, RELU, RELU6, ADD, MUL, RESHAPE, LOGISTIC"


def profile(folder, ops=CONVS, extra="", format="tflite"):
    path = folder / "npu.yaml"
    path.write_text(f"version: 1\nformat: {format}\nsource: the manual\n{extra}\nops:\n  {ops}: true\n")
    return path


def check(model, target, *flags):
    done = opfit_json("check", model, "--target", target, *flags, status=None)
    opfit("check", model, "--target", target, *flags, status=0 if done["verdict"] == "fits" else 1)
    return done


def follow(command, folder, data=None):
    """Runs a suggested command, and gives the files that it wrote."""
    words = [data if word == "DATA" else word for word in shlex.split(command)[1:]]
    return [folder / name for name in opfit_json(*words, cwd=folder)["files"]]


def flags_of(command):
    return {word for word in shlex.split(command) if word.startswith("--")} - {"--target"}


def conv_then(folder, *ops, shape=(1, 3, 8, 8), name="model.onnx"):
    """x -> Conv -> t0 -> ops[0] -> t1 ... -> y"""
    names = [f"t{i}" for i in range(len(ops))] + ["y"]
    nodes = [node("Conv", "x w", names[0]), *(node(op, names[i], names[i + 1]) for i, op in enumerate(ops))]
    output = port("y", [shape[0], 4, *shape[2:]])
    return save(folder / name, nodes, [port("x", shape)], [output], w=noise(4, 3, 1, 1))


def as_tflite(model):
    return convert(model, model.with_suffix(".tflite"), "--channels-last")


def test_a_model_that_fits_needs_no_command(tmp_path):
    found = check(as_tflite(convnet(tmp_path / "m.onnx")), profile(tmp_path))
    assert (found["verdict"], found["unsupported"], found["on_cpu"], found["command"]) == ("fits", [], [], None)
    assert found["before"]["multiply_adds"] == found["before"]["multiply_adds_on_target"] == 48 * (4 * 27 + 2 * 4)


@pytest.mark.parametrize("as_target_takes_it", [False, True])
@pytest.mark.parametrize("flags", [["--quantize", "int8"], ["--avoid", "y_layer"]])
def test_a_model_that_fits_is_judged_with_the_flags_given(tmp_path, as_target_takes_it, flags):
    model = conv_then(tmp_path, "Sigmoid", shape=(1, 3, 1, 1))
    model = as_tflite(model) if as_target_takes_it else model
    target = profile(tmp_path, extra="tensors: {type: float32}")
    if "--avoid" in flags and as_target_takes_it:
        flags = ["--avoid", "LOGISTIC"]
    assert check(model, target)["verdict"] == "fits"
    assert check(model, target, *flags)["verdict"] != "fits"
    found = check(model, target, "--mean", "0.5")
    assert (found["verdict"], found["fault"], flags_of(found["command"])) == ("fits", None, {"--mean"})


def test_every_signature_must_fit(tmp_path):
    graphs = [tflite_models.Graph(), tflite_models.Graph()]
    for graph, op in zip(graphs, ["RELU", "SIN"], strict=True):
        graph.output(graph.op(op, [graph.input(np.float32, [4])], np.float32, [4]))
    model = tflite_models.save(tmp_path / "m.tflite", *graphs, signatures=["encode", "decode"])
    found = check(model, profile(tmp_path))
    assert found["verdict"] == "blocked" and '"decode"' in found["unsupported"][0]["reason"]
    opfit("convert", model, "-o", tmp_path / "out.tflite", "--target", profile(tmp_path), status=1)


def test_a_cause_is_said_once(tmp_path):
    nodes = [node("Add", "x x", "a"), node("Concat", "a a", "b", axis=0), node("Add", "b b", "y")]
    model = convert(save(tmp_path / "m.onnx", nodes, [port("x", [8])], [port("y", [16])]), tmp_path / "m.xml")
    target = profile(tmp_path, "Add, Concat", "tensors: {elements: {max: 4}}", "openvino")
    printed = " ".join(opfit("check", model, "--target", target, status=1).stdout.split())
    assert "in the first, input 0 elements, input 1 elements and output elements are 8; npu allows at most 4" in printed
    assert printed.count("found") == 2


def test_a_rewrite_is_named_and_its_command_fits(tmp_path):
    model, target = as_tflite(conv_then(tmp_path, "HardSwish", "Sigmoid")), profile(tmp_path)
    found = check(model, target)
    assert (found["verdict"], found["fault"], flags_of(found["command"])) == ("fixable", "conversion", set())
    [cause] = found["unsupported"]
    assert (cause["index"], cause["op"], cause["grade"]) == (1, "HARD_SWISH", "documented")
    assert "has no HARD_SWISH" in cause["reason"] and "replaces" in cause["fix"]
    [result] = follow(found["command"], tmp_path)
    assert check(result, target)["verdict"] == "fits"
    vendors.assert_close(vendors.run(result, [noise(1, 8, 8, 3)]), vendors.run(model, [noise(1, 8, 8, 3)]))


@pytest.mark.parametrize(
    ("extra", "shape", "flags"),
    [
        ("", (1, 3, 8, 8), {"--channels-last"}),
        ("tensors: {shape: static}", ("n", 3, "h", "w"), {"--channels-last", "--shape"}),
        (
            "tensors: {type: int8}\nfallback: cpu\nquantization: {required: true, boundary: int8}",
            (1, 3, 8, 8),
            {"--channels-last", "--calibrate"},
        ),
    ],
)
def test_only_the_flags_that_are_needed_are_suggested(tmp_path, extra, shape, flags):
    model, target = conv_then(tmp_path, "Relu", shape=shape, name="my model's.onnx"), profile(tmp_path, extra=extra)
    np.save(tmp_path / "data.npy", noise(20, 3, 8, 8))
    found = check(model, target)
    assert (found["verdict"], flags_of(found["command"])) == ("fixable", flags)
    assert found["needs_calibration"] == ("--calibrate" in flags)
    assert check(follow(found["command"], tmp_path, "data.npy")[0], target)["verdict"] == "fits"


def test_convert_asks_for_calibration_data(tmp_path):
    done = opfit("convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "m.tflite", "--target", "edgetpu", status=1)
    assert "calibration data" in done.stderr and not (tmp_path / "m.tflite").exists()


def test_another_format_is_judged_in_its_own_names(tmp_path):
    found = check(conv_then(tmp_path, "Sin", "Relu"), profile(tmp_path), "--channels-last")
    assert [(c["index"], c["node"], c["op"]) for c in found["unsupported"]] == [(1, "t1_layer", "Sin")]


@pytest.mark.parametrize(("fallback", "on_cpu", "downstream"), [("cpu", [1], []), ("one-segment", [1, 2], [2])])
def test_causes_are_apart_from_what_is_lost_downstream(tmp_path, fallback, on_cpu, downstream):
    model, target = as_tflite(conv_then(tmp_path, "Sin", "Sigmoid")), profile(tmp_path, extra=f"fallback: {fallback}")
    found = check(model, target)
    assert (found["verdict"], found["fault"], found["cut"]) == ("partial", "architecture", ["t0"])
    assert ([c["index"] for c in found["unsupported"]], found["on_cpu"], found["downstream"]) == (
        [1],
        on_cpu,
        downstream,
    )
    written = opfit_json("convert", model, "-o", tmp_path / "out.tflite", "--target", target, "--no-verify")
    assert written["fit"]["layers_on_cpu"] == len(on_cpu) and written["warnings"]


def test_cutting_off_most_of_a_model_is_no_repair(tmp_path):
    nodes = [node("Relu", "x", "a"), node("Sin", "a", "b"), node("Conv", "b w", "y")]
    ports = [port("x", [1, 3, 8, 8])], [port("y", [1, 4, 8, 8])]
    model = save(tmp_path / "m.onnx", nodes, *ports, w=noise(4, 3, 1, 1))
    target = profile(tmp_path, "Relu, Conv", format="onnx")
    found = check(model, target)
    assert (found["verdict"], found["command"], found["cut"]) == ("blocked", None, ["a"])
    assert "Sin" in opfit("convert", model, "-o", tmp_path / "out.onnx", "--target", target, status=1).stderr


@pytest.mark.parametrize(
    ("evidence", "words"),
    [("grade: unverified", "may fail"), ("grade: reported", "will fail"), ("effect: wrong", "will give wrong numbers")],
)
def test_the_grade_of_a_limit_shows(tmp_path, evidence, words):
    target = tmp_path / "npu.yaml"
    target.write_text(f"extends: onnx\nops:\n  Conv:\n    filter: {{elements: {{max: 1}}, {evidence}}}\n")
    assert words in opfit("check", conv_then(tmp_path), "--target", target, status=1).stdout


def test_a_layer_that_would_fare_worse_in_pieces_is_kept(tmp_path):
    graph = tflite_models.Graph()
    x = graph.op("HARD_SWISH", [graph.input(np.float32, [1, 8])], np.float32, [1, 8])
    graph.output(graph.op("L2_NORMALIZATION", [x], np.float32, [1, 8], options=("L2Norm", {})))
    model = tflite_models.save(tmp_path / "m.tflite", graph)
    result = convert(model, tmp_path / "out.tflite", "--target", profile(tmp_path, extra="fallback: cpu"))
    ops = tflite_models.op_names(result)
    assert "HARD_SWISH" not in ops and [op for op in ops if op not in CONVS.split(", ")] == ["L2_NORMALIZATION"]


@pytest.mark.parametrize("name", ["HARD_SWISH", "HardSwish", "y_layer"])
def test_avoid_takes_an_op_of_either_format_or_a_layer(tmp_path, name):
    model = conv_then(tmp_path, "HardSwish")
    result = convert(model, tmp_path / "out.tflite", "--avoid", name)
    assert "HARD_SWISH" not in tflite_models.op_names(result)
    vendors.assert_close(vendors.run(result, [noise(1, 3, 8, 8)]), vendors.run(model, [noise(1, 3, 8, 8)]))


def test_avoid_also_rewrites_a_cut(tmp_path):
    model = conv_then(tmp_path, "HardSwish", "Sin")
    result = convert(model, tmp_path / "out.onnx", "--stop-at", "t1", "--avoid", "HardSwish")
    assert "HardSwish" not in opfit_json("inspect", result)["ops"]


def test_avoid_refuses_what_it_cannot_do(tmp_path):
    model = conv_then(tmp_path, "Sin")
    assert "avoided" in opfit("convert", model, "-o", tmp_path / "o.tflite", "--avoid", "y_layer", status=1).stderr
    assert "nothing" in opfit("convert", model, "-o", tmp_path / "o.tflite", "--avoid", "nothing", status=2).stderr


def forked(folder):
    """One output is the backbone's own, and the other comes through a Sin."""
    nodes = [node("Conv", "x w", "features"), node("Relu", "features", "first"), node("Sin", "features", "second")]
    outputs = [port(name, [1, 4, 8, 6]) for name in ("first", "second")]
    return save(folder / "m.onnx", nodes, [port("x", [1, 3, 8, 6])], outputs, w=noise(4, 3, 1, 1))


def test_the_suggested_cut_and_its_tail_equal_the_original(tmp_path):
    model, target, x = forked(tmp_path), profile(tmp_path), noise(1, 3, 8, 6)
    found = check(model, target)
    assert (found["verdict"], found["fault"]) == ("fixable", "architecture")
    head, tail = follow(found["command"], tmp_path)
    assert check(head, target)["verdict"] == "fits"
    vendors.assert_close(vendors.run(tail, vendors.run(head, [x.transpose(0, 2, 3, 1)])), vendors.run(model, [x]))


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
def test_a_tail_takes_the_quantized_outputs_of_its_head(tmp_path, suffix):
    model, x = forked(tmp_path), noise(1, 3, 8, 6)
    np.save(tmp_path / "data.npy", np.concatenate([x, noise(20, 3, 8, 6)]))
    head, tail = tmp_path / "head.tflite", tmp_path / f"tail{suffix}"
    flags = "--target", "edgetpu", "--channels-last", "--calibrate", tmp_path / "data.npy"
    done = opfit_json("convert", model, "-o", head, *flags, "--stop-at", "features,first", "--tail", tail)
    encoding = done["result"]["inputs"][0]["quantization"]
    stored = np.clip(np.round(x / encoding["scales"][0]) + encoding["zero_points"][0], -128, 127).astype(np.int8)
    got = vendors.run(tail, vendors.run(head, [stored.transpose(0, 2, 3, 1)]))
    vendors.assert_close(got, vendors.run(model, [x]), tolerance=0.15)


def test_a_tail_needs_a_cut_and_a_name_of_its_own(tmp_path):
    model, out = forked(tmp_path), tmp_path / "out.onnx"
    opfit("convert", model, "-o", out, "--tail", tmp_path / "tail.onnx", status=2)
    opfit("convert", model, "-o", out, "--stop-at", "features", "--tail", out, status=2)
    assert list(tmp_path.iterdir()) == [model]


@needs_corpus
def test_ssd_is_dequantized_and_cut_before_its_custom_op(tmp_path):
    model = CORPUS / "jobs/ssd/ssd_mobilenet_v1_coco_uint8.tflite"
    found = opfit_json("check", model, "--target", "tvm-2019", status=1)
    assert found["verdict"] == "fixable" and "--quantize none" in found["command"]
    assert found["unsupported"][-1]["op"] == "TFLite_Detection_PostProcess"
    assert "uint8" in found["unsupported"][0]["reason"] or "quantized" in found["unsupported"][0]["reason"]
    head, tail = follow(found["command"] + " --no-verify", tmp_path)
    assert opfit_json("check", head, "--target", "tvm-2019")["verdict"] == "fits"
    assert tflite_models.op_names(tail)[-1] == "TFLite_Detection_PostProcess"


def test_targets_lists_and_shows_profiles():
    names = [target["name"] for target in opfit_json("targets")["targets"]]
    assert {"onnx", "onnx-opset11", "tflite", "edgetpu", "openvino"} <= set(names)
    for name in names:
        assert all(limit["source"] and limit["grade"] for limit in opfit_json("targets", name)["limits"])
    assert "CONV_2D" in opfit("targets", "edgetpu").stdout
    assert "coral-x" in opfit("targets", "coral-x", status=2).stderr


@pytest.mark.parametrize("target", ["tflite", "hexagon", "rk3588"])
def test_an_input_without_a_shape_is_not_the_fault_of_the_architecture(tmp_path, target):
    model = save(tmp_path / "m.onnx", [node("Relu", "x", "y")], [port("x", None)], [port("y", None)])
    assert opfit_json("check", model, "--target", target, status=1)["fault"] == "shape"
    assert opfit_json("check", model, "--target", target, "--shape", "1,3,8,8")["verdict"] == "fits"
