"""Makes docs/ops.md, by converting ONNX's node tests and then the files that those gave."""

import tempfile
from collections import defaultdict
from pathlib import Path

import onnx

from support.batch import Batch
from support.cli import ROOT
from support.node_cases import node_cases

PAGE = ROOT / "docs" / "ops.md"
FORMATS = {"onnx": "ONNX", "tflite": "TFLite", "xml": "OpenVINO IR"}
MOST_CASES = 3  # for each op

INTRODUCTION = f"""# Ops

The ops that opfit reads, and the formats that each can be written to. `scripts/op-page` makes this page, and a test
fails when it is out of date. [Sources](sources.md) has those of TensorFlow, Keras and PyTorch.

An op is *written* to a format as that format's own op or as several others; see [rewrites](rewrites.md). The tables
say whether `opfit convert` accepts it with no flag. They leave out float64, which TFLite computes only with
`--approximate`, and say nothing of a device: ask `opfit check`.

| Entry | Meaning |
|---|---|
| yes | Every model that was tried converts |
| some forms | Some convert. `convert` names the type or option that it refuses |
| no | None converts |

An ONNX op is tried on up to {MOST_CASES} of its own node tests from onnx {onnx.__version__}, with axes,
shapes and scales as constants. A TFLite or IR op is tried on up to {MOST_CASES} of the files that those conversions
gave, which may hold other ops too. An op that is not listed can still be inspected, cut away, and written back to its
own format.
"""


def has_float64(case):
    return any(value.dtype.name == "float64" for value in (*case.inputs.values(), *case.outputs))


def onnx_samples(folder):
    """Each op's first, middle and last test."""
    by_op = defaultdict(list)
    for case in node_cases():
        nodes = onnx.load_from_string(case.model).graph.node
        if len(nodes) == 1 and "_expanded" not in case.name and not has_float64(case):
            by_op[nodes[0].op_type].append(case)
    for op, cases in by_op.items():
        for index in sorted({(len(cases) - 1) * i // (MOST_CASES - 1) for i in range(MOST_CASES)}):
            yield op, cases[index].save(folder)


def measure(batch, folder):
    """For each source format and op, and each format written, which of the tries converted."""
    found = {source: defaultdict(lambda: defaultdict(list)) for source in FORMATS}

    def try_on(path, ops):
        written = []
        for extension in FORMATS:
            output = path.with_name(f"{path.name}.{extension}")
            converts = batch("convert", path, output).status == 0
            for op in ops:
                found[path.suffix[1:]][op][extension].append(converts)
            if converts and extension != "onnx":
                written.append(output)
        return written

    written = [output for op, path in onnx_samples(folder) for output in try_on(path, [op])]
    layers = {path: set(batch("layers", path).words) for path in written}
    for path in sorted(written, key=lambda path: (len(layers[path]), path.name)):  # the plainest files first
        if ops := [op for op in layers[path] if len(found[path.suffix[1:]][op]["onnx"]) < MOST_CASES]:
            try_on(path, ops)
    return found


def entry(tries):
    return "yes" if all(tries) else "some forms" if any(tries) else "no"


def section(title, known, measured):
    lines = ["", f"## From {title}", "", f"| Op | {' | '.join(FORMATS.values())} |", "|---" * (len(FORMATS) + 1) + "|"]
    for op in sorted(known & measured.keys()):
        lines.append(f"| {op} | {' | '.join(entry(measured[op][extension]) for extension in FORMATS)} |")
    if untried := sorted(known - measured.keys()):
        lines += ["", f"Also read, into the same core ops, but not tried here: {', '.join(untried)}."]
    return "\n".join(lines) + "\n"


def page():
    with tempfile.TemporaryDirectory() as folder, Batch() as batch:
        found = measure(batch, Path(folder))
        return INTRODUCTION + "".join(
            section(title, set(batch("ops", f"model.{extension}").words), found[extension])
            for extension, title in FORMATS.items()
        )


if __name__ == "__main__":
    PAGE.write_text(page())
