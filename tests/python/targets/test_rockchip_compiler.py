"""The Rockchip profiles against the real compiler and its simulator."""

import subprocess

import numpy as np
import pytest
from support.cli import ROOT, needs_corpus, needs_full_sweep
from support.frameworks import framework_python
from support.rockchip_cases import CASES, FIXABLE, MIXED_READERS, QUANTIZED, SOME
from support.vendor_cases import HUGE_CONSTANTS, MASKS
from support.vendor_verdicts import agreement, assert_as_recorded, causes, converted, converted_reference_models

from support import rockchip, vendors

pytestmark = needs_full_sweep

SOON = ["--seconds", "10"]  # the compiler never finishes some of the cases


def assert_simulated_as(source, result, chip, tolerance):
    wanted = vendors.run(source, list(np.load(source.with_suffix(".npz")).values()))
    for got, want in zip(rockchip.simulated_outputs(result, chip), wanted, strict=True):
        assert np.linalg.norm(got.ravel() - want.ravel()) <= tolerance * np.linalg.norm(want), source.stem


@pytest.mark.parametrize("chip", ["rk3588", "rk3576", "rk3566"])
def test_the_verdicts_are_as_recorded(chip, tmp_path):
    names = list(CASES) if chip == "rk3588" else SOME
    paths = [CASES[name].save(tmp_path / f"{index}.onnx") for index, name in enumerate(names)]
    assert_as_recorded(chip, dict(zip(names, rockchip.verdicts(chip, paths, *SOON).values(), strict=True)))


def test_rewritten_layers_are_on_the_npu_and_right(tmp_path):
    cases = {name: CASES[name] for name in FIXABLE} | HUGE_CONSTANTS | MASKS
    sources = [case.save(tmp_path / f"{name}.onnx") for name, case in cases.items()]
    results = [converted(source, tmp_path / "results", "rk3588") for source in sources]
    verdicts = rockchip.verdicts("rk3588", results, "--simulate", *SOON)
    assert [path.stem for path, verdict in verdicts.items() if not verdict["is_whole"]] == []
    for source, result in zip(sources, results, strict=True):
        assert_simulated_as(source, result, "rk3588", 0.005)


@pytest.mark.parametrize("chip", rockchip.CHIPS)
def test_calibrated_layers_build(chip, tmp_path):
    sources = [CASES[name].save(tmp_path / f"{name}.onnx") for name in QUANTIZED]
    results = [converted(path, tmp_path / "results", chip, "--calibrate", path.with_suffix(".npz")) for path in sources]
    verdicts = rockchip.verdicts(chip, results, *SOON)
    failing = ["spectrogram"] if chip == "rk3566" else []  # the toolkit throws a KeyError
    assert [path.stem for path, verdict in verdicts.items() if not verdict["accepted"]] == failing


def test_mixed_readers_of_a_dequantizer_build_only_once_separated(tmp_path):
    sources = [case.save(tmp_path / f"{name}.onnx") for name, case in MIXED_READERS.items()]
    results = [converted(source, tmp_path / "results", "rk3588") for source in sources]
    verdicts = rockchip.verdicts("rk3588", sources + results, *SOON)
    assert [path for path, verdict in verdicts.items() if verdict["accepted"]] == results


def test_held_out_models_are_placed_as_foreseen_and_converting_makes_none_worse(tmp_path):
    subprocess.run([framework_python("torch"), ROOT / "tests/python/support/held_out_models.py", tmp_path], check=True)
    before = rockchip.verdicts("rk3588", sorted(tmp_path.glob("*.onnx")))
    assert agreement(before, "rk3588") >= 0.98
    assert all(causes(path, "rk3588") for path, verdict in before.items() if not verdict["accepted"])
    after = rockchip.verdicts("rk3588", [converted(source, tmp_path / "results", "rk3588") for source in before])
    for (source, old), new in zip(before.items(), after.values(), strict=True):
        assert new["accepted"], source.stem
        assert new["is_whole"] or not old["is_whole"], source.stem


@needs_corpus
def test_the_reference_models_build_and_most_are_wholly_on_the_npu(tmp_path):
    results = converted_reference_models(tmp_path, "rk3588")
    verdicts = rockchip.verdicts("rk3588", results)
    assert [path.stem for path, verdict in verdicts.items() if not verdict["accepted"]] == []
    assert sum(verdict["is_whole"] for verdict in verdicts.values()) >= 21
