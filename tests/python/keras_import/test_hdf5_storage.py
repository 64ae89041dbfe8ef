"""The ways in which HDF5 can store weights. None may make opfit read another file or load a plugin."""

import subprocess

import pytest
from support.cli import CORPUS, ROOT, convert, needs_corpus, needs_full_sweep, opfit
from support.frameworks import framework_python

pytestmark = [needs_corpus, needs_full_sweep]

MODEL = CORPUS / "sources/h5_point_history/model.h5"


@pytest.fixture(scope="module")
def variants(folder):
    command = [framework_python("tensorflow"), "-m", "support.save_hdf5_variants", MODEL, folder]
    subprocess.run(command, check=True, cwd=ROOT / "tests/python")
    return folder


@pytest.mark.parametrize("way", ["gzip", "float64"])
def test_other_storage_gives_the_same_model(variants, tmp_path, way):
    result = convert(variants / f"{way}.h5", tmp_path / "result.tflite")
    assert result.read_bytes() == convert(MODEL, tmp_path / "plain.tflite").read_bytes()


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("big_endian", "little-endian"),
        ("plugin", "plugin"),
        ("bomb", "expands"),
        ("external_storage", "stored in another file"),
        ("external_link", "link to another"),
        ("virtual", "stored in another file"),
    ],
)
def test_unsafe_storage_is_refused(variants, way, reason):
    assert reason in " ".join(opfit("inspect", variants / f"{way}.h5", status=2).stderr.split())
