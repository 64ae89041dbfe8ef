"""convert, compare and reduce through stand-ins for the vendors' compilers."""

import os

import numpy as np
import pytest
from support.cli import opfit, opfit_json
from support.compilers import make_environment
from support.small_models import node, op_types, port, save
from support.tiny_nets import Case

CLIPPED = Case(
    lambda n: n.Exp(n.Neg(n.Tanh(n.Mul(n.Clip(n.Conv(n.x(1, 3, 6, 6), 9 * n.w(4, 3, 1, 1)), 0.0, 6.0), 0.1))))
)

# The built-in engine starts faster than a runtime in Python.
ON_ENGINE = {
    "convert": " --on builtin --against builtin",
    "compare": " --against builtin",
    "reduce": " --against builtin",
}


@pytest.fixture(scope="module")
def compilers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compilers")
    make_environment(folder / "rknn", "rknn")
    make_environment(folder / "qnn", "onnxruntime_qnn.py")
    return folder


@pytest.fixture
def call(compilers, tmp_path):
    """Runs opfit in a folder that has model.onnx, and a profile without limits for each compiler."""
    CLIPPED.save(tmp_path / "model.onnx").with_suffix(".npz").unlink()
    for name, chip in [("rknn", "rk3566"), ("qnn", 69)]:
        (tmp_path / f"{name}.yaml").write_text(f"format: onnx\nfallback: cpu\ncompiler: {name}\nchip: {chip}\n")

    def run(words, fault="", status=0, folder=compilers):
        variables = os.environ | {"OPFIT_COMPILERS": str(folder), "FAKE_FAULT": fault, "OPENBLAS_NUM_THREADS": "1"}
        words += ON_ENGINE.get(words.split()[0], "")
        return opfit_json(*words.split(), status=status, cwd=tmp_path, env=variables)

    return run


CONVERT = "convert model.onnx -o out.onnx --target rknn.yaml --device-file out.rknn"


def written(folder):
    return {path.name for path in folder.iterdir()} - {"model.onnx", "rknn.yaml", "qnn.yaml"}


def test_convert_reports_the_placement_simulates_and_writes_the_devices_file(call, tmp_path):
    result = call(CONVERT + " --report out.html", fault="rules")
    compilation, simulation = result["compilation"], result["simulation"]
    assert compilation["description"] == "RKNN-Toolkit2 9.9 (simulator of rk3566)"
    assert [(each["op"], each["reason"]) for each in compilation["on_cpu"]] == [("Exp", "Exp: unsupport base")]
    assert [each["op"] for each in compilation["on_npu"]] == op_types(tmp_path / "out.onnx")[:-1]
    assert (compilation["npu_parts"], compilation["cycles"]) == (1, 100 * len(compilation["on_npu"]))
    assert (compilation["memory_bytes"], compilation["ram_bytes"]) == ({"internal": 1536}, 1536)
    assert ["disable_rules=['first_rule', 'second_rule']" in note for note in compilation["notes"]] == [True]
    assert simulation["match"] and 1e-5 < simulation["outputs"][0]["error"] < 1e-3
    assert "did not foresee" in result["warnings"][0]
    assert result["files"] == ["out.onnx", "out.rknn"] and written(tmp_path) == {*result["files"], "out.html"}
    assert (tmp_path / "out.rknn").read_bytes() == b"RKNN\0rk3566"
    assert "rknn leaves it on the CPU" in (tmp_path / "out.html").read_text()


def test_a_layer_that_the_simulator_gets_wrong_is_named_and_can_be_avoided(call, tmp_path):
    result = call(CONVERT, fault="clip", status=1)
    assert result["verification"]["match"] and not result["simulation"]["match"] and not written(tmp_path)
    bad = result["simulation"]["first_bad"]
    assert (bad["op"], bad["cause"]) == ("Clip", "alone")
    assert call(bad["avoid"].removeprefix("opfit "), fault="clip")["files"] == ["out.onnx", "out.rknn"]


