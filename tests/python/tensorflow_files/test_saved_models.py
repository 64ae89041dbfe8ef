import numpy as np
import pytest
from support.cli import convert, opfit
from support.tensorflow_files import function, function_name, node, placeholder, save_model

from support import vendors

X = np.array([1, -2], np.float32)
VARIABLES = {"scale": [2, 3], "total": [10, 20]}
SCALING = [
    *(placeholder("in", [2]), node("inner", "Neg", "in"), node("read", "ReadVariableOp", "scale")),
    node("out", "Mul", "inner", "read"),
]
SERVING = {"serving_default": ({"x": "in:0"}, {"z": "inner:0", "y": "out:0"})}


def test_ports_are_the_signatures_sorted_keys(tmp_path):
    runtime = vendors.load(convert(save_model(tmp_path, SCALING, SERVING, VARIABLES), tmp_path / "model.onnx"))
    assert [port.name for port in runtime.session.get_outputs()] == ["y", "z"]
    vendors.assert_close(runtime([X]), [-X * np.float32([2, 3]), -X])


def test_an_input_may_be_an_inner_tensor(tmp_path):
    source = save_model(tmp_path, SCALING, {"only": ({"x": "inner:0"}, {"y": "out:0"})}, VARIABLES)
    vendors.assert_close(vendors.run(convert(source, tmp_path / "model.onnx"), [X]), [X * np.float32([2, 3])])


def test_the_other_signatures_are_named(tmp_path):
    source = save_model(tmp_path, SCALING, {"other": ({"x": "in:0"}, {"y": "inner:0"}), **SERVING}, VARIABLES)
    done = opfit("convert", source, "-o", tmp_path / "model.onnx", "--no-verify")
    assert "Only the signature serving_default" in done.stdout + done.stderr


def accumulating(tmp_path, op):
    body = [node("before", "ReadVariableOp", "v"), node("write", op, "v", "a", "^before")]
    step = function("step", ["a", "v"], body, ["before:value:0"], ["write"])
    nodes = [placeholder("in", [2]), node("out", "StatefulPartitionedCall", "in", "total", f=function_name("step"))]
    return save_model(tmp_path, nodes, {"serving_default": ({"x": "in:0"}, {"y": "out:0"})}, VARIABLES, [step])


def test_an_assigned_variable_becomes_state(tmp_path):
    runtime = vendors.load(convert(accumulating(tmp_path, "AssignAddVariableOp"), tmp_path / "model.onnx"))
    state = np.zeros(2, np.float32)
    for calls in range(3):
        before, state = runtime([X, state])
        assert before.tolist() == (VARIABLES["total"] + calls * X).tolist()


def test_other_writes_to_a_variable_are_refused(tmp_path):
    done = opfit("convert", accumulating(tmp_path, "ResourceScatterAdd"), "-o", tmp_path / "model.onnx", status=1)
    assert "changes a variable" in done.stderr


@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
@pytest.mark.parametrize("fault", ["missing", "short", "outside"])
def test_a_fault_in_the_variables_names_the_file(tmp_path, name, fault):
    source = save_model(tmp_path, SCALING, SERVING, VARIABLES)
    path = source / "variables" / name
    moved = path.rename(tmp_path / name)
    if fault == "short":
        path.write_bytes(moved.read_bytes()[:5])
    if fault == "outside":
        path.symlink_to(moved)
    assert name in opfit("convert", source, "-o", tmp_path / "model.onnx", status=2).stderr
