"""Each folder of src/ may include only from those that docs/architecture.md puts below it."""

import re
from graphlib import TopologicalSorter

from support.cli import ROOT

SRC = ROOT / "src"
FORMATS = [f"formats/{path.parent.name}" for path in SRC.glob("formats/*/format.cpp")]

USES = {
    "api/include": [],  # plain options and results
    "support": [],
    "graph": ["support"],
    "ops": ["graph"],
    "engine": ["ops"],
    "passes": ["engine"],
    "data": ["graph"],
    "quantize": ["passes", "data"],
    "formats/common": ["ops"],
    **{folder: ["formats/common"] for folder in FORMATS},
    "formats": FORMATS,
    "target": ["formats"],
    "legalize": ["passes", "target"],
    "runtime": ["passes", "formats", "data", "api/include"],
    "compile": ["legalize", "quantize", "api/include"],
    "loaders": ["compile"],
    "language": ["runtime", "quantize"],
    "verify": ["compile", "language"],
    "debug": ["verify"],
    "scaling": ["verify"],
    "advice": ["scaling"],
    "ovc": ["formats", "data", "api/include"],
    "api": ["advice", "debug", "loaders", "ovc"],
    "report": ["api/include", "graph"],
    "cli": ["report"],
}


def layer_of(path):
    path = re.sub("^opfit/", "api/include/", path)
    return max((layer for layer in USES if path.startswith(layer + "/")), key=len, default=None)


def reachable(layer):
    return {layer}.union(*map(reachable, USES[layer]))


def test_includes_follow_the_layers():
    files = {path.relative_to(SRC).as_posix(): path for path in SRC.rglob("*") if path.suffix in (".h", ".cpp")}
    assert len(files) > 100
    assert {layer_of(name) for name in files} == set(USES)
    wrong = [
        f"{name} includes {included}"
        for name, path in files.items()
        for included in re.findall(r'#include "(.+)"', path.read_text())
        if layer_of(included) not in {None, *reachable(layer_of(name))}
    ]
    assert not wrong, "\n".join(wrong)


def test_the_layers_have_no_cycle():
    assert set(TopologicalSorter(USES).static_order()) == set(USES)


def test_the_libraries_have_no_cycle():
    """CMake would accept one between static libraries."""
    links = TopologicalSorter()
    text = (SRC / "CMakeLists.txt").read_text()
    for folder, rest in re.findall(r"(?:opfit_library\(|target_link_libraries\(opfit_)([\w/]+) ([^)]*)", text):
        links.add(folder.replace("/", "_"), *re.findall(r"opfit_(\w+)", rest))
    order = list(links.static_order())
    assert order.index("support") < order.index("compile") < order.index("cli")
