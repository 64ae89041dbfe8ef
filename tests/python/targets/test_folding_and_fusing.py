"""`check` judges a graph as a vendor's compiler has it after folding and fusing, and ranks are lowered in chains."""

import onnx
import pytest
from support.cli import convert, opfit
from support.tiny_nets import Case
from support.vendor_cases import CASES, IMAGE
from support.vendor_verdicts import causes, side_by_side

from support import vendors

GELU = "fuses: {GELU: [{Div: {input1: {constant: true}}}, Erf, Add, Mul]}"


def profile(folder, *lines):
    path = folder / "npu.yaml"
    path.write_text("\n".join(["version: 2", "format: onnx", "fallback: cpu", "other_ops: allowed", *lines]))
    return path


def refused(folder, case, *lines):
    return [cause["op"] for cause in causes(case.save(folder / "model.onnx"), profile(folder, *lines))]


@pytest.mark.parametrize(
    ("name", "folds", "left"),
    [
        ("folded_constants", "", ["Cosh", "Erf"]),
        ("folded_constants", "constants", []),
        ("folded_shape", "constants", ["ReduceProd", "Reshape", "Erf"]),
        ("folded_shape", "constants, shapes", ["Erf"]),
        ("BatchNorm_default", "constants", ["BatchNormalization"]),
        ("BatchNorm_default", "constants, defaults", []),
    ],
)
def test_folded_layers_are_not_judged_and_their_results_are_constants(tmp_path, name, folds, left):
    ops = "ops:\n  Erf, Cosh, ReduceProd: false\n  Reshape, BatchNormalization: {input1: {constant: true}}"
    assert refused(tmp_path, CASES[name], f"folds: [{folds}]", ops) == left


@pytest.mark.parametrize(("op", "domain"), [("RandomNormalLike", ""), ("Mystery", "own")])
def test_random_and_custom_ops_are_not_folded(tmp_path, op, domain):
    model = Case(lambda g: g.Add(g.x(1, 4), g.Neg(g.w(1, 4))))()
    model.graph.node[0].op_type, model.graph.node[0].domain = op, domain
    model.opset_import.append(onnx.helper.make_opsetid("own", 1))
    onnx.save(model, tmp_path / "model.onnx")
    assert op in [cause["op"] for cause in causes(tmp_path / "model.onnx", "hexagon")]


def test_limits_read_the_values_of_folded_layers(tmp_path):
    assert refused(tmp_path, CASES["folded_bound"], "folds: [constants]", "ops: {Clip: {min: {min: 0}}}") == ["Clip"]


def test_a_fused_layer_is_not_judged_by_its_op(tmp_path):
    no_erf = "ops: {Erf: false}"
    assert refused(tmp_path, CASES["gelu_half_last"], no_erf) == ["Erf"]
    assert refused(tmp_path, CASES["gelu_half_last"], no_erf, GELU) == []
    assert refused(tmp_path, CASES["gelu_times"], no_erf, GELU) == ["Erf"]
    assert "Erf" in refused(tmp_path, CASES["gelu_half_last"], no_erf, GELU, "tensors: {rank: {max: 2}}")


def test_a_chain_is_not_fused_if_another_layer_reads_from_its_middle(tmp_path):
    def tapped(g):
        curve = g.Erf(g.Div(x := g.x(*IMAGE), 2**0.5))
        return g.Mul(x, g.Add(curve, 1.0)), g.Neg(curve)

    assert refused(tmp_path, Case(tapped), "ops: {Erf: false}", GELU) == ["Erf"]


def test_convert_keeps_a_pattern_that_the_target_fuses_unless_it_is_avoided(tmp_path):
    source, target = CASES["Gelu"].save(tmp_path / "in.onnx"), profile(tmp_path, "opset: 19", "ops: {Erf: false}", GELU)

    def ops(*flags):
        result = convert(source, tmp_path / "out.onnx", "--target", target, *flags)
        return [node.op_type for node in onnx.load(result).graph.node]

    assert ops() == ["Div", "Erf", "Add", "Mul", "Mul"]
    assert "Erf" not in ops("--avoid", "Erf")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("folds: [shapes]", "only with constants"),
        ("folds: [weights]", '"weights" is not one of'),
        ("fuses: {GELU: Erf}", "a fusion is a list"),
        ("fuses: {GELU: [Div, Erff]}", 'the nearest is "Erf"'),
    ],
)
def test_mistakes_name_their_line(tmp_path, line, cause):
    error = " ".join(opfit("targets", profile(tmp_path, line), status=2).stderr.split())
    assert "line 5" in error
    assert cause in error


@pytest.mark.parametrize("limit", [4, 5])
def test_chains_of_high_rank_come_down_to_the_limit(tmp_path, limit):
    names = [name for name in CASES if name.startswith("inner_")] + ["windows_of_batch", "reversal", "rank7"]
    source = tmp_path / "source.onnx"
    onnx.save(side_by_side({name: CASES[name]() for name in names}), source)
    target = profile(tmp_path, f"tensors: {{rank: {{max: {limit}}}}}")
    result = convert(source, tmp_path / "result.onnx", "--target", target)
    values = onnx.shape_inference.infer_shapes(onnx.load(result)).graph.value_info
    assert max(len(value.type.tensor_type.shape.dim) for value in values) <= limit
    inputs = [x for name in names for x in CASES[name].made()[1].values()]
    vendors.assert_close(vendors.run(result, inputs), vendors.run(source, inputs))
