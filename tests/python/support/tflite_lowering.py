"""Small ONNX models, converted to TFLite and run on LiteRT."""

import numpy as np

from support import vendors
from support.cli import convert
from support.onnx_importing import node, save
from support.tflite_models import OP_NAMES, load


class Written:
    """What a TFLite file's main graph holds, by the vendor's own schema."""

    def __init__(self, path):
        model = load(path)
        self.graph = model.subgraphs[0]
        codes = [model.operatorCodes[op.opcodeIndex] for op in self.graph.operators]
        self.ops = [OP_NAMES[code.builtinCode] for code in codes]
        self.versions = {name: code.version for name, code in zip(self.ops, codes, strict=True)}

    def input_types(self, name):
        op = self.graph.operators[self.ops.index(name)]
        return [self.graph.tensors[index].type for index in op.inputs]


def check(folder, nodes, inputs, constants=None, resized=(), tolerance=1e-4, steps=0, flags=(), **options):
    """Asserts that LiteRT, with XNNPACK and without, gives what ONNX Runtime gives, for each list in `resized` too."""
    source = save(folder, nodes, inputs, constants, **options)
    target = convert(source, folder / "model.tflite", *flags)
    reference = vendors.load(source)
    for runtime in (vendors.load(target), vendors.load(target, reference=True)):
        for feeds in (list(inputs.values()), *resized):
            vendors.assert_close(runtime(feeds), reference(feeds), tolerance, steps)
    return Written(target)


def between_quantizers(op, dtype, operands="", output_scale=0.05, **attributes):
    """Nodes and constants for `op` on the stored integers "x", in the QDQ form."""
    middle = np.iinfo(dtype).min + 128
    constants = {
        "x_scale": np.float32(0.04),
        "x_zero": dtype(middle - 9),
        "y_scale": np.float32(output_scale),
        "y_zero": dtype(middle - 30),
    }
    nodes = [
        node("DequantizeLinear", "x,x_scale,x_zero", "real"),
        node(op, "real" + operands, "result", **attributes),
        node("QuantizeLinear", "result,y_scale,y_zero"),
    ]
    return nodes, constants
