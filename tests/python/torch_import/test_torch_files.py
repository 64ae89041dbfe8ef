"""Reading .pt2 archives, and refusing PyTorch's other files."""

import pickle
import zipfile

import numpy as np
import onnx
import pytest
from support.cli import CORPUS, convert, needs_corpus, opfit
from support.every_format import EXTENSIONS
from support.torch_files import Program, meta, save_archive

from support import tflite_models, vendors

STORED = np.arange(12, dtype=np.float32)
X = np.ones((2, 3), np.float32)


def adding(**entry):
    program = Program()
    weight = program.weight("w", STORED, **{"tensor_meta": meta([2, 3]), **entry})
    return program.returns(program.call("aten.add.Tensor", [2, 3], self=program.input("x", [2, 3]), other=weight))


def refusal(source, status=2):
    result = source.with_name("result.onnx")
    message = opfit("convert", source, "-o", result, "--no-verify", status=status).stderr
    assert not result.exists()
    assert source.name in message
    return message


@needs_corpus
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("name", ["core_aten", "dynamic", "lstm", "transformer"])
def test_a_reference_case_matches(tmp_path, name, extension):
    case = CORPUS / f"sources/made_pt2_{name}"
    runtime = vendors.load(convert(case / "model.pt2", tmp_path / f"result{extension}"))
    for inputs in [case / "inputs.npz", *case.glob("inputs_*.npz")]:
        expected = np.load(case / inputs.name.replace("inputs", "expected"))
        vendors.assert_close(runtime(list(np.load(inputs).values())), list(expected.values()))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(("strides", "offset"), [([3, 1], 0), ([3, 1], 6), ([1, 2], 1), ([0, 4], 3)])
def test_a_weight_follows_its_strides(tmp_path, strides, offset, compression):
    source = adding(tensor_meta=meta([2, 3], strides=strides, offset=offset)).save(tmp_path, compression=compression)
    weight = np.lib.stride_tricks.as_strided(STORED[offset:], (2, 3), [4 * stride for stride in strides])
    vendors.assert_close(vendors.run(convert(source, tmp_path / "result.onnx"), [X]), [X + weight])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"use_pickle": True}, '"w" is stored as a pickle'),
        ({"path_name": "../../secret"}, "is missing"),
        ({"tensor_meta": meta([2, 3], offset=7)}, "outside its storage"),
        ({"tensor_meta": meta([2, 3], offset=-1)}, "outside its storage"),
        ({"tensor_meta": meta([2, 3], strides=[-3, 1])}, "stride -3"),
        ({"tensor_meta": meta([2, 3], strides=[2**62, 2**62])}, 'the weight "w"'),
        ({"tensor_meta": meta([2**15, 2**15], strides=[0, 0])}, "repeats 1 stored"),
        ({"tensor_meta": meta([2**20, 2**20])}, "larger than 16 GB"),
        ({"tensor_meta": meta([-2, 3])}, "size -2"),
        ({"tensor_meta": meta([1] * 33)}, "rank 33"),
        ({"tensor_meta": {**meta([2, 3]), "layout": 1}}, "sparse"),
        ({"tensor_meta": []}, "damaged"),
    ],
)
def test_a_bad_weight_is_refused(tmp_path, entry, cause):
    assert cause in refusal(adding(**entry).save(tmp_path))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"byteorder": "big"}, "big-endian"),
        ({"models/model.json": "[" * 10_000}, "not a JSON object"),
        ({"models/model.json": '{"schema_version": {"major": 9}}'}, "version 9"),
        ({"models/model.json": '{"schema_version": {"major": 8}}'}, "graph_module"),
        ({"models/other.json": "{}"}, "model, other"),
        ({"data/weights/model.pt": "pickle"}, "older torch.export"),
        ({"data/weights/model_weights_config.json": '{"config": {}}'}, 'lacks the weight "w"'),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, changes, cause):
    assert cause in refusal(save_archive(tmp_path / "model.pt2", adding().members() | changes))


def test_a_truncated_archive_is_refused(tmp_path):
    source = adding().save(tmp_path)
    source.write_bytes(source.read_bytes()[:-200])
    assert "truncated" in refusal(source)


def test_a_member_may_not_expand_without_bound(tmp_path):
    source = tmp_path / "model.pt2"
    with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in adding().members().items():
            archive.writestr(f"model/{name}", contents)
        archive.getinfo("model/data/weights/w").file_size = 2**31 - 2
    assert "would expand" in refusal(source)


