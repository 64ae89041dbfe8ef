import json
from pathlib import Path

import numpy as np
import opfit
import pytest
import yaml
from PIL import Image
from support.cli import opfit_json
from support.small_models import node, noise, port, save


def add_classifier(zoo):
    """The labels are the float model's own answers."""
    folder = zoo.add("net", model_optimizer_args=["--input_model=$dl_dir/net.onnx", "--no-verify"])
    Path("public/net").mkdir(parents=True)
    weights, nodes = noise(48, 5), [node("Flatten", "x", "flat"), node("MatMul", "flat w", "y")]
    save("public/net/net.onnx", nodes, [port("x", [1, 3, 4, 4])], [port("y", [1, 5])], w=weights)
    Path("data").mkdir()
    lines = []
    for number, picture in enumerate(np.random.default_rng(0).integers(0, 256, (6, 4, 4, 3), np.uint8)):
        Image.fromarray(picture).save(f"data/{number}.png")
        lines.append(f"{number}.png {(picture[..., ::-1].transpose(2, 0, 1).ravel() @ weights).argmax()}\n")
    Path("data/val.txt").write_text("".join(lines))
    dataset = {"name": "pictures", "annotation_conversion": {"converter": "imagenet", "annotation_file": "val.txt"}}
    model = {"name": "net", "launchers": [{"framework": "openvino", "adapter": "classification"}]}
    model["datasets"] = [dataset | {"metrics": [{"type": "accuracy"}]}]
    (folder / "accuracy-check.yml").write_text(yaml.safe_dump({"models": [model]}))
    return folder / "accuracy-check.yml"


def test_the_config_gives_the_samples_and_the_score(zoo):
    add_classifier(zoo)
    zoo("convert", "--all", "--precisions", "FP16")
    quantize = ("quantize", "--all", "--dataset_dir", "data", "-o", "out", "--samples", 4, "--max_drop", 0.2)
    assert "--save_inputs SAMPLES" in zoo(*quantize, "--dry_run").out and not Path("out").exists()
    printed = zoo(*quantize, "--add_convert_arg=--json").out
    result = json.loads(printed[printed.index("\n{") :])
    assert result["files"][0].endswith("out/public/net/FP16-INT8/net.xml")
    assert (result["quantization"]["samples"], result["quantization"]["float_score"]) == (4, 1)
    assert opfit_json("inspect", result["files"][0])["quantized_layers"] > 0


def test_python_evaluates_a_model_in_memory(zoo):
    config, model = add_classifier(zoo), Path("public/net/net.onnx").read_bytes()
    assert opfit.evaluate(config, model, source="data", on="onnxruntime").metrics["accuracy"] == 1
    with pytest.raises(opfit.BadInput, match="val.txt"):
        opfit.evaluate(config, model, source="public")
