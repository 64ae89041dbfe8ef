"""Decoders are verified by generating."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.cli import ENGINE, convert, opfit, opfit_json
from support.decoders import first_inputs, generate, tiny_decoder
from support.words import as_text, random_lines, write_tokenizer

from support import vendors


@pytest.fixture(scope="module")
def model(folder):
    return tiny_decoder(folder / "model.onnx")


def compared(reference, tested, *flags, status=0):
    return opfit_json("compare", reference, tested, *ENGINE, *flags, status=status)


def with_weights(model, path, change):
    """`change` gets each matrix, and returns its integers and their scale."""
    changed = onnx.load(model)
    for tensor in [each for each in changed.graph.initializer if len(each.dims) == 2 and min(each.dims) >= 32]:
        name, (integers, scale) = tensor.name, change(numpy_helper.to_array(tensor))
        tensor.CopyFrom(numpy_helper.from_array(integers.astype(np.int8), name + "_integers"))
        changed.graph.initializer.append(numpy_helper.from_array(np.float32(scale), name + "_scale"))
        changed.graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", [tensor.name, name + "_scale"], [name]))
    onnx.save(changed, path)
    return path


def rounded(levels):
    return lambda weights: (np.round(weights / np.abs(weights).max() * levels), np.abs(weights).max() / levels)


def test_a_faithful_conversion_generates_the_same(model, tmp_path):
    found = opfit_json("convert", model, "-o", tmp_path / "out.tflite")["verification"]
    assert "LiteRT" in found["tested"]["runtime"]
    assert found["generation"]["same_tokens"] == found["generation"]["generated"] == 20
    assert found["generation"]["kl"] < 1e-8


@pytest.mark.parametrize(("name", "form"), [("fixed.onnx", 48), ("fixed.tflite", 48), ("stateful.xml", "stateful")])
def test_caches_of_another_form(name, form, model, tmp_path):
    result = opfit_json("convert", model, "-o", tmp_path / name, "--kv-cache", form, "--against", "builtin")
    assert result["verification"]["conclusive"]
    assert result["verification"]["generation"]["same_tokens"] == 20


def test_a_fault_in_the_prefill_alone_fails(model, tmp_path):
    fixed = convert(model, tmp_path / "fixed.onnx", "--kv-cache", 48, "--prefill", 8)
    assert compared(model, fixed)["generation"]["same_tokens"] == 20
    prefill = onnx.load(tmp_path / "fixed.prefill.onnx", load_external_data=False)
    next(each for each in prefill.graph.node if each.op_type == "Sigmoid").op_type = "Tanh"
    (tmp_path / "fixed.prefill.onnx").write_bytes(prefill.SerializeToString())
    assert not compared(model, fixed, status=1)["generation"]["match"]


def test_the_kl_is_that_of_the_runtime(model, tmp_path):
    coarse = with_weights(model, tmp_path / "coarse.onnx", rounded(40))
    (tokens,) = random_lines(1, 40)
    write_tokenizer(tmp_path)
    (tmp_path / "text.txt").write_text(as_text(tokens))
    found = compared(model, coarse, "--data", tmp_path / "text.txt")["generation"]

    continued = tokens[:8] + generate(model, model, tokens[:8], 19)[0].argmax(-1).tolist()

    def log_shares(path):
        calls = [list(first_inputs(model, text).values()) for text in (continued, tokens)]
        logits = np.concatenate([vendors.run(path, call)[0][0] for call in calls]).astype(np.float64)
        return logits - np.log(np.exp(logits).sum(-1, keepdims=True))

    want, have = log_shares(model), log_shares(coarse)
    assert found["positions"] == len(want)
    assert found["kl"] == pytest.approx((np.exp(want) * (want - have)).sum(-1).mean(), rel=1e-2)
    assert found["same_top_token"] == pytest.approx(np.mean(want.argmax(-1) == have.argmax(-1)))


def test_eight_bits_must_lose_no_more_than_eight_bits_do(model, tmp_path):
    assert compared(model, with_weights(model, tmp_path / "fine.onnx", rounded(127)))["generation"]["match"]
    ruined = with_weights(model, tmp_path / "ruined.onnx", rounded(4))
    found = compared(model, ruined, status=1)["generation"]
    assert found["kl"] > found["kl_limit"]
    assert "the predictions differ" in opfit("compare", model, ruined, *ENGINE, status=1).stdout
    assert "does not exist" in compared(model, ruined, "--data", tmp_path / "absent.npz", status=2)["error"]
    assert compared(model, ruined, "--tolerance", 2 * found["kl"])["match"]


def test_a_mask_of_bytes_does_not_pass_for_quantized_weights(model, tmp_path):
    masked = onnx.load(model)
    graph, make_node = masked.graph, onnx.helper.make_node
    logits = graph.output[0].name
    next(each for each in graph.node if logits in each.output).output[0] = "unmasked"
    constants = {"mask": np.tri(512, dtype=np.uint8)[None], "first": np.int64([0, 0]), "axes": np.int64([1, 2])}
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    graph.node.extend(
        [
            make_node("Shape", ["unmasked"], ["ends"], start=1),
            make_node("Slice", ["mask", "first", "ends", "axes"], ["part"]),
            make_node("Cast", ["part"], ["seen"], to=onnx.TensorProto.FLOAT),
            make_node("Add", ["unmasked", "seen"], [logits]),
        ]
    )
    onnx.save(masked, tmp_path / "masked.onnx")
    assert compared(tmp_path / "masked.onnx", tmp_path / "masked.onnx")["generation"]["kl_limit"] <= 1e-4


def test_quantizing_is_judged_by_its_kl(model, tmp_path):
    command = "convert", model, "-o", tmp_path / "out.onnx", "--quantize", "dynamic", *ENGINE
    result = opfit_json(*command, "--tolerance", 1e-9, "--force", status=1)
    assert not result["loss"]["generation"]["match"]
    result = opfit_json(*command)
    assert 0 < result["loss"]["generation"]["kl"] < 0.01
    assert result["verification"]["reference"]["model"] == "the converted graph"


def test_four_bits_have_one_limit_in_every_format(model, tmp_path):
    def limit(name):
        flags = "--quantize", "int4", "--force", "--json", *ENGINE
        done = opfit("convert", model, "-o", tmp_path / name, *flags, status=None)
        return json.loads(done.stdout)["loss"]["generation"]["kl_limit"]

    assert limit("out.tflite") == pytest.approx(limit("out.onnx"))
