import gzip
import io
import pickle
import re
import zipfile

import pytest
from support.cli import ROOT, convert, opfit, opfit_json
from support.small_models import convnet, with_unknown_ops


def archive(member):
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w") as file:
        file.writestr(member, "")
    return memory.getvalue()


FOREIGN = {
    "empty.onnx": (b"", "is empty"),
    "pointer.onnx": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    "page.tflite": (b"\n\n<!DOCTYPE html><html></html>", "HTML page"),
    "packed.onnx": (gzip.compress(b"model"), "gzip archive"),
    "packed.zip": (archive("model.onnx"), "zip archive"),
    "new.pt": (archive("archive/data.pkl"), "torch.export.save"),
    "old.pth": (pickle.dumps(1, protocol=2), "PyTorch"),
    "model.safetensors": (b'\x08\0\0\0\0\0\0\0{"a":{}}', "optimum-cli"),
    "graph.pbtxt": (b'node {\n  name: "x"', "line 2"),
    "model.ckpt.index": (b"\0", "--checkpoint"),
    "notes.md": (b"hello", "not an ONNX, TFLite"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_files_are_told_apart(tmp_path, name):
    contents, cause = FOREIGN[name]
    (tmp_path / name).write_bytes(contents)
    message = opfit("inspect", tmp_path / name, status=2).stderr
    assert name in message and cause in message


def test_a_saved_model_folder(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    assert "SavedModel" in opfit("inspect", tmp_path, status=2).stderr


@pytest.mark.parametrize("suffix", ["onnx", "tflite", "xml"])
def test_content_tells_the_format_and_a_truncated_file(tmp_path, suffix):
    model = convert(convnet(tmp_path / "m.onnx"), tmp_path / f"out.{suffix}").rename(tmp_path / "out.download")
    assert opfit_json("inspect", model)["inputs"][0]["shape"] == [1, 3, 8, 6]
    model.write_bytes(model.read_bytes()[: model.stat().st_size // 2])
    assert "out.download" in opfit("inspect", model, status=2).stderr


def test_inspect_speaks_of_the_files_own_ops(tmp_path):
    model = with_unknown_ops(tmp_path / "m.onnx", 2)
    assert opfit_json("inspect", model)["ops"] == {"Mystery": 2, "Neg": 1, "Relu": 1}
    assert "Relu" in opfit_json("inspect", "--graph", model)["graph"]
    assert "Clip" in opfit_json("inspect", model, "--graph", "core")["graph"]


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-o", "x.pb"],
        *(
            ["-o", "x.onnx", *more]
            for more in [
                ["--what"],
                ["--shape", "x=1,a"],
                ["--shape", "z=1"],
                ["--quantize", "int3"],
                ["--tolerance", "x"],
                ["--scale", "0"],
                ["--mean", "1,2"],
                ["--io-type", "int8"],
                ["--layout", "nchw->nhwx"],
            ]
        ),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(tmp_path, flags):
    model = convnet(tmp_path / "m.onnx")
    assert opfit_json("convert", model, *flags, cwd=tmp_path, status=2)["error"]
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize("command", ["convert", "check", "inspect", "run", "compare", "ovc", "mo"])
def test_every_flag_is_in_the_reference(command):
    reference = (ROOT / "docs/commands.md").read_text()
    flags = set(re.findall(r"--[a-z][\w-]+", opfit(command, "--help").stdout))
    assert len(flags) > 2 and not {flag for flag in flags if flag not in reference}
