"""opfit.exe alone, under Wine: its answers, its paths, and how it writes."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from support.cli import CORPUS, convert, needs_corpus, needs_full_sweep, opfit
from support.library_files import ARRAYS, MODELS, PICTURES, SOUNDS, save_library_files
from support.old_linux import run
from support.small_models import convnet, node, port, save
from support.wine import windows_path, windows_python

from support import vendors

pytestmark = [needs_full_sweep, needs_corpus]

YOLOX = CORPUS / "models/onnx/yolox_nano.onnx"
PHOTOS = CORPUS / "data/coco-sample/val2017"
SUFFIXES = [".tflite", ".xml", ".onnx"]


@pytest.fixture
def home(tmp_path, wine):
    folder = tmp_path / "mes modèles & 模型 (100%)"
    folder.mkdir()
    convnet(folder / "réseau 一.onnx")
    yield folder
    assert wine.leftovers(folder) == []


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def with_external_data(folder, location):
    model = onnx.load(convnet(folder / "outer.onnx"))
    weights = model.graph.initializer[0]
    data = weights.raw_data
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    (folder / "outer.onnx").write_bytes(model.SerializeToString())
    return data


def test_it_needs_only_the_dlls_of_windows(wine):
    dlls = re.findall(r"DLL Name: (\S+)", run("llvm-objdump-22", "-p", wine.program).replace(".dll", ""))
    assert {name.lower() for name in dlls if not name.startswith("api-ms-win-crt-")} <= {
        *("advapi32", "bcrypt", "kernel32", "psapi", "shlwapi", "user32", "ws2_32")
    }
    assert list(wine.program.parent.glob("licenses/mimalloc/*"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_yolox_is_verified_and_has_the_bytes_of_the_native_build(wine, home, suffix):
    for name in ("got", "want"):
        (home / name).mkdir()
    report = wine.opfit("convert", YOLOX, "-o", home / f"got/résultat 二{suffix}")
    assert "verified" in report and "built-in" in report and f"résultat 二{suffix}" in report and "\r" not in report
    convert(YOLOX, home / f"want/résultat 二{suffix}")
    assert contents(home / "got") == contents(home / "want")


@pytest.mark.parametrize("flags", [[], ["--target", "edgetpu"]])
def test_check_answers_as_the_native_build_does(wine, home, flags):
    shutil.copy(YOLOX, home / "yolox.onnx")
    want = opfit("check", "yolox.onnx", *flags, cwd=home, status=None)
    got = wine.opfit("check", "yolox.onnx", *flags, cwd=home, status=want.returncode)
    assert re.sub("['\"]", "", got) == re.sub("['\"]", "", want.stdout + want.stderr)


def test_quantizing_on_photos(wine, home):
    photos = home / "photos d'été"
    photos.mkdir()
    for number, photo in enumerate(sorted(PHOTOS.glob("*.jpg"))[:12]):
        shutil.copy(photo, photos / f"写真 {number}.jpg")
    flags = ["--prepare", "scale=1", "--calibration-samples", 8, "--no-verify", "--calibrate"]
    wine.opfit("convert", YOLOX, "-o", home / "got.tflite", *flags, f"images={windows_path(photos)}\\")
    opfit("convert", YOLOX, "-o", home / "want.tflite", *flags, photos)
    assert (home / "got.tflite").read_bytes() == (home / "want.tflite").read_bytes()


def test_it_reads_what_the_native_build_reads(wine, home):
    save_library_files(home)
    for name in PICTURES + ARRAYS + SOUNDS:
        model = home / ("sound.onnx" if name in SOUNDS else "picture.onnx")
        opfit("run", model, "--data", home / name, "-o", home / "want.npy", "--on", "builtin")
        wine.opfit("run", model, "--data", home / name, "-o", home / "got.npy")
        np.testing.assert_allclose(np.load(home / "got.npy"), np.load(home / "want.npy"), 0, 1e-6, err_msg=name)
    for name in MODELS:
        wine.opfit("convert", home / name, "-o", home / "got.tflite", "--no-verify")
        assert (home / "got.tflite").read_bytes() == convert(home / name, home / "want.tflite").read_bytes(), name


def test_a_keras_h5_file_gives_the_answers_of_keras(wine, home):
    case = CORPUS / "sources/h5_point_history"
    wine.opfit("convert", case / "model.h5", "-o", home / "model.tflite")
    inputs, expected = (list(np.load(case / f"{role}.npz").values()) for role in ("inputs", "expected"))
    vendors.assert_close(vendors.load(home / "model.tflite")(inputs), expected)


def test_damaged_h5_files_get_a_message(wine, home):
    whole = np.fromfile(CORPUS / "sources/h5_point_history/model.h5", np.uint8)
    random, refusals = np.random.default_rng(0), 0
    for _ in range(30):
        damaged = whole.copy()
        damaged[random.integers(16, 16000, 200)] = 255
        damaged.tofile(home / "damaged.h5")
        process = wine.start(wine.program, "inspect", home / "damaged.h5")
        _, error = process.communicate(timeout=100)
        assert process.returncode == 0 or (process.returncode == 2 and b"damaged.h5" in error), error
        refusals += process.returncode != 0
    assert refusals > 10


@pytest.mark.parametrize("spelling", ["relative", "slashes", "network", "verbatim", "long"])
def test_every_spelling_of_a_folder(wine, home, spelling):
    inner = home.joinpath(*["sous-dossier " + "x" * 50] * 5) if spelling == "long" else home / "sous-dossier"
    inner.mkdir(parents=True)
    (inner / "poids.bin").write_bytes(with_external_data(inner, "poids.bin"))
    if spelling == "network":
        server = wine.prefix / "dosdevices/unc/server"  # where Wine looks for \\server
        server.mkdir(parents=True)
        (server / "share").symlink_to(home)
    folder = {
        "relative": ".\\SOUS-DOSSIER",
        "slashes": f"Z:{inner}",
        "network": r"\\server\share\sous-dossier",
        "verbatim": "\\\\?\\" + windows_path(inner),
        "long": windows_path(inner),
    }[spelling]
    assert "verified" in wine.opfit("convert", f"{folder}\\outer.onnx", "-o", f"{folder}\\net.xml", cwd=home)
    convert(inner / "outer.onnx", home / "net.xml")
    assert (inner / "net.bin").read_bytes() == (home / "net.bin").read_bytes()
    assert "such as " in wine.opfit("inspect", folder, cwd=home, status=2)  # it lists the folder


@pytest.mark.parametrize(
    "location",
    [r"..\w.bin", "../w.bin", r"\w.bin", "Z:w.bin", r"\\server\share\w.bin", "w.bin:stream", "CON", "a/nul.bin"],
)
def test_a_model_cannot_name_a_file_outside_its_folder(wine, home, location):
    for folder in (home, home.parent):
        (folder / "w.bin").write_bytes(with_external_data(home, location))
    assert "outside the model's folder" in wine.opfit("convert", "outer.onnx", "-o", "a.tflite", cwd=home, status=2)


@pytest.mark.parametrize("name", ["nul.onnx", "COM1.tflite", "réseau 一.onnx:a.tflite", "what?.onnx"])
def test_a_name_that_windows_reserves_is_refused(wine, home, name):
    before = contents(home)
    assert "no file can have" in wine.opfit("convert", "réseau 一.onnx", "-o", name, cwd=home, status=2)
    assert contents(home) == before


@pytest.mark.parametrize("name", ["réseau 一.onnx", "RÉSEAU 一.ONNX", r".\a\..\réseau 一.onnx"])
def test_the_source_is_never_replaced(wine, home, name):
    before = contents(home)
    assert "would replace" in wine.opfit("convert", "réseau 一.onnx", "-o", name, "--force", cwd=home, status=2)
    assert contents(home) == before


def test_an_earlier_result_is_replaced(wine, home):
    convert(convnet(home / "other.onnx", seed=1), home / "net.xml")
    wine.opfit("convert", "réseau 一.onnx", "-o", "net.xml", cwd=home)
    convert(home / "réseau 一.onnx", home / "want.xml")
    assert (home / "net.bin").read_bytes() == (home / "want.bin").read_bytes()


@pytest.mark.parametrize(("result", "held"), [("a.tflite", "a.tflite"), ("a.xml", "a.xml"), ("a.xml", "a.bin")])
def test_a_result_that_another_program_has_open_stays_whole(wine, home, result, held):
    convert(convnet(home / "other.onnx", seed=1), home / result)
    before = contents(home)
    hold = "import sys; file = open(sys.argv[1]); print('open', flush=True); input()"
    holder = wine.start(windows_python("3.12") / "python.exe", "-c", hold, home / held)
    assert holder.stdout.readline().strip() == b"open"
    message = wine.opfit("convert", "réseau 一.onnx", "-o", result, cwd=home, status=2)
    holder.communicate(b"\n")
    assert f"cannot write {result}: Sharing violation" in message  # Windows: "... being used by another process"
    assert contents(home) == before


def test_ctrl_c_leaves_nothing_behind(wine, home):
    (home / "a.tflite").write_bytes(b"old")
    flags = ["--calibrate", PHOTOS, "--prepare", "scale=1"]
    process = wine.start(wine.program, "convert", YOLOX, "-o", home / "a.tflite", *flags)
    while not list(home.glob(".opfit-*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 0xC000013A & 0xFF  # STATUS_CONTROL_C_EXIT
    assert (home / "a.tflite").read_bytes() == b"old"


def test_a_console_shows_accents(wine, home):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command = ["wine", wine.program, "inspect", "résumé-Ω.onnx"]
    assert subprocess.run(command, cwd=home, env=wine.environment, start_new_session=True, **streams).returncode == 2
    assert "résumé-Ω.onnx" in os.read(ours, 1 << 16).decode()


def test_a_pattern_is_not_expanded_into_the_names_of_files(wine, home):
    flags = ["--quantize", "int8-weights", "--keep-float", "r*", "--no-verify"]
    wine.opfit("convert", "réseau 一.onnx", "-o", "got.onnx", *flags, cwd=home)
    opfit("convert", "réseau 一.onnx", "-o", "want.onnx", *flags, cwd=home)
    assert (home / "got.onnx").read_bytes() == (home / "want.onnx").read_bytes()


def test_a_long_chain_of_layers_fits_the_stack(wine, home):
    nodes = [node("Sin", f"v{index}", f"v{index + 1}") for index in range(100_000)]
    save(home / "long.onnx", nodes, [port("v0", [2])], [port("v100000", [2])])
    result = json.loads(wine.opfit("convert", "long.onnx", "-o", "long.tflite", "--no-verify", "--json", cwd=home))
    assert result["result"]["layers"] == 100_000
