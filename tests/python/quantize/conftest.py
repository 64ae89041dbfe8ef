import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser


@pytest.fixture
def network(tmp_path):
    """Saves a graph in ONNX's text form with seeded weights, and a stack of samples for it."""

    def make(text, weights, shape, samples=24):
        random = np.random.default_rng(0)
        model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
        for name, value in weights.items():
            if isinstance(value, tuple):
                value = random.normal(size=value) / np.sqrt(np.prod(value[1:]))
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        for node in model.graph.node:
            node.name = f"{node.output[0]}_layer"
        onnx.save(model, tmp_path / "model.onnx")
        np.save(tmp_path / "samples.npy", random.normal(size=(samples, *shape)).astype(np.float32))
        return tmp_path / "model.onnx", tmp_path / "samples.npy"

    return make
