"""Whole networks against spconv's CPU build, and the BEVFusion backbone against its reference on real frames."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.cli import CORPUS, ROOT, convert, needs_corpus, needs_full_sweep, opfit
from support.sparse_models import Network, backbone

from support import vendors

JOB = CORPUS / "jobs" / "bevfusion"
SPCONV_PYTHON = os.environ.get("OPFIT_SPCONV_PYTHON", sys.executable)


def u_net():
    net = Network([14, 11], frames=2)
    x = net.conv(net.input, 8, [3, 3], subm=1, rulebook="fine", activation="ReLU")
    y = net.conv(x, 16, [3, 2], [2, 2], [1, 0], rulebook="down", activation="ReLU")
    y = net.conv(net.conv(y, 16, [3, 3], subm=1, rulebook="coarse"), 8, [3, 2], inverse=1, rulebook="down")
    return net, net.scatter(net.add(x, y))


@pytest.mark.parametrize("make", [lambda: backbone("xyz"), lambda: backbone("centerpoint", frames=2), u_net])
def test_agrees_with_spconv(tmp_path, make):
    finder = "import importlib.util as u, sys; sys.exit(not (u.find_spec('spconv') and u.find_spec('torch')))"
    if subprocess.run([SPCONV_PYTHON, "-c", finder], check=False).returncode != 0:
        pytest.skip("spconv and torch are not installed; OPFIT_SPCONV_PYTHON names an interpreter that has them")
    net, y = make()
    model, inputs = net.save(tmp_path, y)
    script = ROOT / "bench" / "spconv_network.py"
    subprocess.run([SPCONV_PYTHON, script, model, inputs, tmp_path / "spconv.npy"], check=True)
    opfit("run", model, "--data", inputs, "-o", tmp_path / "y.npy")
    vendors.assert_close([np.load(tmp_path / "y.npy")], [np.load(tmp_path / "spconv.npy")], 1e-5)


@needs_corpus
@pytest.mark.parametrize("runtime", ["builtin", "onnxruntime", "openvino"])
@needs_full_sweep
def test_bevfusion_on_real_frames(tmp_path, runtime):
    model = JOB / "lidar.backbone.xyz.onnx"
    if runtime == "onnxruntime":
        model = convert(model, tmp_path / "standard.onnx")
    if runtime == "openvino":
        opfit("ovc", model, "--input", "[1,5]", "--compress_to_fp16=False", "--no-verify", cwd=tmp_path)
        model = tmp_path / "lidar.backbone.xyz.xml"
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 8e6  # no table of the grid became a constant
    for frame in ("infer", "full"):
        data = ["--data", f"0={JOB / frame}.xyz.voxels", "--data", f"indices={JOB / frame}.xyz.coors"]
        opfit("run", model, *data, "--on", runtime, "-o", tmp_path / "y.npy")
        subprocess.run([sys.executable, "-B", JOB / "reference.py", "--check", tmp_path / "y.npy", frame], check=True)
