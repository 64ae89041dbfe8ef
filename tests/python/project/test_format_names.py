"""Only a format's own folder and the registries may name a format or a runtime.

Comments may give examples, and so may the command line's help.
"""

import re

import pytest
from support.cli import ROOT

SRC = ROOT / "src"
FORMAT_REGISTRY = SRC / "formats/formats.cpp"
RUNTIME_REGISTRY = SRC / "runtime/registry.cpp"
FORMAT_FOLDERS = [path.parent for path in SRC.glob("formats/*/format.cpp")]

FORMATS = {folder.name for folder in FORMAT_FOLDERS}
EXTENSIONS = {
    found
    for folder in FORMAT_FOLDERS
    for found in re.findall(r'\.extension = ("\.\w+")', (folder / "format.cpp").read_text())
}
RUNTIMES = set(re.findall(r'\{\.name = "([\w-]+)"', RUNTIME_REGISTRY.read_text())) - {"builtin"}

# An identifier or a sentence may split a name, as in kOpenVino, tf_lite or "Lite RT".
NAMES = re.compile(
    "|".join(
        ["[ _-]?".join(name.replace("-", "")) if len(name) > 4 else name for name in FORMATS | RUNTIMES]
        + [*map(re.escape, EXTENSIONS)]
    ),
    re.IGNORECASE,
)
# These name a command, a way of resizing and where pictures' scalings come from.
OTHER_MEANINGS = re.compile("tflite_?convert|pytorch_half_pixel|torchvision|most of TensorFlow", re.IGNORECASE)
TOKENS = re.compile(
    r"""
    (?P<comment> //[^\n]* | /\*.*?\*/ )
    | (?P<text> R"(?P<mark>\w*)\(.*?\)(?P=mark)" | "(?:\\.|[^"\\\n])*" )
    | '(?:\\.|[^'\\])'
    | \w+
    """,
    re.VERBOSE | re.DOTALL,
)


def names_in(code, has_help=False):
    """The identifiers, includes and strings that name a format or a runtime. Help is a string of several words."""
    return [
        token[0]
        for token in TOKENS.finditer(code)
        if not token["comment"]
        and not (has_help and token["text"] and " " in token[0])
        and NAMES.search(OTHER_MEANINGS.sub("", token[0]))
    ]


def may_name_formats(path):
    if path in (FORMAT_REGISTRY, RUNTIME_REGISTRY) or any(folder in path.parents for folder in FORMAT_FOLDERS):
        return True
    if path.parent == RUNTIME_REGISTRY.parent and path.stem.replace("_", "-") in RUNTIMES:
        return True
    if path == SRC / "formats/foreign.cpp":  # it says what a file is that no format reads
        return True
    if path.parent == SRC / "loaders":  # other software has its own rules for each format
        return True
    # The commands ovc, mo and tflite_convert stand in for the vendors' own tools.
    return not {"ovc", "tflite_convert"}.isdisjoint(path.relative_to(SRC).with_suffix("").parts)


def test_the_names_come_from_the_registries():
    assert {"onnx", "tflite", "openvino"} <= FORMATS
    assert {'".onnx"', '".tflite"', '".xml"'} <= EXTENSIONS
    assert {"onnxruntime", "litert", "openvino", "tvm", "tflite-micro"} <= RUNTIMES


@pytest.mark.parametrize(
    ("code", "has_help", "found"),
    [
        ('#include "formats/onnx/opset.h"', False, ['"formats/onnx/opset.h"']),
        ("if (format == tflite::kDialect) use(kOpenVino);", False, ["tflite", "kOpenVino"]),
        ("""if (c == '"') fail("see https://x, LiteRT");""", False, ['"see https://x, LiteRT"']),
        ('extension == ".xml"', False, ['".xml"']),
        ("int opset;  // as in ONNX", False, []),
        ('flag("The ONNX opset"); if (on == "tvm") {}', True, ['"tvm"']),
    ],
)
def test_what_counts_as_naming(code, has_help, found):
    assert names_in(code, has_help) == found


def test_no_other_file_names_a_format_or_a_runtime():
    files = [
        path for path in SRC.rglob("*") if path.suffix in (".h", ".cpp", ".inc", ".js") and not may_name_formats(path)
    ]
    assert len(files) > 100
    wrong = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in files
        for name in [*names_in(path.name), *names_in(path.read_text(), has_help=SRC / "cli" in path.parents)]
    ]
    assert not wrong, "\n".join(wrong)
