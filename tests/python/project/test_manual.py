"""The manual's commands run, and print what it shows."""

import functools
import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image
from support.cli import CORPUS, ROOT, convert, needs_corpus, needs_full_sweep, opfit
from support.compilers import with_real_compiler
from support.frameworks import framework_python

from support import manual, tiny_yolo, wav2vec2

EXAMPLE = ROOT / "examples/quickstart"
JOBS = CORPUS / "jobs"
# These are slow, or need a compiler or a data set. Each has tests of its own, and only its flags are checked here.
NOT_RUN = re.compile(r"^(eval|zoo|probe|reduce) |--target tvm ")


def link(folder, files):
    for name, source in files.items():
        (folder / name).symlink_to(source)


def small_models(folder):
    shutil.copytree(EXAMPLE, folder / "examples/quickstart")
    shutil.copyfile(EXAMPLE / "shapes.onnx", folder / "model.onnx")
    for suffix in ("tflite", "xml"):
        convert(folder / "model.onnx", folder / f"model.{suffix}")
    (folder / "photos").mkdir()
    for seed, name in enumerate(["cat.jpg", "photos/a.jpg", "photos/b.png"]):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 48, 3), np.uint8)).save(folder / name)
    (folder / "npu.yaml").write_text(manual.code_blocks("docs/profiles.md")[0][1])


def yolox(folder):
    job = JOBS / "yolox"
    link(folder, {"yolox.onnx": job / "yolox_nano.onnx", "yolox_int8.tflite": job / "yolox_nano_nchw_int8.tflite"})
    link(folder, {"photo.png": job / "input_416.png"})
    (folder / "photos").mkdir()
    link(folder / "photos", {path.name: path for path in sorted(CORPUS.glob("data/coco-sample/train2017/*"))[:4]})


def keywords(folder):
    made = wav2vec2.make_ir(folder)
    link(folder, {"kws.xml": made, "kws.bin": made.with_suffix(".bin")})
    link(folder, {"kws.onnx": wav2vec2.MODEL, "input.txt": wav2vec2.JOB / "input.txt"})


def cocosnet(folder):
    job = JOBS / "cocosnet"
    link(folder, {"cocosnet.onnx": job / "cocosnet.onnx", "exemplar.png": JOBS / "ssd/input_300.png"})
    link(folder, {"labels.npy": job / "input_seg_map.npy", "exemplar_labels.npy": job / "ref_seg_map.npy"})
    inputs = {name: np.load(job / f"{name}.npy") for name in ("input_seg_map", "ref_image", "ref_seg_map")}
    (folder / "samples").mkdir()
    np.savez(folder / "samples/0.npz", **inputs | {"ref_image": (inputs["ref_image"][:, ::-1] + 1) * 127.5})


def ssd(folder):
    job = JOBS / "ssd"
    link(folder, {"ssd.tflite": job / "ssd_mobilenet_v1_coco_uint8.tflite", "photo.png": job / "input_300.png"})


def bevfusion(folder):
    job = JOBS / "bevfusion"
    link(folder, {"lidar.backbone.xyz.onnx": job / "lidar.backbone.xyz.onnx"})
    link(folder, {f"frame.{kind}": job / f"infer.xyz.{kind}" for kind in ("voxels", "coors")})
    np.random.default_rng(0).uniform(-1, 1, (500, 5)).astype(np.float32).tofile(folder / "sweep.bin")


def export(name, folder):
    subprocess.run([framework_python("torch"), ROOT / "examples/language/export.py", name, folder], check=True)


def smol(folder):
    export("HuggingFaceTB/SmolLM2-135M-Instruct", folder / "smol")
    link(folder, {"calibration.txt": ROOT / "docs/architecture.md", "held_out.txt": ROOT / "LICENSE"})


def whisper(folder):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    export("openai/whisper-tiny", folder / "whisper")
    sentence = "Hello, my name is John and I live in New York."
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", folder / "speech.wav", sentence], check=True)


def yolov8(folder):
    """A tiny model with the same ports stands in for it."""
    tiny_yolo.save(path := folder / "yolov8n.onnx")
    model = onnx.load(path)
    names = {model.graph.input[0].name: "images", model.graph.output[0].name: "output0"}
    for port in (*model.graph.input, *model.graph.output):
        port.name = names[port.name]
    for node in model.graph.node:
        for ports in (node.input, node.output):
            ports[:] = [names.get(name, name) for name in ports]
    onnx.save(model, path)
    (folder / "photos").mkdir()
    link(folder / "photos", {path.name: path for path in sorted(CORPUS.glob("data/coco-sample/train2017/*"))[:8]})


