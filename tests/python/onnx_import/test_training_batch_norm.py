"""BatchNormalization in training mode, which uses the statistics of its own input."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.every_format import check_every_format
from support.onnx_importing import floats, int64s, node, save
from support.tflite_models import op_names

PARAMETERS = {"scale": floats(4), "bias": floats(4, seed=1), "mean": floats(4, seed=2), "variance": floats(4) ** 2}


def training_norm(x, outputs, **attributes):
    return node("BatchNormalization", f"{x},scale,bias,mean,variance", outputs, training_mode=1, **attributes)


@given(st.lists(st.integers(1, 4), max_size=3), st.booleans())
def test_of_activations(folder, sizes, dynamic):
    x = floats(3, 4, *sizes)
    layer = training_norm("x", "y,running_mean,running_variance", momentum=0.75)
    source = save(folder, [layer], {"x": x}, PARAMETERS, dynamic=[0] if dynamic else [])
    check_every_format(source, [[x]], extensions=[".tflite", ".xml"])


def test_a_standardized_kernel_becomes_a_constant(tmp_path):
    nodes = [
        training_norm("kernel", "rows,unused_mean,unused_variance"),
        node("Reshape", "rows,shape", "weights"),
        node("Conv", "x,weights"),
    ]
    x = floats(1, 3, 5, 5)
    constants = {**PARAMETERS, "kernel": floats(1, 4, 27) + np.float32(3), "shape": int64s(4, 3, 3, 3)}
    results = check_every_format(save(tmp_path, nodes, {"x": x}, constants), [[x]])
    assert set(op_names(results[".tflite"])) == {"TRANSPOSE", "CONV_2D"}
