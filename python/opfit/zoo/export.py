"""Exports a PyTorch model to ONNX, from a model.yml's conversion_to_onnx_args. This runs the model's own code.

It is a program of its own, since it runs in whichever Python has PyTorch, which need not have opfit.
"""

import argparse
import ast
import importlib
import inspect
import sys
import tempfile
from pathlib import Path
from typing import Any


def shapes(text: str) -> list[Any]:
    try:
        value = ast.literal_eval(f"[{text}]")
    except SyntaxError as error:
        raise ValueError(text) from error
    return list(value) if isinstance(value[0], list | tuple) else [value]


def assignment(text: str) -> tuple[str, str]:
    name, expression = text.split("=", 1)
    return name, expression


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="conversion_to_onnx_args")
    for flag in ("--import-module", "--model-name", "--input-names", "--output-names"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--input-shapes", type=shapes, required=True)
    parser.add_argument("--output-file", type=Path, required=True)
    parser.add_argument("--model-path", action="append", default=[])
    parser.add_argument("--model-param", type=assignment, action="append", default=[])
    parser.add_argument("--conversion-param", type=assignment, action="append", default=[])
    parser.add_argument("--weights")
    parser.add_argument("--inputs-dtype", default="float")
    parser.add_argument("--opset_version", type=int)
    return parser


def evaluated(assignments: list[tuple[str, str]]) -> dict[str, Any]:
    return {name: eval(expression, {}) for name, expression in assignments}


def export(flags: argparse.Namespace) -> None:
    try:
        torch = importlib.import_module("torch")
        sys.path[:0] = flags.model_path  # or an installed package of the same name would be exported
        model = getattr(importlib.import_module(flags.import_module), flags.model_name)(**evaluated(flags.model_param))
    except ImportError as error:
        sys.exit(f"{error}, in {sys.executable}. Install it there, or name another Python with -p.")
    if flags.weights:
        model.load_state_dict(torch.load(flags.weights, map_location="cpu"))
    model.eval()
    inputs = tuple(torch.zeros(shape, dtype=getattr(torch, flags.inputs_dtype)) for shape in flags.input_shapes)
    options = {
        "input_names": flags.input_names.split(","),
        "output_names": flags.output_names.split(","),
        "opset_version": flags.opset_version,
    }
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        options["dynamo"] = False  # the zoo's models were written for the tracing exporter

    output: Path = flags.output_file
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".opfit-") as folder, torch.no_grad():
        model(*inputs)  # some models build parts of themselves on the first call
        # From here on, the model's files must not hide what the exporter imports.
        sys.path.sort(key=lambda entry: entry in flags.model_path)
        torch.onnx.export(model, inputs, str(Path(folder, output.name)), **options | evaluated(flags.conversion_param))
        for path in sorted(Path(folder).iterdir(), key=lambda path: path.name == output.name):
            path.replace(output.parent / path.name)


if __name__ == "__main__":
    # The modules beside this file must not hide the model's.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    export(make_parser().parse_args())
