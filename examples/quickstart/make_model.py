"""Writes shapes.onnx, a small classifier with seeded weights that the README converts.

It has what converters trip over: a dynamic batch, batch norm, uneven padding, a ceil-mode pool and a flatten.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

NETWORK = """
<ir_version: 8, opset_import: ["" : 17]>
shapes (float[batch, 3, 32, 32] image) => (float[batch, 4] probabilities) {
    stem = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, stem_weights)
    normalized = BatchNormalization (stem, norm_scale, norm_bias, norm_mean, norm_variance)
    active = Relu (normalized)
    pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (active)
    mixed = Conv <strides = [2, 2], pads = [0, 0, 1, 1]> (pooled, mix_weights)
    gate = Sigmoid (mixed)
    features = Mul (mixed, gate)
    flat = Flatten (features)
    logits = Gemm <transB = 1> (flat, head_weights)
    probabilities = Softmax (logits)
}
"""


def make_model() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    weights = {
        "stem_weights": random.normal(0, 0.2, (8, 3, 3, 3)),
        "norm_scale": random.uniform(0.5, 1.5, 8),
        "norm_bias": random.normal(0, 0.1, 8),
        "norm_mean": random.normal(0, 0.1, 8),
        "norm_variance": random.uniform(0.5, 1.5, 8),
        "mix_weights": random.normal(0, 0.1, (8, 8, 3, 3)),
        "head_weights": random.normal(0, 0.1, (4, 128)),
    }
    model = parser.parse_model(NETWORK)
    model.graph.initializer.extend(numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items())
    return model


if __name__ == "__main__":
    onnx.save(make_model(), Path(__file__).with_name("shapes.onnx"))
