"""Small models in ONNX's text form."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def model(path, text, **constants):
    parsed = parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text)
    parsed.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    onnx.save(parsed, path)
    return path
