import json
import os
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import pytest
from opfit.zoo import export
from support.cli import CORPUS, ROOT, needs_corpus, opfit
from support.small_models import convnet, noise
from support.tensorflow_files import constant, node, placeholder, save_graph

INPUT_INFO = [{"name": "x", "shape": [1, 3, 8, 6], "layout": "NCHW"}]
EXPORT = [
    "--model-path=$config_dir",
    "--import-module=convert",
    "--model-name=Net",
    "--model-param=factor=1 + 2",
    "--input-shape=1,3,8,6",
    "--input-names=x",
    "--output-names=y",
    "--output-file=$conv_dir/net.onnx",
]
TORCH_MODEL = """import torch
class Net(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor
    def forward(self, x):
        return x.relu() * self.factor
"""


def run_ir(path, x):
    return openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]


def add_downloaded(zoo, name, *mo_args, **more):
    zoo.add(name, input_info=INPUT_INFO, model_optimizer_args=["--input_model=$dl_dir/net.onnx", *mo_args], **more)
    Path("public", name).mkdir(parents=True)
    return convnet(Path("public", name, "net.onnx"))


def add_pytorch(zoo):
    mo_args = ["--input_model=$conv_dir/net.onnx"]
    return zoo.add(
        "net", framework="pytorch", input_info=INPUT_INFO, conversion_to_onnx_args=EXPORT, model_optimizer_args=mo_args
    )


def test_both_precisions_with_preprocessing_and_model_info(zoo):
    info = {"model_type": "Classification", "labels": ["<cat>", "dog"]}
    source = add_downloaded(zoo, "net", "--mean_values=x[1, 2, 3]", "--reverse_input_channels", model_info=info)
    zoo("convert", "--name", "net", "-o", "out", "--add_mo_arg=--scale=2", "--add_mo_arg=--no-verify")
    x = noise(1, 3, 8, 6)
    prepared = (x[:, ::-1] - np.float32([1, 2, 3]).reshape(3, 1, 1)) / 2
    expected = onnxruntime.InferenceSession(source).run(None, {"x": prepared})[0]
    for precision, tolerance in (("FP32", 1e-4), ("FP16", 3e-2)):
        path = Path("out/public/net", precision, "net.xml")
        np.testing.assert_allclose(run_ir(path, x), expected, atol=tolerance)
        assert ('element_type="f16"' in path.read_text()) == (precision == "FP16")
        assert openvino.Core().read_model(path).get_rt_info(["model_info", "labels"]).astype(str) == "<cat> dog"


def test_a_frozen_graph_is_cut_and_gets_its_preprocessing(zoo):
    folder = Path("public/net")
    folder.mkdir(parents=True)
    nodes = [placeholder("x", [-1, 4, 4, 3]), constant("gain", [1, 2, 3]), node("y", "Mul", "x", "gain")]
    source = save_graph(folder, [*nodes, node("text", "AsString", "y")])
    flags = [f"--input_model=$dl_dir/{source.name}", "--output=y", "--reverse_input_channels", "--scale_values=x[2]"]
    ports = [{"name": "x", "shape": [1, 4, 4, 3], "layout": "NHWC"}]
    zoo.add("net", framework="tf", input_info=ports, model_optimizer_args=flags)
    zoo("convert", "--name", "net", "--precisions", "FP32")
    x = noise(1, 4, 4, 3)
    np.testing.assert_allclose(run_ir(folder / "FP32/net.xml", x), x[..., ::-1] / 2 * [1, 2, 3], atol=1e-6)


def test_what_is_missing_or_foreign_is_named(zoo):
    zoo.add("net", model_optimizer_args=["--input_model=$dl_dir/net.onnx"])
    zoo.add("graph", framework="tf", model_optimizer_args=["--transformations_config=$mo_ext_dir/x.json"])
    assert "opfit zoo download --name net" in zoo("convert", "--name", "net", status=1).err
    assert "transformations" in zoo("convert", "--name", "graph", status=1).err
    assert "skipped: it needs Model Optimizer's transformations" in zoo("convert", "--all", "--dry_run").out
    assert not Path("public").exists()


def test_the_export_is_announced_and_skipped_where_it_is_done(zoo):
    add_pytorch(zoo)
    assert "would run the model's own code" in zoo("convert", "--all", "--dry_run").err
    Path("public/net").mkdir(parents=True)
    convnet("public/net/net.onnx")
    printed = zoo("convert", "--all", "--dry_run")
    assert "export is skipped" in printed.out and printed.err == ""
    assert "the export to ONNX failed" in zoo("convert", "--all", "--export_again", "-p", "false", status=1).err


def test_a_pytorch_model_is_exported(zoo):
    python = os.environ.get("OPFIT_TORCH_PYTHON") or pytest.skip("OPFIT_TORCH_PYTHON names no Python with PyTorch")
    (add_pytorch(zoo) / "convert.py").write_text(TORCH_MODEL)
    assert "runs the model's own code" in zoo("convert", "--all", "-p", python, "--precisions", "FP32").err
    x = noise(1, 3, 8, 6)
    np.testing.assert_allclose(run_ir("public/net/FP32/net.xml", x), np.maximum(x, 0) * 3)


def test_a_cluster_gives_the_same_files(zoo, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    for name in ("a", "b", "c"):
        add_downloaded(zoo, name, "--no-verify", f"--scale={ord(name)}")
    zoo("convert", "--all", "-o", "here", "-j", 2)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options, processes=False, protocol="tcp") as cluster:
        zoo("convert", "--all", "-o", "there", "--cluster", cluster.scheduler_address)
    here, there = ({p.relative_to(top): p.read_bytes() for p in Path(top).rglob("*.*")} for top in ("here", "there"))
    assert len(here) == 12 and here == there


@needs_corpus
def test_every_model_has_a_complete_dry_run_or_a_reason(zoo):
    models = CORPUS / "data/omz"
    printed = zoo("convert", "--zoo", models, "--all", "--dry_run").out
    sections = {section.split()[0]: section.splitlines()[1:] for section in f"\n{printed}".split("\n== ")[1:]}
    for path in models.rglob("model.yml"):
        text, lines = path.read_text(), sections[path.parent.name]
        commands = [shlex.split(line)[1:] for line in lines if line.startswith("$ ")]
        if "\nframework: tf" in text and ("--transformations_config" in text or "--input_meta" in text):
            assert not commands and "--mo names a Model Optimizer" in lines[0]
            continue
        assert not any("$" in word for command in commands for word in command)
        if "\nframework: pytorch" in text:
            flags = export.make_parser().parse_args(commands.pop(0)[2:])
            assert len(flags.input_shapes) == len(flags.input_names.split(","))
            assert f"--input_model={flags.output_file}" in commands[0]
        assert len(commands) == 2
        # The flags parse, so that only the model is missing.
        assert "No such file" in opfit(*commands[0][1:], status=2).stderr


def test_the_program_hands_over(zoo):
    zoo.add("net")
    Path("argparse.py").write_text("raise SystemExit('imported from the current folder')")
    assert json.loads(opfit("zoo", "convert", "--print_all", "--json").stdout) == {"names": ["net"]}
    assert "no model matches" in opfit("zoo", "convert", "--name", "other", status=2).stderr
