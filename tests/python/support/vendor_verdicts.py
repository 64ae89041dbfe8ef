"""Holds a profile to a vendor's compiler.

A verdict is {"accepted": bool, "on_cpu": [node names], "wrong": bool}. `./test --full` gets verdicts from the compiler
and compares them with those in RECORDED, or renews those if OPFIT_RECORD is set. `./test` reads the recorded ones.
"""

import json
import os
import shutil
from collections import defaultdict

import onnx

from support.cli import CORPUS, ROOT, convert, opfit_json

RECORDED = ROOT / "tests/python/targets/recorded"
FITS = {"accepted": True, "on_cpu": [], "wrong": False}


def recorded(target):
    """The file leaves out what is as in FITS."""
    return {name: FITS | each for name, each in json.loads((RECORDED / f"{target}.json").read_text()).items()}


def record(target, verdicts):
    RECORDED.mkdir(exist_ok=True)
    brief = {name: {key: each[key] for key in FITS if each[key] != FITS[key]} for name, each in verdicts.items()}
    lines = [f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(brief.items())]
    (RECORDED / f"{target}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def assert_as_recorded(target, verdicts):
    if os.environ.get("OPFIT_RECORD"):
        record(target, verdicts)
    assert {name: {key: each[key] for key in FITS} for name, each in verdicts.items()} == recorded(target)


def verdict_of(causes):
    """What `check` foresees, from its list of unsupported layers."""
    effects = {cause["effect"] for cause in causes}
    on_cpu = sorted(cause["node"] for cause in causes if cause["effect"] == "refused")
    return {"accepted": "fails" not in effects, "on_cpu": on_cpu, "wrong": "wrong" in effects}


def causes(path, target):
    return opfit_json("check", path, "--target", target, status=None)["unsupported"]


def side_by_side(models):
    """One model that holds several of the same opset. Each name gets the prefix "case/"."""
    whole = onnx.ModelProto()
    whole.CopyFrom(next(iter(models.values())))
    whole.graph.CopyFrom(onnx.GraphProto(name="cases"))
    for name, model in models.items():
        whole.graph.MergeFrom(onnx.compose.add_prefix_graph(model.graph, f"{name}/"))
    return whole


def by_opset(cases, folder):
    """Saves the cases side by side, in one file for each opset, since a call of opfit for each would be slow."""
    groups = defaultdict(dict)
    for name, make in cases.items():
        model = make()
        groups[next(each.version for each in model.opset_import if not each.domain)][name] = model
    for opset, models in groups.items():
        onnx.save(side_by_side(models), folder / f"opset{opset}.onnx")
    return [folder / f"opset{opset}.onnx" for opset in groups]


def predictions(cases, target, folder):
    found = {name: [] for name in cases}
    for path in by_opset(cases, folder):
        for cause in causes(path, target):
            name, _, node = cause["node"].partition("/")
            found[name].append(cause | {"node": node})
    return {name: verdict_of(each) for name, each in found.items()}


def agrees(predicted, real):
    """A refused model has no placement."""
    if not (predicted["accepted"] and real["accepted"]):
        return predicted["accepted"] == real["accepted"]
    return set(predicted["on_cpu"]) == set(real["on_cpu"]) and predicted["wrong"] == real["wrong"]


def disagreements(path, target, verdict):
    """The layers that `check` places otherwise than the compiler: all, if only one of them refuses the model."""
    predicted = verdict_of(causes(path, target))
    names = [node.name or node.output[0] for node in onnx.load(path, load_external_data=False).graph.node]
    if not (predicted["accepted"] and verdict["accepted"]):
        return names if predicted["accepted"] != verdict["accepted"] else []
    return [name for name in names if (name in predicted["on_cpu"]) != (name in verdict["on_cpu"])]


def agreement(verdicts, target):
    """The share of layers that `check` places as the compiler does. `verdicts` is keyed by the models' paths."""
    layers = sum(len(onnx.load(path, load_external_data=False).graph.node) for path in verdicts)
    return 1 - sum(len(disagreements(path, target, verdict)) for path, verdict in verdicts.items()) / layers


def converted(source, folder, target, *flags):
    folder.mkdir(exist_ok=True)
    shutil.copy(source.with_suffix(".npz"), folder)
    return convert(source, folder / source.name, "--target", target, *flags)


def converted_reference_models(folder, target):
    """The reference models in ONNX, with their sizes fixed."""
    results = []
    for model in json.loads((CORPUS / "models/manifest.json").read_text())["models"]:
        if model["format"] != "onnx":
            continue
        flags = []
        for port in model["inputs"]:
            sizes = ",".join(map(str, port["shape"]))
            flags += ["--freeze", "sr=16000"] if port["name"] == "sr" else ["--shape", f"{port['name']}={sizes}"]
        source = CORPUS / "models" / model["file"]
        results.append(convert(source, folder / source.name, "--target", target, *flags))
    return results