def test_a_quantized_layer_is_judged_with_its_quantize_and_dequantize(call, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-2, 2, (8, 3, 6, 6)).astype(np.float32))
    Case(lambda n: n.Conv(n.Tanh(n.Conv(n.x(1, 3, 6, 6), n.w(4, 3, 1, 1))), n.w(4, 4, 1, 1))).save(tmp_path / "m.onnx")
    (tmp_path / "int.yaml").write_text("extends: rknn.yaml\nquantization: {coverage: all}\n")
    bad = call("convert m.onnx -o q.onnx --target int.yaml --calibrate x.npy", "tanh", 1)["simulation"]["first_bad"]
    assert [layer["op"] for layer in bad["layers"]] == ["DequantizeLinear", "Tanh", "QuantizeLinear"]


def test_an_op_without_a_kernel_is_a_refusal_and_is_traced(call, tmp_path):
    (tmp_path / "out.rknn").write_text("earlier")
    result = call(CONVERT, fault="kernel", status=1)
    assert 'no kernel for Clip "' in result["compilation"]["failure"]
    assert result["simulation"]["first_bad"]["op"] == "Clip"
    assert written(tmp_path) == {"out.rknn"} and (tmp_path / "out.rknn").read_text() == "earlier"


@pytest.mark.parametrize(
    ("fault", "flags", "cause"),
    [
        ("crash", "", "rknn cannot compile out.onnx: it crashed (Segmentation fault)"),
        ("hang", "--timeout 0.2", "it gave no answer in 0.2 s"),
        ("stubborn", "", "rknn cannot compile out.onnx: IndexError: list index out of range"),
        ("cpu", "", "rknn put nothing on the NPU"),
    ],
)
def test_a_build_of_no_use_fails_even_without_verifying(call, tmp_path, fault, flags, cause):
    result = call(f"{CONVERT} --no-verify {flags}", fault=fault, status=1)
    assert cause in result["compilation"]["failure"] and not written(tmp_path)


def test_rounding_that_adds_up_passes_only_so_far(call, tmp_path):
    def chain(net, count):
        x = net.x(1, 4, 3, 3)
        for _ in range(count):
            x = net.Conv(x, np.linalg.qr(net.w(4, 4))[0].reshape(4, 4, 1, 1))
        return x

    Case(lambda net: chain(net, 5)).save(tmp_path / "short.onnx")
    result = call("compare short.onnx --on rknn", fault="drift")
    assert result["outputs"][0]["error"] > result["outputs"][0]["limit"] and "5 of 5 layers" in result["notes"][-1]
    Case(lambda net: chain(net, 14)).save(tmp_path / "long.onnx")
    assert call("compare long.onnx --on rknn", fault="drift", status=1)["first_bad"] is None


def test_a_model_that_magnifies_rounding_fails_only_on_real_inputs(call, tmp_path):
    Case(lambda n: n.Sin(n.Mul(n.Add(n.x(1, 64), 1000.3 + n.w(1, 64)), 2.0))).save(tmp_path / "m.onnx")
    result = call("compare m.onnx --on rknn", "half", status=1)
    assert result["match"] and not result["conclusive"] and "rounding of the weights" in result["warnings"][-1]
    assert not call("compare m.onnx --on rknn --data m.npz", "half", status=1)["match"]


def test_where_all_scores_tie_the_tensors_before_the_choice_decide(call, tmp_path):
    def best_rows(net):
        rows = net.Tanh(net.x(200, 1))
        scores, places = net.TopK(net.Add(net.Mul(rows, 1e-4), 0.5), [20], axis=0, outputs=2)
        return net.Concat(scores, net.GatherElements(net.Mul(net.x(200, 1), rows), places), axis=1)

    Case(best_rows).save(tmp_path / "top.onnx")
    result = call("compare top.onnx --on rknn", status=1)
    assert result["match"] and not result["conclusive"] and "picks others" in result["warnings"][-1]
    assert not call("compare top.onnx --on rknn", "tanh", status=1)["match"]


