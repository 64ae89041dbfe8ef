"""Converts a model of a few layers, and compares the result with the source, each on its vendor's runtime."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from support import vendors
from support.cli import convert


def int8s(*shape):
    return np.random.default_rng(shape).integers(-127, 128, shape).astype(np.int8)


def source_of(folder, text, opset=21, **constants):
    """The text may use `zero`, an int8 zero point, and the scales `fine` and `coarse`."""
    shared = {"zero": np.int8(0), "fine": np.float32(0.01), "coarse": np.float32(0.04)}
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> net {text}')
    used = {name for node in model.graph.node for name in node.input}
    constants |= {name: value for name, value in shared.items() if name in used}
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


def check_as_onnx(source, inputs, opset):
    """With and without ONNX Runtime's optimiser. An 8-bit output may be off by one step."""
    result = convert(source, source.with_name("result.onnx"), "--target", f"onnx-opset{opset}")
    onnx.checker.check_model(result, full_check=True)
    for optimize in (False, True):
        vendors.assert_close(vendors.run(result, inputs, optimize=optimize), vendors.run(source, inputs), steps=1)
    return result


def check_as_ir(source, inputs):
    """OpenVINO's int8 kernels must load the file, but its float ones run it, since the former saturate without VNNI."""
    result = convert(source, source.with_name("result.xml"))
    vendors.load(result)
    vendors.assert_close(vendors.run(result, inputs, LP_TRANSFORMS_MODE=False), vendors.run(source, inputs), steps=1)
    return result
