import numpy as np
import pytest
from support.cli import convert, opfit
from support.tensorflow_files import (
    constant,
    field,
    function,
    function_name,
    listed_constant,
    node,
    placeholder,
    save_graph,
)

from support import vendors

X = np.array([1, -2], np.float32)
INPUT = placeholder("x", [2])
FLOAT = field(6, 1)


def run(source, inputs, *flags):
    return vendors.run(convert(source, source.with_suffix(".onnx"), *flags), inputs)


def complaint(source, *flags, status):
    done = opfit("convert", source, "-o", source.with_suffix(".onnx"), "--no-verify", *flags, status=status)
    assert not source.with_suffix(".onnx").exists()
    return " ".join(done.stderr.split())


def test_outputs_are_the_unread_nodes_in_file_order(tmp_path):
    nodes = [node("z", "Neg", "a:0"), node("b", "Abs", "x", "^a"), node("a", "Relu", "x"), INPUT, constant("spare", 1)]
    vendors.assert_close(run(save_graph(tmp_path, nodes), [X]), [-np.maximum(X, 0), abs(X)])


@pytest.mark.parametrize(("listed", "values"), [([], [0, 0, 0]), ([5.0], [5, 5, 5]), ([1.0, 2.0], [1, 2, 2])])
def test_the_last_listed_element_of_a_constant_repeats(tmp_path, listed, values):
    column = listed_constant("c", 1, [3, 1], b"".join(field(5, each) for each in listed))
    source = save_graph(tmp_path, [INPUT, column, node("y", "Add", "x", "c")])
    vendors.assert_close(run(source, [X]), [X + np.float32(values)[:, None]])


@pytest.mark.parametrize(("sizes", "producer"), [(None, 1000), ([], 21)])
def test_an_input_of_unknown_shape_needs_one(tmp_path, sizes, producer):
    source = save_graph(tmp_path, [placeholder("x", sizes), node("y", "Neg", "x")], producer=producer)
    assert "--shape x=SIZES" in complaint(source, status=1)
    vendors.assert_close(run(source, [X], "--shape", "x=2"), [-X])


def test_cuts_leave_out_unknown_ops(tmp_path):
    nodes = [INPUT, node("before", "Mystery", "x"), node("y", "Neg", "before"), node("after", "PyFunc", "y")]
    source = save_graph(tmp_path, nodes)
    message = complaint(source, status=1)
    assert "Mystery" in message and "Python code" in message
    vendors.assert_close(run(source, [X], "--start-at", "before", "--shape", "before=2", "--stop-at", "y"), [-X])


def test_a_graph_may_end_in_a_node_with_no_outputs(tmp_path):
    nodes = [INPUT, node("y", "Neg", "x"), node("text", "StringFormat", "y"), node("print", "PrintV2", "text")]
    vendors.assert_close(run(save_graph(tmp_path, nodes), [X], "--stop-at", "y"), [-X])
    vendors.assert_close(run(save_graph(tmp_path, [*nodes[:2], node("all", "NoOp", "^y")]), [X]), [-X])


def test_an_unknown_attribute_is_refused(tmp_path):
    assert "twist" in complaint(save_graph(tmp_path, [INPUT, node("y", "Neg", "x", twist=1)]), status=1)


def test_a_graph_that_is_not_frozen_is_refused(tmp_path):
    source = save_graph(tmp_path, [INPUT, node("w", "VariableV2"), node("y", "Add", "x", "w")])
    assert "not frozen" in complaint(source, status=1)


def condition(training_op):
    return [
        *(INPUT, placeholder("training", [], "bool"), node("switch", "Switch", "x", "training")),
        *(node("pivot", "Identity", "switch"), constant("two", 2, "^pivot"), node("no", "Mul", "switch", "two")),
        *(node("yes", training_op, "switch:1"), node("y", "Merge", "yes", "no")),
    ]


def test_switch_and_merge_become_a_condition(tmp_path):
    source = save_graph(tmp_path, condition("Neg"))
    for training, expected in ((True, -X), (False, 2 * X)):
        vendors.assert_close(run(source, [X, np.array(training)]), [expected])


def test_a_frozen_flag_drops_the_other_branch(tmp_path):
    source = save_graph(tmp_path, condition("Mystery"))
    assert "--freeze training=0" in complaint(source, status=1)
    vendors.assert_close(run(source, [X], "--freeze", "training=0"), [2 * X])


def test_a_later_condition_may_read_from_an_earlier_ones_branch(tmp_path):
    """Gradients do."""
    later = [node("again", "Switch", "y", "training"), node("product", "Mul", "again:1", "yes")]
    source = save_graph(tmp_path, [*condition("Neg"), *later, node("z", "Merge", "again", "product")])
    for training, expected in ((True, X * X), (False, 2 * X)):
        vendors.assert_close(run(source, [X, np.array(training)]), [expected])


