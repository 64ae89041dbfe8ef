"""`reduce --replace-weights` is for sharing, so it leaves out what people and exporters wrote into a file."""

import zipfile

import numpy as np
import onnx
import openvino
import pytest
from onnx import helper, numpy_helper, parser
from support.cli import BUILD, opfit
from support.small_models import convnet, noise

from support import tflite_models

SECRET = "/home/someone/secret.py"


def annotate(message):
    message.doc_string = SECRET
    if hasattr(message, "metadata_props"):
        message.metadata_props.add(key="stack_trace", value=SECRET)


def annotate_graph(graph):
    graph.name = SECRET
    for message in [graph, *graph.input, *graph.output, *graph.initializer, *graph.node]:
        annotate(message)
    for node in graph.node:
        node.attribute.append(helper.make_attribute("__source", SECRET))
        for attribute in node.attribute:
            annotate(attribute)
            for tensor in attribute.tensors:
                annotate(tensor)
            if attribute.HasField("g"):
                annotate_graph(attribute.g)


def onnx_source(folder):
    model = parser.parse_model("""<ir_version: 10, opset_import: ["" : 17, "acme" : 1]>
        g (float[2,8] x, bool c, float[1] gain) => (float[2,8] y) {
            y = If(c) <then_branch = t () => (float[2,8] p) { p = MatMul(x, w) },
                       else_branch = e () => (float[2,8] r) { r = acme.Mystery(x, gain) }> }""")
    model.graph.initializer.extend(
        [numpy_helper.from_array(noise(8, 8), "w"), numpy_helper.from_array(noise(1), "gain")]
    )
    mystery = model.graph.node[0].attribute[1].g.node[0]
    mystery.attribute.append(helper.make_attribute("tables", [numpy_helper.from_array(noise(2))]))
    annotate(model)
    annotate_graph(model.graph)
    onnx.save(model, folder / "source.onnx", save_as_external_data=True, location="secret.data", size_threshold=100)
    return folder / "source.onnx", "Mystery"


def openvino_source(folder):
    model = openvino.Core().read_model(convnet(folder / "plain.onnx"))
    model.set_friendly_name(SECRET)
    model.set_rt_info(SECRET, ["model_info", "origin"])
    openvino.save_model(model, folder / "source.xml")
    entries = f'<attribute name="fused_names" version="0" value="{SECRET}"/><user_data name="a" value="{SECRET}"/>'
    info = f"<rt_info>{entries}</rt_info>"
    text = (folder / "source.xml").read_text().replace("</port>", f"{info}</port>").replace("<input>", f"{info}<input>")
    (folder / "source.xml").write_text(text)
    return folder / "source.xml", "Convolution"


def tflite_source(folder):
    graph = tflite_models.Graph()
    graph.output(graph.op("ADD", [graph.input(np.float32, [8]), graph.constant(noise(8))], np.float32, [8]))
    path = tflite_models.save(
        folder / "source.tflite", graph, signatures=[SECRET], metadata={"origin": SECRET.encode()}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", SECRET)
    return path, "ADD"


@pytest.mark.parametrize("make", [onnx_source, openvino_source, tflite_source])
def test_no_annotation_is_left(tmp_path, make):
    source, op = make(tmp_path)
    assert SECRET.encode() in source.read_bytes()
    (tmp_path / "shared").mkdir()
    result = tmp_path / "shared" / f"bug{source.suffix}"
    opfit("reduce", source, "-o", result, "--replace-weights", "--match", op, "--", BUILD / "opfit", "inspect", "{}")
    assert op in opfit("inspect", result).stdout
    assert [path.name for path in result.parent.iterdir() if b"secret" in path.read_bytes()] == []
