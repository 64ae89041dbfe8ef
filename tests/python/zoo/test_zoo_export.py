"""Which code and which checkpoints the export to ONNX loads."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

EXPORT = [
    "--model-path=$config_dir",
    "--import-module=network",
    "--model-name=Net",
    "--input-shape=1,2",
    "--input-names=x",
    "--output-names=y",
    "--output-file=$conv_dir/net.onnx",
]
TRUST = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"


def add(zoo, *export_args, **more):
    arguments = {"conversion_to_onnx_args": [*EXPORT, *export_args]}
    return zoo.add(
        "net", framework="pytorch", model_optimizer_args=["--input_model=$conv_dir/net.onnx"], **arguments, **more
    )


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A folder of installed packages, with an empty stand-in for PyTorch."""
    folder = tmp_path / "installed"
    folder.mkdir()
    (folder / "torch.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


def test_the_models_own_code_comes_before_an_installed_package(zoo, installed):
    (installed / "network.py").write_text("raise SystemExit('the installed one')")
    (add(zoo) / "network.py").write_text("raise SystemExit('the downloaded one')")
    assert "the downloaded one" in zoo("convert", "--all", status=1).err


def test_only_pinned_files_may_be_fully_unpickled(zoo, server, installed):
    folder = add(zoo, files=[server.offer("net.pth", b"pinned")])
    (folder / "network.py").write_text(f"import os\nraise SystemExit('trust is ' + os.environ.get('{TRUST}', 'unset'))")
    zoo("download", "--all")
    assert "trust is 1" in zoo("convert", "--all", status=1).err
    Path("public/net/net.pth").write_bytes(b"forged")
    printed = zoo("convert", "--all", status=1).err
    assert "trust is unset" in printed and "is not the file that model.yml pins" in printed


def test_an_old_checkpoint_is_exported(zoo, server, tmp_path):
    python = os.environ.get("OPFIT_TORCH_PYTHON") or pytest.skip("OPFIT_TORCH_PYTHON names no Python with PyTorch")
    # Today's default refuses the NumPy scalar that training scripts often left in a checkpoint.
    save = (
        "import collections, numpy, torch; state = collections.OrderedDict(weight=torch.full([2, 2], 3.));"
        "state.best = numpy.float64(1); torch.save(state, 'old.pth', _use_new_zipfile_serialization=False)"
    )
    subprocess.run([python, "-c", save], check=True)
    folder = add(zoo, "--weights=$dl_dir/net.pth", files=[server.offer("net.pth", Path("old.pth").read_bytes())])
    (folder / "network.py").write_text("import torch\nNet = lambda: torch.nn.Linear(2, 2, bias=False)")
    zoo("download", "--all")
    zoo("convert", "--all", "-p", python, "--precisions", "FP32")
    weights = onnx.numpy_helper.to_array(onnx.load("public/net/net.onnx").graph.initializer[0])
    np.testing.assert_array_equal(weights, np.full([2, 2], 3))
