"""Whatever goes wrong, the files that were there stay whole."""

import os
import resource
import shlex
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support.cli import BUILD, convert, opfit
from support.small_models import convnet, node, noise, port, save

SUFFIXES = ["onnx", "tflite", "xml"]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def dense(path, seed=0):
    """Its 64 kB of weights far outweigh the rest."""
    weights = noise(128, 128, seed=seed)
    return save(path, [node("MatMul", "x w", "y")], [port("x", [1, 128])], [port("y", [1, 128])], w=weights)


def with_small_files(on_overflow):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, on_overflow)

    return {"preexec_fn": limit, "restore_signals": False}


@pytest.fixture(params=SUFFIXES)
def replacing(request, tmp_path):
    """A command whose output is there already."""
    target = convert(dense(tmp_path / "old.onnx", seed=1), tmp_path / f"out.{request.param}")
    return ["convert", dense(tmp_path / "new.onnx"), "-o", target, "--no-verify"]


def test_a_full_disk(tmp_path, replacing):
    before = contents(tmp_path)
    assert "cannot write" in opfit(*replacing, status=2, **with_small_files(signal.SIG_IGN)).stderr
    assert contents(tmp_path) == before


def test_a_kill_in_mid_write(tmp_path, replacing):
    before = contents(tmp_path)
    opfit(*replacing, status=-signal.SIGXFSZ, **with_small_files(signal.SIG_DFL))
    assert {name: data for name, data in contents(tmp_path).items() if not name.startswith(".opfit-")} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing_behind(tmp_path, stop):
    target, source = convert(dense(tmp_path / "old.onnx", seed=1), tmp_path / "out.xml"), dense(tmp_path / "new.onnx")
    before = contents(tmp_path)
    via = f"kill -{int(stop)} $PPID; cat >/dev/null #"  # the result is written by now, and waits for its verdict
    options = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}
    opfit("convert", source, "-o", target, "--via", via, "--against", "builtin", status=-stop, **options)
    assert contents(tmp_path) == before


def test_a_pair_is_replaced_together_or_not_at_all(tmp_path):
    target, source = convert(dense(tmp_path / "old.onnx", seed=1), tmp_path / "out.xml"), dense(tmp_path / "new.onnx")
    weights, text = target.with_suffix(".bin"), target.read_bytes()
    weights.unlink()
    # Only its last step fails, when the weights have a folder in their way.
    via = f"mkdir -p {shlex.quote(str(weights))}; OPFIT_PYTHON={shlex.quote(sys.executable)}"
    opfit("convert", source, "-o", target, "--via", via, "--against", "builtin", "--quantize", "fp16", status=2)
    assert target.read_bytes() == text and weights.is_dir()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_source_is_never_replaced(tmp_path, suffix):
    source = convert(convnet(tmp_path / "first.onnx"), tmp_path / f"m.{suffix}")
    (tmp_path / "here").symlink_to(".")
    before = contents(tmp_path)
    for command in [
        ["convert", source, "-o", source, "--force"],
        ["convert", source, "-o", f"here/m.{suffix}"],
        ["convert", source, "-o", "head.onnx", "--stop-at", "relu", "--tail", source],
        ["reduce", source, "-o", source, "--", "false", "{}"],
    ]:
        assert "would replace the source" in opfit(*command, cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_nor_are_its_weights_or_the_data(tmp_path):
    source = dense(tmp_path / "m.onnx")
    ir = convert(source, tmp_path / "ir.xml")
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="m.bin")
    np.save(tmp_path / "x.npy", noise(1, 128))
    before = contents(tmp_path)
    for command, cause in [
        (["convert", source, "-o", "m.xml"], "m.bin, which holds the weights"),
        (["convert", ir, "-o", "ir.XML"], "ir.bin, which holds the weights"),
        (["run", source, "--data", "x=x.npy", "-o", "x.npy"], "would replace the data"),
    ]:
        assert cause in opfit(*command, cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("page", ["m.onnx", "absent/report.html"])
def test_a_report_that_cannot_be_written_stops_the_conversion(tmp_path, page):
    source = convnet(tmp_path / "m.onnx")
    before = contents(tmp_path)
    assert page in opfit("convert", source, "-o", "out.xml", "--report", page, cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_a_full_standard_output_is_an_error(tmp_path):
    command = [BUILD / "opfit", "targets", "edgetpu", "--json"]
    with (tmp_path / "out.json").open("wb") as output:
        output.seek(20_000)
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, **with_small_files(signal.SIG_IGN))
    assert done.returncode == 2 and b"standard output" in done.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("flags", [[], ["--calibrate", "data.npy"]])
def test_the_same_bytes_on_one_core_and_on_all(tmp_path, suffix, flags):
    source = convnet(tmp_path / "m.onnx", (1, 3, 64, 64))
    np.save(tmp_path / "data.npy", noise(51, 3, 64, 64))
    cores = sorted(os.sched_getaffinity(0))
    for folder, allowed in {"one": cores[:1], "all": cores}.items():
        (tmp_path / folder).mkdir()
        command = ["convert", source, "-o", f"{folder}/out.{suffix}", "--no-verify", *flags]
        opfit(*command, cwd=tmp_path, preexec_fn=lambda allowed=allowed: os.sched_setaffinity(0, allowed))
    assert contents(tmp_path / "one") == contents(tmp_path / "all")
