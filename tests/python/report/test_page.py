"""The HTML report, as a real browser shows it."""

import html
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.cli import opfit

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

HOSTILE = "</script><img src=x onerror=alert(1)>"


def chain(path, ops, names=None, factor=2.0):
    names = names or {}
    nodes = [
        helper.make_node(op, [f"t{i}", "k"][: 1 + (op == "Mul")], [f"t{i + 1}"], name=names.get(i, f"layer_{i}"))
        for i, op in enumerate(ops)
    ]
    ports = [[helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, [1, 8])] for i in (0, len(ops))]
    graph = helper.make_graph(nodes, "chain", *ports, [numpy_helper.from_array(np.float32(factor), "k")])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def shown(page, then=""):
    """The document after its script has run, and after `then`, without the scripts."""
    page.write_text(page.read_text().replace("</html>", f"<script>{then}</script></html>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={page.parent / 'browser'}", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return re.sub(r"<script.*?</script>", "", document, flags=re.DOTALL)


def text_of(document, element_id):
    return html.unescape(re.search(rf'id="{element_id}"[^>]*>([^<]*)', document)[1])


def test_a_hostile_name_shows_as_text(tmp_path):
    model = chain(tmp_path / "m.onnx", ["Relu", "Unheard", "Tanh"], {1: HOSTILE})
    opfit("convert", model, "-o", tmp_path / "m.tflite", "--report", tmp_path / "r.html", status=1)
    document = shown(tmp_path / "r.html")
    assert text_of(document, "verdict") == "Cannot be converted"
    assert f"<td>{html.escape(HOSTILE)}</td>" in document
    assert "<img" not in document
    assert document.count('class="box blocked"') == 1


def test_two_thousand_layers_are_drawn_and_can_be_searched(tmp_path):
    model = chain(tmp_path / "m.onnx", ["Tanh", "Erf"] * 1000)
    (tmp_path / "npu.yaml").write_text("extends: onnx\nfallback: cpu\nops: {Erf: false}")
    opfit("check", model, "--target", tmp_path / "npu.yaml", "--report", tmp_path / "r.html", status=1)
    search = "byId('search').value = 'ERF layer_19'; byId('search').dispatchEvent(new Event('input'))"
    document = shown(tmp_path / "r.html", f"{search}; byId('bars').remove()")  # the costs' bars are boxes too
    assert text_of(document, "verdict") == "Can be made to fit npu"
    assert (document.count('class="box target'), document.count('class="box refused')) == (1000, 1000)
    assert text_of(document, "shown") == "56 of 2000 layers"
    assert float(re.search(r'viewBox="0 0 1200 ([\d.]+)"', document)[1]) < 1000


def test_compare_plots_the_error_and_marks_the_wrong_layer(tmp_path):
    ops = ["Tanh", "Exp", "Mul", "Sin"]
    right, wrong = chain(tmp_path / "a.onnx", ops), chain(tmp_path / "b.onnx", ops, factor=2.5)
    opfit("compare", right, wrong, "--report", tmp_path / "r.html", status=1)
    document = shown(tmp_path / "r.html")
    assert text_of(document, "verdict") == "The first wrong layer is layer_2"
    assert document.count('class="box wrong"') == 1
    assert document.count("<circle") >= len(ops)
