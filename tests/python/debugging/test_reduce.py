import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.cli import BUILD, ENGINE, convert, opfit, opfit_json
from support.small_models import convnet, node, noise, op_types, port, save, with_unknown_ops

from support import vendors


def failing_on(*ops):
    """A command that fails on a model that has all these ops."""
    tests = " && ".join(f'"$0" inspect "$1" --json | grep -qi \'"{op}\'' for op in ops)
    return [
        "--",
        "sh",
        "-c",
        f'test -s "$1.inputs.npz" && {tests} && echo broken && exit 3; true',
        BUILD / "opfit",
        "{}",
    ]


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml"])
def test_leaves_the_layer_that_a_command_fails_on_with_its_inputs(tmp_path, suffix):
    nodes = [node("MatMul", "x w", "a"), node("Tanh", "a", "t"), node("Add", "t x", "b"), node("MatMul", "b w", "y")]
    source = save(tmp_path / "a.onnx", nodes, [port("x", [2, 8])], [port("y", [2, 8])], w=noise(8, 8))
    np.save(tmp_path / "x.npy", x := noise(2, 8, seed=1))
    small = tmp_path / f"small é{suffix}"
    model = convert(source, tmp_path / f"m{suffix}")
    opfit("reduce", model, "-o", small, "--data", tmp_path / "x.npy", *failing_on("tanh"))
    assert opfit_json("inspect", small)["layers"] == 1
    inputs = list(np.load(f"{small}.inputs.npz").values())
    vendors.assert_close(vendors.run(small, inputs), [np.tanh(x @ noise(8, 8))])


def test_keeps_layers_that_are_far_apart_past_an_op_that_nothing_runs(tmp_path):
    small = tmp_path / "small.onnx"
    model = onnx.load(with_unknown_ops(tmp_path / "m.onnx", 3))
    model.graph.value_info.append(port("t3", [2, 3]))
    onnx.save(model, tmp_path / "m.onnx")
    opfit("reduce", tmp_path / "m.onnx", "-o", small, "--match", "brok.n", *failing_on("relu", "neg"))
    assert op_types(small) == ["Relu", "Neg"]


def test_replaces_the_weights(tmp_path):
    model, small = convnet(tmp_path / "m.onnx"), tmp_path / "small.onnx"
    opfit("reduce", model, "-o", small, "--replace-weights", *failing_on("conv"))
    weights = numpy_helper.to_array(onnx.load(small).graph.initializer[0])
    assert weights.shape == (4, 3, 3, 3) and not np.isin(weights, noise(4, 3, 3, 3)).any() and 0.5 < weights.std() < 2


def test_refuses_where_there_is_no_fault(tmp_path):
    model, small = convnet(tmp_path / "m.onnx"), tmp_path / "small.onnx"
    assert "does not fail" in opfit("reduce", model, "-o", small, "--", "true", "{}", status=1).stderr
    assert "agree" in opfit("reduce", model, "-o", small, *ENGINE, status=1).stderr
    assert "give either" in opfit("reduce", model, "-o", small, status=2).stderr
    assert ".onnx" in opfit("reduce", model, "-o", tmp_path / "s.xml", "--", sys.executable, "{}", status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["m.onnx"]
