"""Each folder of src/ may include only from those that docs/architecture.md puts below it."""

import re

from support.cli import ROOT

USES = {
    "graph": [],
    "ops": ["graph"],
    "engine": ["ops"],
    "formats/common": ["ops"],
    "formats/onnx": ["formats/common"],
    "formats/tflite": ["formats/common"],
    "formats/openvino": ["formats/common"],
    "formats": ["formats/onnx", "formats/tflite", "formats/openvino"],
    "passes": ["engine"],
    "fit": ["passes", "formats"],
    "data": ["graph"],
    "quantize": ["passes", "data"],
    "verify": ["fit", "data"],
    "api": ["verify", "quantize", "api/include"],
    "api/include": [],
    "report": ["api/include", "graph"],
    "cli": ["report"],
}


def layer_of(path):
    path = re.sub("^opfit/", "api/include/", path)
    return max((layer for layer in USES if path.startswith(layer + "/")), key=len, default=None)


def reachable(layer):
    return {layer}.union(*map(reachable, USES[layer]))


def test_includes_follow_the_layers():
    files = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp")]
    assert len(files) > 100
    wrong = [
        f"{path.relative_to(ROOT)} includes {included}"
        for path in files
        for included in re.findall(r'#include "(.+)"', path.read_text())
        if layer_of(included) not in {None, *reachable(layer_of(path.relative_to(ROOT / "src").as_posix()))}
    ]
    assert not wrong
