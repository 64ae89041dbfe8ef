"""Lists each op of ONNX and of OpenVINO IR with its attributes, as their own packages give them."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path

from support.cli import ROOT

ONNX_DOMAINS = ("", "ai.onnx.ml", "com.microsoft")

# An empty node of these cannot be asked for its attributes.
IR_STATE = {"Assign": ["variable_id"], "ReadValue": ["variable_id", "variable_shape", "variable_type"]}
# A file has these as ports and weights.
IR_NOT_LAYERS = ("Constant", "Parameter", "Result")


def of_onnx():
    import onnx
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    names = defaultdict(set)
    for schema in [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]:
        if schema.domain in ONNX_DOMAINS:
            names[schema.name].update(schema.attributes)
    return names


def of_openvino():
    import openvino
    from openvino.utils.node_factory import NodeFactory

    names = defaultdict(set)
    for table in Path(openvino.__file__).parent.rglob("opset*_tbl.hpp"):
        factory = NodeFactory(table.stem.removesuffix("_tbl"))
        for op in re.findall(r"^_OPENVINO_OP_REG\((\w+),", table.read_text(), re.MULTILINE):
            if op not in IR_NOT_LAYERS:
                names[op].update(IR_STATE.get(op) or factory.create(op).get_attributes())
    return names


def write(format_name, names):
    entries = [" ".join([f"{op}:", *sorted(attributes)]) for op, attributes in sorted(names.items())]
    text = "\n".join(textwrap.fill(entry, 120, subsequent_indent="  ", break_on_hyphens=False) for entry in entries)
    heading = "// Each op, with the attributes of all its versions. scripts/op-names writes this file."
    (ROOT / f"src/formats/{format_name}/op_names.inc").write_text(f'{heading}\nR"(\n{text}\n)"\n')


if __name__ == "__main__":
    import conftest  # noqa: F401  turns usage reports off

    write("onnx", of_onnx())
    write("openvino", of_openvino())
