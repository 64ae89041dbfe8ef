"""Qualcomm's and Rockchip's real compilers, with the faults that they are known to have."""

import os

import numpy as np
import pytest
from support.cli import needs_full_sweep, opfit, opfit_json
from support.compilers import with_real_compiler
from support.small_models import op_types
from support.tiny_nets import Case

pytestmark = needs_full_sweep


def stem(net, side=12):
    return net.Conv(net.x(1, 3, side, side), 4 * net.w(8, 3, 3, 3), pads=[1] * 4)


def head(net, x):
    return net.Conv(x, net.w(4, 8, 1, 1))


def nearest(net, x):
    modes = {"mode": "nearest", "coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_floor"}
    return net.Resize(x, None, None, [1, 8, 17, 17], **modes)


CLASSIFIER = Case(lambda n: n.Sigmoid(n.Sub(head(n, n.Relu(stem(n))), 4.0)))
QNN_FAULTS = {
    "Clip": Case(lambda n: head(n, n.Clip(stem(n), min=0.0, max=6.0)), opset=9),
    "Resize": Case(lambda n: head(n, nearest(n, stem(n)))),
}


def profile(folder, compiler):
    """It has no limits, so that the compiler gets the model's own layers."""
    settings = f"format: onnx, opset: 19, fallback: cpu, compiler: {compiler}, quantization: {{coverage: all}}"
    (folder / "npu.yaml").write_text(f"{{{settings}}}")
    return folder / "npu.yaml"


@pytest.mark.parametrize("op", QNN_FAULTS)
def test_qnns_wrong_layer_is_found_reduced_and_avoided(tmp_path, op):
    options = {"env": with_real_compiler("qnn"), "cwd": tmp_path}
    model = QNN_FAULTS[op].save(tmp_path / "model.onnx")
    bad = opfit_json("compare", model, "--on", "qnn", status=1, **options)["first_bad"]
    assert bad["op"] == op
    opfit("reduce", model, "-o", "small.onnx", "--on", "qnn", **options)
    assert op_types(tmp_path / "small.onnx") == [op]
    opfit(*bad["avoid"].split()[1:], **options)
    opfit("compare", model, "model_fixed.onnx", "--on", "qnn", **options)


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize(("compiler", "mark"), [("qnn", b"EPContext"), ("rknn", b"RKNN")])
def test_a_right_model_is_verified_and_gets_its_file(tmp_path, compiler, mark, is_quantized):
    model = CLASSIFIER.save(tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-2, 2, (8, 3, 12, 12)).astype(np.float32))
    flags = ["--target", profile(tmp_path, compiler), "--device-file", "device"] + ["--calibrate=x.npy"] * is_quantized
    result = opfit_json("convert", model, "-o", "out.onnx", *flags, env=with_real_compiler(compiler), cwd=tmp_path)
    assert result["simulation"]["match"] and result["compilation"]["npu_parts"] == 1
    assert mark in (tmp_path / "device").read_bytes()
    assert not [name for name in os.listdir(tmp_path) if name.startswith(("check", ".")) or "trace" in name]


def test_qnns_wrong_resize_is_found_in_integers_too(tmp_path):
    model = QNN_FAULTS["Resize"].save(tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-2, 2, (8, 3, 12, 12)).astype(np.float32))
    flags = ["-o", "out.onnx", "--target", profile(tmp_path, "qnn"), "--calibrate", "x.npy"]
    result = opfit_json("convert", model, *flags, status=1, env=with_real_compiler("qnn"), cwd=tmp_path)
    assert result["simulation"]["first_bad"]["op"] == "Resize"


def test_quantized_attention_keeps_its_accuracy_on_rknn(tmp_path):
    """At its default level the toolkit swaps the second product's factors, and loses the small weights."""

    def attention(net):
        x = net.x(1, 320, 48)
        q, k, v = (net.Add(net.MatMul(x, net.w(48, 48)), net.w(48)) for _ in range(3))
        scores = net.Mul(net.MatMul(q, net.Transpose(k, perm=[0, 2, 1])), 0.05)
        return net.Add(net.MatMul(net.MatMul(net.Softmax(scores, axis=2), v), net.w(48, 48)), net.w(48) / 10)

    model = Case(attention).save(tmp_path / "model.onnx")
    flags = ["-o", "out.onnx", "--target", "rk3588", "--calibrate", "model.npz"]
    result = opfit_json("convert", model, *flags, env=with_real_compiler("rknn"), cwd=tmp_path)
    assert result["simulation"]["match"] and result["simulation"]["conclusive"]


def test_an_op_without_a_kernel_is_refused_though_rknn_builds_it(tmp_path):
    model = Case(lambda n: head(n, n.Sign(stem(n)))).save(tmp_path / "model.onnx")
    found = opfit_json("compare", model, "--on", "rknn", status=1, env=with_real_compiler("rknn"))
    assert "no kernel for Sign" in found["failure"] and found["first_bad"]["op"] == "Sign"