def test_inspect_works_out_the_types_of_the_outputs(tmp_path):
    assert "y  float32[2]" in opfit("inspect", save_graph(tmp_path, [INPUT, node("y", "Neg", "x")])).stdout


def test_a_switch_with_no_merge_is_refused(tmp_path):
    nodes = [*condition("Neg")[:3], node("y", "Merge", "switch", "x")]
    assert "tf.cond" in complaint(save_graph(tmp_path, nodes), status=1)


def test_a_frame_becomes_a_loop(tmp_path):
    nodes = [
        *(placeholder("x", []), constant("limit", 100), node("enter", "Enter", "x", frame_name="f")),
        *(node("bound", "Enter", "limit", frame_name="f", is_constant=True), node("merge", "Merge", "enter", "next")),
        *(
            node("less", "Less", "merge", "bound"),
            node("go", "LoopCond", "less"),
            node("gate", "Switch", "merge", "go"),
        ),
        *(node("twice", "Add", "gate:1", "gate:1"), node("next", "NextIteration", "twice"), node("y", "Exit", "gate")),
    ]
    assert run(save_graph(tmp_path, nodes), [np.array(3, np.float32)]) == [192]


def test_dropout_folds_away_only_if_it_keeps_everything(tmp_path):
    nodes = [
        *(INPUT, placeholder("keep", []), constant("shape", [2], dtype="int32")),
        *(node("noise", "RandomUniform", "shape", dtype=FLOAT), node("sum", "Add", "keep", "noise")),
        *(node("mask", "Floor", "sum"), node("y", "Mul", "x", "mask")),
    ]
    source = save_graph(tmp_path, nodes)
    for keep, is_random in (("0.5", True), ("1", False)):
        done = opfit("convert", source, "-o", tmp_path / "model.onnx", "--no-verify", "--freeze", f"keep={keep}")
        assert ("random numbers" in done.stdout + done.stderr) == is_random
    vendors.assert_close(vendors.run(tmp_path / "model.onnx", [X]), [X])


def call(name, callee, *inputs):
    return node(name, "PartitionedCall", *inputs, f=function_name(callee))


def test_functions_are_inlined(tmp_path):
    body = [constant("k", 1, dtype="int32"), node("top", "TopKV2", "a", "k:output:0")]
    best = function("best", ["a"], body, ["top:indices:0"])
    source = save_graph(tmp_path, [INPUT, call("y", "best", "x"), node("z", "best", "x")], [best])
    vendors.assert_close(run(source, [-X]), [np.int32([1])] * 2)


RECURSIVE = function("f", ["a"], [call("again", "f", "a")], ["again:output:0"])
DAMAGED = {
    "no node": [node("y", "Neg", "absent")],
    "cycle": [node("a", "Neg", "b"), node("b", "Neg", "a"), node("y", "Neg", "b")],
    "two nodes": [INPUT, INPUT, node("y", "Neg", "x")],
    "not the name of a tensor": [INPUT, node("y", "Neg", "x:-1")],
    "too large": [listed_constant("c", 1, [2**20, 2**20], b""), node("y", "Neg", "c")],
    "too many elements": [listed_constant("c", 1, [], field(5, 1.0) * 2), node("y", "Neg", "c")],
    "nested more than": [INPUT, call("y", "f", "x")],
    "computes nothing": [INPUT],
}


@pytest.mark.parametrize("reason", DAMAGED)
def test_damage_is_named(tmp_path, reason):
    message = complaint(save_graph(tmp_path, DAMAGED[reason], [RECURSIVE]), status=2)
    assert "model.pb" in message and reason in message


TEXT = r"""# a comment
node { name: "x" op: 'Place' "holder" device: "/cpu:0" experimental_debug_info { original_node_names: ["a", "b"] }
  attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: -1 } } } } }
node { name: "c" op: "Const"
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_content: "\000\000\x80?" } } } }
node { name: "y" op: "Add" input: ["x", "c"] }
"""


def test_the_text_format_is_read(tmp_path):
    (tmp_path / "model.pbtxt").write_text(TEXT)
    vendors.assert_close(run(tmp_path / "model.pbtxt", [X]), [X + 1])
    (tmp_path / "bad.pbtxt").write_text(TEXT.replace("-1", "many"))
    assert 'line 3: "many" is not an integer' in complaint(tmp_path / "bad.pbtxt", status=2)


def test_a_file_that_is_cut_short_is_named(tmp_path):
    source = save_graph(tmp_path, [INPUT, constant("c", np.ones(50)), node("y", "Neg", "c")])
    source.write_bytes(source.read_bytes()[:150])
    assert "cut short" in complaint(source, status=2)
