"""The Rockchip profiles against the recorded verdicts of its compiler. test_rockchip_compiler.py renews those."""

import onnx
import pytest
from support.cli import convert, opfit_json
from support.rockchip_cases import CASES, DENSE_BLOCK, FIXABLE, KNOWN_DIFFERENCES, MIXED_READERS, SOME
from support.tiny_nets import Case
from support.vendor_verdicts import agrees, by_opset, causes, predictions, recorded

from support import vendors


def ops_of(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def converted(case, folder, *flags, target="rk3588"):
    return convert(case.save(folder / "source.onnx"), folder / "result.onnx", "--target", target, *flags)


@pytest.mark.parametrize("chip", ["rk3588", "rk3576", "rk3566"])
def test_check_foresees_the_compilers_verdicts(chip, tmp_path):
    real = recorded(chip)
    assert real.keys() >= set(SOME)
    predicted = predictions({name: CASES[name] for name in real}, chip, tmp_path)
    assert {name for name in real if not agrees(predicted[name], real[name])} <= KNOWN_DIFFERENCES


def test_refused_layers_get_forms_that_fit_and_compute_the_same(tmp_path):
    for source in by_opset({name: CASES[name] for name in FIXABLE}, tmp_path):
        result = convert(source, tmp_path / "result.onnx", "--target", "rk3588")
        assert causes(result, "rk3588") == []
        ports = [port.name.split("/") for port in onnx.load(source).graph.input]
        inputs = [CASES[name].made()[1][port] for name, port in ports]
        vendors.assert_close(vendors.run(result, inputs), vendors.run(source, inputs))


@pytest.mark.parametrize("term", [lambda g: g.x(1, 8), lambda g: 2.0])
def test_an_erf_that_is_no_gelu_is_left_to_the_cpu(tmp_path, term):
    chain = Case(lambda g: g.Mul(x := g.x(1, 8), g.Add(g.Erf(g.Div(x, 2**0.5)), term(g))))
    assert [cause["op"] for cause in causes(chain.save(tmp_path / "model.onnx"), "rk3588")] == ["Erf"]


def test_an_avoided_form_fits_and_is_still_rewritten(tmp_path):
    result = converted(CASES["spectrogram"], tmp_path)
    assert opfit_json("check", tmp_path / "source.onnx", "--target", "rk3588")["verdict"] == "fits"
    assert "Transpose" in ops_of(result)


@pytest.mark.parametrize("name", ["LSTM_both_ways", "GRU_both_ways", "LSTM_batch4_both_ways"])
def test_both_directions_stay_one_layer(name, tmp_path):
    result, inputs = converted(CASES[name], tmp_path), list(CASES[name].made()[1].values())
    assert [op for op in ops_of(result) if op in ("LSTM", "GRU", "Concat")] == [name.split("_")[0]]
    vendors.assert_close(vendors.run(result, inputs), vendors.run(tmp_path / "source.onnx", inputs))


def test_a_division_by_the_length_stays_one_op(tmp_path):
    def normalize(g):
        x = g.x(2, 16)
        return g.Div(x, g.Expand(g.Clip(g.ReduceL2(x, axes=[1]), 1e-12), [2, 16]))

    result, inputs = converted(Case(normalize), tmp_path), list(Case(normalize).made()[1].values())
    assert ops_of(result) == ["LpNormalization"]
    vendors.assert_close(vendors.run(result, inputs), vendors.run(tmp_path / "source.onnx", inputs))


def test_exp_is_not_made_of_sigmoids_before_calibration(tmp_path):
    assert "Sigmoid" in ops_of(converted(CASES["Exp"], tmp_path))
    ops = ops_of(converted(CASES["Exp"], tmp_path, "--calibrate", tmp_path / "source.npz"))
    assert ops.count("QuantizeLinear") <= 2


@pytest.mark.parametrize("name", ["residual_block", "attention", "AveragePool_counting", "MatMul"])
@pytest.mark.parametrize("chip", ["rk3588", "rv1106"])
def test_quantized_forms_that_kill_the_compiler_are_not_written(name, chip, tmp_path):
    result = converted(CASES[name], tmp_path, "--calibrate", tmp_path / "source.npz", target=chip)
    assert causes(result, chip) == []


def test_a_concat_reads_its_inputs_without_requantizing_them(tmp_path):
    flags = ["--calibrate", tmp_path / "source.npz", "--io-type", "float32"]
    result, inputs = converted(DENSE_BLOCK, tmp_path, *flags), list(DENSE_BLOCK.made()[1].values())
    makers = {node.output[0]: node for node in onnx.load(result).graph.node}
    concat = next(node for node in makers.values() if node.op_type == "Concat")
    quantizers = [makers[makers[name].input[0]] for name in concat.input]
    assert [makers[node.input[0]].op_type for node in quantizers] == ["Relu", "Conv"]
    got, want = vendors.run(result, inputs)[0], vendors.run(tmp_path / "source.onnx", inputs)[0]
    assert abs(got - want).max() < 0.05 * abs(want).max()


@pytest.mark.parametrize("name", MIXED_READERS)
def test_an_integer_layer_does_not_share_its_dequantizer_with_a_float_one(name, tmp_path):
    result, inputs = converted(MIXED_READERS[name], tmp_path), list(MIXED_READERS[name].made()[1].values())
    report = opfit_json("check", tmp_path / "source.onnx", "--target", "rk3588", status=None)
    assert report["verdict"] == "fixable"
    assert [(cause["op"], cause["effect"]) for cause in report["unsupported"]] == [("DequantizeLinear", "fails")]
    assert causes(result, "rk3588") == []
    vendors.assert_close(vendors.run(result, inputs), vendors.run(tmp_path / "source.onnx", inputs))


def test_dynamic_quantization_gives_way_to_floats(tmp_path):
    def dense(g):
        stored, scale, zero_point = g.DynamicQuantizeLinear(g.x(2, 16), outputs=3)
        sums = g.MatMulInteger(stored, (g.w(16, 4) * 40).astype("int8"), zero_point)
        return g.Mul(g.Cast(sums, to=onnx.TensorProto.FLOAT), g.Mul(scale, 0.01))

    dynamic = Case(dense).save(tmp_path / "dynamic.onnx")
    report = opfit_json("convert", dynamic, "-o", tmp_path / "result.onnx", "--target", "rk3588", "--no-compile")
    assert any("--quantize none" in note for note in report["notes"])
    assert causes(tmp_path / "result.onnx", "rk3588") == []


def test_a_tail_that_cannot_fit_is_offered_as_a_cut(tmp_path):
    detector = Case(lambda g: g.TopK(g.Flatten(g.Conv(g.x(1, 8, 6, 6), g.w(4, 8, 3, 3))), [5], outputs=2))
    report = opfit_json("check", detector.save(tmp_path / "detector.onnx"), "--target", "rk3588", status=None)
    assert (report["verdict"], report["cut"]) == ("partial", ["Flatten1_0"])
    assert "--tail" in report["cut_command"]
