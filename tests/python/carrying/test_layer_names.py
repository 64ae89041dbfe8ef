"""Layers are named after those of the source, and PyTorch's module paths select them."""

import xml.etree.ElementTree as xml

import numpy as np
import onnx
import pytest
from onnx import helper
from support import tflite_models
from support.cli import convert, opfit
from support.small_models import noise, port, save

MODULES = ["backbone.layer1.0.conv1", "backbone.layer1.0.conv2", "backbone.layer1.10.conv1", "heads.0"]
SCRIPTED = [
    "/backbone/layer1/layer1.0/conv1/Conv",
    "/backbone/layer1/layer1.0/conv2_1/Conv",
    "/backbone/layer1/layer1.10/conv1/Conv",
    "/heads.0/Conv",
]


def layer_names(path):
    if path.suffix == ".onnx":
        return [layer.name for layer in onnx.load(path).graph.node]
    if path.suffix == ".xml":
        layers = xml.parse(path).iter("layer")
        return [layer.get("name") for layer in layers if layer.get("type") not in ("Parameter", "Result")]
    graph = tflite_models.load(path).subgraphs[0]
    return [graph.tensors[op.outputs[0]].name.decode() for op in graph.operators if op.outputs[0] not in graph.outputs]


def named_model(folder):
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["t1"], "stem", pads=[2, 0, 1, 1], strides=[2, 2]),
        helper.make_node("InstanceNormalization", ["t1", "b", "b"], ["t2"], "norm"),
        helper.make_node("Selu", ["t2"], ["t3"], "activation"),
        helper.make_node("Flatten", ["t3"], ["t4"], "flatten"),
        helper.make_node("Gemm", ["t4", "v"], ["y"], "head", alpha=2.0),
    ]
    weights = {"w": noise(4, 3, 3, 3), "b": noise(4), "v": noise(60, 5)}
    return save(folder / "source.onnx", nodes, [port("x", ["n", 3, 8, 7])], [port("y", ["n", 5])], **weights)


@pytest.mark.parametrize("suffix", ["onnx", "tflite", "xml"])
@pytest.mark.parametrize("mode", ["float", "fp16", "int8"])
def test_every_layer_is_named_after_one_of_the_source(tmp_path, mode, suffix):
    np.save(tmp_path / "data.npy", noise(4, 3, 8, 7))
    flags = {"float": ["--mean", "1"], "fp16": ["--quantize", "fp16"], "int8": ["--calibrate", tmp_path / "data.npy"]}
    names = layer_names(convert(named_model(tmp_path), tmp_path / f"out.{suffix}", *flags[mode]))
    known = ("stem", "norm", "activation", "flatten", "head", "w", "b", "v")
    assert [name for name in names if not name.startswith(known)] == []
    assert len(set(names)) == len(names) > 5


def test_a_tflite_tensor_still_answers_to_its_own_name(tmp_path):
    result = convert(named_model(tmp_path), tmp_path / "out.tflite")
    assert "flatten;t4" in layer_names(result)
    assert len(layer_names(convert(result, tmp_path / "cut.tflite", "--stop-at", "t4"))) < len(layer_names(result))


def exported(folder, exporter, op="Conv"):
    """Four layers in a row, as each of PyTorch's exporters marks their modules."""
    nodes, weights = [], {}
    for i, module in enumerate(MODULES):
        weight = f"{module}.weight" if exporter == "fused" else f"w{i}"
        weights[weight] = noise(32, 32, 1, 1, seed=i)
        name = SCRIPTED[i] if exporter == "script" else f"node_conv2d_{i}"
        nodes.append(helper.make_node(op, [f"t{i}", weight] if op == "Conv" else [f"t{i}"], [f"t{i + 1}"], name))
        scopes = ["", module.split(".")[0], module, f"conv2d_{i}"]
        if exporter == "fused":  # with a batch norm
            scopes[2] = f"{module.rpartition('.')[0]}.bn"
        if exporter in ("name_scopes", "fused"):
            nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(scopes))
        if exporter == "namespace":
            nodes[-1].metadata_props.add(key="namespace", value="/".join(f"{scope}: some.Class" for scope in scopes))
    return save(folder / "source.onnx", nodes, [port("t0", [1, 32, 2, 2])], [port("t4", [1, 32, 2, 2])], **weights)


@pytest.mark.parametrize("exporter", ["script", "name_scopes", "namespace", "fused"])
@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("backbone", [0, 1, 2]),
        ("backbone.layer1.0", [0, 1]),
        ("backbone.layer1.0.conv2", [1]),
        ("backbone.*.conv1", [0, 2]),
        ("heads", [3]),
    ],
)
def test_keep_float_takes_a_module_path(tmp_path, exporter, path, kept):
    result = convert(exported(tmp_path, exporter), tmp_path / "out.onnx", "--quantize", "dynamic", "--keep-float", path)
    convolutions = [layer.op_type for layer in onnx.load(result).graph.node if layer.op_type.startswith("Conv")]
    assert [i for i, op in enumerate(convolutions) if op == "Conv"] == kept


def test_a_part_of_a_module_name_matches_nothing(tmp_path):
    flags = ["--quantize", "dynamic", "--keep-float", "backbone.layer1.1"]
    done = opfit("convert", exported(tmp_path, "script"), "-o", tmp_path / "out.onnx", *flags, status=2)
    assert "matches no" in done.stderr


@pytest.mark.parametrize("exporter", ["script", "name_scopes"])
def test_avoid_takes_a_module_path(tmp_path, exporter):
    source = exported(tmp_path, exporter, "HardSwish")
    result = convert(source, tmp_path / "out.tflite", "--avoid", "backbone.layer1.0")
    assert tflite_models.op_names(result).count("HARD_SWISH") == 2


@pytest.mark.parametrize("suffix", ["onnx", "xml"])
def test_a_long_list_of_fused_names_is_not_repeated(tmp_path, suffix):
    graph = tflite_models.Graph()
    x = graph.input(np.int8, [1, 8], (0.1, 3))
    fused = graph.op("TANH", [x], np.int8, [1, 8], (1 / 128, 0))
    graph.tensors[fused].name = "model/tanh;" + "model/folded;" * 40
    graph.output(graph.op("LOGISTIC", [fused], np.int8, [1, 8], (1 / 256, -128)))
    names = layer_names(convert(tflite_models.save(tmp_path / "source.tflite", graph), tmp_path / f"out.{suffix}"))
    assert sum(name.startswith("model/tanh") for name in names) > 1
    assert sum("folded" in name for name in names) <= 1