HOW_TO = {"edge-tpu": yolox, "openvino-arm": keywords, "several-inputs": cocosnet, "tvm": ssd, "lidar": bevfusion}
HOW_TO |= {"language-model": smol, "whisper": whisper, "yolo": yolov8}
SLOW = ("several-inputs", "language-model", "whisper", "yolo")


@pytest.fixture
def environment(tmp_path_factory):
    """Its `ssh HOST COMMAND` runs the command here."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "ssh").write_text('#!/bin/sh\nshift\nexec sh -c "$*"\n')
    (folder / "ssh").chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "OPFIT_PYTHON": sys.executable}


def run_page(page, folder, environment):
    commands = [each for each in manual.commands_of(page) if not NOT_RUN.search(" ".join(each.words))]
    assert commands
    for command in commands:
        done = opfit(*command.words, status=None, cwd=folder, env=environment)
        is_verdict = command.words[0] == "check" and done.returncode == 1 and not done.stderr
        assert done.returncode == 0 or is_verdict, f"{command.words}\n{done.stdout}{done.stderr}"
        if command.shown:
            manual.assert_printed(command.shown, done.stdout)


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/architecture.md", "docs/extending.md"])
def test_the_commands_run_on_a_small_model(page, tmp_path, environment):
    small_models(tmp_path)
    run_page(page, tmp_path, environment)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.stem, marks=[needs_full_sweep] if path.stem in SLOW else [])
        for path in sorted(ROOT.glob("docs/how-to/*.md"))
    ],
)
def test_a_how_to_runs_on_its_model(name, tmp_path, environment):
    HOW_TO[name](tmp_path)
    if name == "yolo":
        environment["OPFIT_COMPILERS"] = with_real_compiler("rknn")["OPFIT_COMPILERS"]
    run_page(f"docs/how-to/{name}.md", tmp_path, environment)


@functools.cache
def help_of(*command):
    return opfit(*command, "--help").stdout


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def unknown_flags(command):
    words = command.words[: command.words.index("--")] if "--" in command.words else command.words
    known = flags_in(help_of(*words[: 2 if words[0] == "zoo" else 1]).partition("Examples:")[0])
    return [word for word in words if re.match("--?[a-z]", word) and word.partition("=")[0] not in known]


def test_no_page_uses_a_flag_that_is_gone():
    commands = [(page, command) for page in manual.PAGES for command in manual.commands_of(page)]
    assert len(commands) > 50
    assert [(page, flag) for page, command in commands for flag in unknown_flags(command)] == []


def test_every_command_has_examples_and_a_place_in_the_reference():
    names = re.findall(r"^  (\w+)  ", help_of(), re.MULTILINE)
    assert len(names) >= 12
    assert [name for name in names if f"`{name}" not in manual.text_of("docs/commands.md")] == []
    for command in [*map(str.split, names), *(["zoo", step] for step in ("download", "convert", "quantize"))]:
        examples = manual.commands_in(help_of(*command).partition("Examples:")[2])
        assert examples, command
        assert [flag for example in examples for flag in unknown_flags(example)] == []


def test_the_example_profiles_load(tmp_path):
    profiles = [code for language, code in manual.code_blocks("docs/profiles.md") if language == "yaml"]
    assert profiles
    for profile in profiles:
        (tmp_path / "example.yaml").write_text(profile)
        opfit("targets", tmp_path / "example.yaml")


def test_the_code_on_the_page_about_extending_is_in_the_source():
    files = [*ROOT.glob("src/**/*.cpp"), *ROOT.glob("tests/unit/api/toy_*.cpp")]
    source = " ".join(" ".join(path.read_text() for path in files).split())
    quoted = [" ".join(code.split()) for language, code in manual.code_blocks("docs/extending.md") if language == "cpp"]
    assert quoted and [code for code in quoted if code not in source] == []


def test_the_example_is_what_its_script_makes():
    assert (
        runpy.run_path(str(EXAMPLE / "make_model.py"))["make_model"]().graph == onnx.load(EXAMPLE / "shapes.onnx").graph
    )


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / name if name else ROOT / page
    if not target.exists() or not anchor:
        return target.exists()
    headings = re.findall(r"^#+ (.+)$", target.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere_and_the_readme_reaches_every_page():
    links = [(page, link) for page in manual.PAGES for link in re.findall(r"\]\((?!http)([^)]+)", manual.text_of(page))]
    assert [(page, link) for page, link in links if not leads_somewhere(page, link)] == []
    assert {page for page in manual.PAGES if page != "README.md" and ("README.md", page) not in links} == set()