def test_reduce_keeps_the_vendors_wrong_layer(call, tmp_path):
    call("reduce model.onnx -o small.onnx --on rknn@rk3576", fault="clip")
    assert op_types(tmp_path / "small.onnx") == ["Clip"]


def test_run_leaves_out_an_input_that_the_toolkit_drops_and_restores_types(call, tmp_path):
    nodes = [node("Relu", "x", "r"), node("ArgMax", "r", "y", keepdims=0)]
    save(tmp_path / "m.onnx", nodes, [port("unused", [2]), port("x", [3])], [port("y", [], np.int64)])
    np.savez(tmp_path / "in.npz", unused=np.zeros(2), x=[1.0, 3.0, 2.0])
    call("run m.onnx --on rknn --data in.npz -o y.npy")
    found = np.load(tmp_path / "y.npy")
    assert (found.dtype, found.tolist()) == (np.int64, 1)


def test_qnn_gives_parts_reasons_and_a_context_for_the_chosen_chip(call, tmp_path):
    Case(lambda n: n.Sin(n.Erf(n.Tanh(n.x(1, 8))))).save(tmp_path / "erf.onnx")
    found = call("convert erf.onnx -o out.onnx --target qnn.yaml --chip 87 --device-file ctx.onnx")["compilation"]
    assert found["npu_parts"] == 2 and [(each["op"], each["reason"]) for each in found["on_cpu"]] == [
        ("Erf", "No Erf.")
    ]
    assert (tmp_path / "ctx.onnx").read_text() == "context for 87"


def test_a_session_on_the_cpu_never_counts_as_one_on_the_npu(call, tmp_path):
    result = call("convert model.onnx -o out.onnx --target qnn.yaml --device-file c.onnx --no-verify", "refuse", 1)
    assert result["compilation"]["failure"] == "qnn cannot compile out.onnx: Failed to finalize QNN graph."
    save(tmp_path / "dynamic.onnx", [node("Tanh", "x", "y")], [port("x", ["n", 3])], [port("y", ["n", 3])])
    result = call("compare dynamic.onnx --on qnn", status=1)
    assert result["match"] and not result["conclusive"] and "nothing on the NPU" in result["warnings"][0]


def test_without_the_compiler_the_result_says_how_to_get_it(call, tmp_path):
    result = call("convert model.onnx -o plain.onnx --target rknn.yaml", folder=tmp_path)
    assert result["verification"]["match"] and result["compilation"] is None
    assert [each.endswith("`opfit install rknn` sets it up") for each in result["warnings"]] == [True]
    for words in (CONVERT, "run model.onnx --on rknn"):
        assert "`opfit install rknn`" in call(words, status=1, folder=tmp_path)["error"]
    assert written(tmp_path) == {"plain.onnx"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{CONVERT} --no-verify --chip rk99", 'rknn has no chip "rk99"'),
        (f"{CONVERT} --no-compile", "not both"),
        (CONVERT.replace("out.rknn", "./out.onnx"), "writes as well"),
        (CONVERT.replace("out.rknn", "model.onnx"), "would replace the source"),
        (CONVERT.replace("out.rknn", "missing/out.rknn"), "cannot write"),
        ("convert model.onnx -o out.onnx --chip 57", "onnx has none"),
        ("run model.onnx --on onnxruntime@57", "takes no chip"),
    ],
)
def test_bad_flags_are_refused(call, tmp_path, words, cause):
    assert cause in call(words, status=2)["error"] and not written(tmp_path)


def test_a_profile_must_name_a_compiler_of_its_format(tmp_path):
    (tmp_path / "npu.yaml").write_text("format: onnx\ncompiler: vela\n")
    model = CLIPPED.save(tmp_path / "model.onnx")
    done = opfit("convert", model, "-o", tmp_path / "out.onnx", "--target", tmp_path / "npu.yaml", status=2)
    assert "compiles no ONNX files" in " ".join(done.stderr.split())