def test_a_name_must_be_defined_before_its_use(tmp_path):
    program = Program()
    assert "used before" in refusal(
        program.returns(program.call("aten.relu.default", [2], self="relu_0")).save(tmp_path)
    )


@pytest.mark.parametrize(
    ("members", "what"),
    [
        (["data.pkl", "data/0"], "checkpoint"),
        (["data.pkl", "constants.pkl", "code/__torch__.py"], "TorchScript"),
        (["archive_format", "data/aotinductor/model/kernel.so"], "AOTInductor"),
        (["serialized_exported_program.json", "serialized_state_dict.pt"], "older torch.export"),
    ],
)
def test_other_archives_are_named_with_the_way_out(tmp_path, members, what):
    message = refusal(save_archive(tmp_path / "model.pt", dict.fromkeys(members, "x")))
    assert what in message
    assert "torch.export.save" in message


def test_a_checkpoint_from_before_the_zip_format_is_named(tmp_path):
    source = tmp_path / "model.pth"
    source.write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2))
    assert "PyTorch checkpoint" in refusal(source)


@pytest.mark.parametrize(
    ("target", "result", "arguments", "cause"),
    [
        ("aten.relu.default", [2, 3], {"leak": 0.5}, 'argument "leak" is not supported'),
        ("aten.relu.default", [6], {}, "the file says float32[6]"),
        ("aten.dropout.default", [2, 3], {"p": 0.5, "train": True}, "model.eval()"),
        ("aten.lgamma.default", [2, 3], {}, "does not know this op"),
        ("aten.permute.default", [2, 3], {"dims": [0, 7]}, "permute_0"),
        ("aten.fft_fft.default", meta([2, 3], "complex64"), {}, "view_as_real"),
    ],
)
def test_a_layer_is_refused_with_the_reason(tmp_path, target, result, arguments, cause):
    program = Program()
    program.returns(program.call(target, result, self=program.input("x", [2, 3]), **arguments))
    assert cause in refusal(program.save(tmp_path), status=1)


def test_inputs_with_one_symbol_take_any_common_size(tmp_path):
    program = Program()
    x, y = (program.input(name, ["s0", 3]) for name in "xy")
    result = convert(
        program.returns(program.call("aten.mul.Tensor", ["s0", 3], self=x, other=y)).save(tmp_path),
        tmp_path / "a.tflite",
    )
    for rows in (1, 4):
        given = STORED[: 3 * rows].reshape(rows, 3)
        vendors.assert_close(vendors.run(result, [given, given]), [given * given])


def test_the_number_of_elements_follows_a_dynamic_size(tmp_path):
    program, count = Program(), {"as_sym_int": {"as_name": "count"}}
    x = program.input("x", ["s0", 3])
    program.call("aten.sym_numel.default", None, self=x)
    program.nodes[-1]["outputs"] = [count]
    source = program.returns(program.call("aten.mul.Tensor", ["s0", 3], self=x, other=count)).save(tmp_path)
    vendors.assert_close(vendors.run(convert(source, tmp_path / "result.onnx"), [X]), [X * 6])


def in_modules(folder, target, **arguments):
    program, random = Program(), np.random.default_rng(0)
    x = program.input("x", [1, 32, 2, 2])
    for i, module in enumerate(["backbone.0.conv", "backbone.1.conv", "head"]):
        if target == "aten.conv2d.default":
            arguments["weight"] = program.weight(f"w{i}", random.standard_normal((32, 32, 1, 1), np.float32))
        x = program.call(target, [1, 32, 2, 2], module=module, input=x, **arguments)
    return program.returns(x).save(folder)


@pytest.mark.parametrize(("path", "kept"), [("backbone", [0, 1]), ("backbone.1", [1]), ("head", [2])])
def test_keep_float_takes_a_module_path(tmp_path, path, kept):
    flags = ["--quantize", "dynamic", "--keep-float", path]
    result = convert(in_modules(tmp_path, "aten.conv2d.default"), tmp_path / "result.onnx", *flags)
    convolutions = [layer.op_type for layer in onnx.load(result).graph.node if layer.op_type.startswith("Conv")]
    assert [i for i, op in enumerate(convolutions) if op == "Conv"] == kept


def test_avoid_takes_a_module_path(tmp_path):
    result = convert(in_modules(tmp_path, "aten.hardswish.default"), tmp_path / "result.tflite", "--avoid", "backbone")
    assert tflite_models.op_names(result).count("HARD_SWISH") == 1
