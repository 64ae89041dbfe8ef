"""opfit.exe with other programs, and the wheels for Windows, under Wine."""

import json
import shutil

import pytest
from PIL import Image
from support.cli import CORPUS, convert, needs_corpus, needs_full_sweep
from support.evaluating import color_job
from support.feeding import pixels, save_tone
from support.old_linux import released
from support.small_models import convnet, identity, op_types
from support.wine import pip_install, windows_path, windows_python

pytestmark = [needs_full_sweep, needs_corpus]

YOLOX = CORPUS / "models/onnx/yolox_nano.onnx"
RUNTIMES = {".tflite": "LiteRT", ".xml": "OpenVINO", ".onnx": "ONNX Runtime"}
ODD_WORDS = ["", "a b", 'say "x"', "C:\\a b\\", 'a\\"b', "%PATH%", "a&b|c>d^e", "é模"]
# Keeps its arguments beside itself, and fails if the model has a Relu.
COMPILER = """
import json, sys
json.dump(sys.argv[2:], open(__file__ + ".json", "w"))
if b"Relu" in open(sys.argv[1], "rb").read():
    sys.exit("Internal error 42")
"""
USE_THE_MODULE = """
import opfit
assert opfit.convert("modèle 一.onnx", "résultat.tflite").verification["match"]
opfit.convert("model.h5", "keras.tflite")
opfit.run("picture.onnx", data="été.tif")
opfit.run("sound.onnx", data="été.wav")
try:
    opfit.inspect("absent é.onnx")
except opfit.BadInput as error:
    assert "absent é.onnx" in str(error)
    print("done")
"""


@pytest.fixture(scope="module")
def python():
    return windows_python("3.12", "ai-edge-litert", "onnxruntime", "openvino") / "python.exe"


@pytest.fixture
def home(tmp_path, wine):
    folder = tmp_path / "mes modèles & 模型"
    folder.mkdir()
    convnet(folder / "net.onnx")
    yield folder
    assert wine.leftovers(folder) == []


@pytest.mark.parametrize("suffix", RUNTIMES)
def test_the_python_in_the_path_verifies_on_the_vendors_runtimes(wine, home, python, suffix):
    (home / "python.bat").write_text("echo A program in the current folder must not run. > ran.txt")
    shutil.copy(YOLOX, home / "modèle 一.onnx")
    report = wine.opfit(
        "convert", "modèle 一.onnx", "-o", home / f"résultat 二{suffix}", cwd=home, WINEPATH=python.parent
    )
    assert "verified" in report and RUNTIMES[suffix] in report and "ONNX Runtime" in report
    assert not (home / "ran.txt").exists()


def test_doctor_and_compilers_for_linux(wine, home, python):
    found = json.loads(wine.opfit("doctor", "--json", OPFIT_PYTHON=python))
    assert found["python_version"].startswith("3.12") and "\r" not in json.dumps(found, ensure_ascii=False)
    installed = {each["name"] for each in found["runtimes"] if each["is_installed"]}
    assert {"litert", "onnxruntime", "openvino"} <= installed
    for compiler in ("qnn", "rknn"):
        assert "only on Linux" in wine.opfit("install", compiler, "--yes", status=1)


@pytest.mark.parametrize("is_batch_file", [False, True])
def test_reduce_hands_a_command_its_words(wine, home, python, is_batch_file):
    (home / "compiler.py").write_text(COMPILER)
    (home / "compiler.bat").write_text(f'@"{windows_path(python)}" "%~dp0compiler.py" %*\n')
    command = [".\\compiler"] if is_batch_file else [python, "compiler.py"]
    words = ["a b", "a&b"] if is_batch_file else ODD_WORDS
    wine.opfit(
        "reduce", "net.onnx", "-o", "bug.onnx", "--match", "error [0-9]+$", "--", *command, "{}", *words, cwd=home
    )
    assert op_types(home / "bug.onnx") == ["Relu"]
    assert json.loads((home / "compiler.py.json").read_text()) == words


def test_a_score_command_runs_in_cmd(wine, home, python):
    (home / "score.py").write_text("import os, sys; print('score:', float(os.path.getsize(sys.argv[1]) > 0))")
    Image.fromarray(pixels(8, 6, 3)).save(home / "a.png")
    score = f'echo 0.5 && "{windows_path(python)}" score.py {{}}'
    flags = ["--calibrate", "a.png", "--prepare", "scale=255", "--max-drop", "1", "--score", score, "--no-verify"]
    wine.opfit("convert", "net.onnx", "-o", "a & b.tflite", *flags, cwd=home)


def test_a_command_past_its_time_ends_with_the_programs_that_it_started(wine, home, python):
    inner = "import sys, time; file = open(sys.argv[1], 'w'); time.sleep(600)"
    outer = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {inner!r}, sys.argv[1]])"
    flags = ["--timeout", 5, "--match", "never", "--", python, "-c", outer, home / "held.txt", "{}"]
    wine.opfit("reduce", "net.onnx", "-o", "bug.onnx", *flags, cwd=home, status=1)
    wine.run(python, "-c", "import os; os.remove('held.txt')", cwd=home)  # which fails while it is open


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("import faulthandler; faulthandler._read_null()", "access violation"),
        ("import time; time.sleep(600)", "no answer"),
    ],
)
def test_a_runtime_that_crashes_or_hangs_is_reported(wine, home, python, fault, message):
    (home / "onnxruntime.py").write_text(fault)
    flags = ["--on", "onnxruntime", "--timeout", 8]
    assert message in wine.opfit("run", "net.onnx", *flags, cwd=home, status=1, OPFIT_PYTHON=python, PYTHONPATH=home)


def test_advice_can_be_pasted_into_cmd(wine, home):
    convnet(home / "a b&c.onnx")
    advice = wine.opfit("check", "a b&c.onnx", "--target", "tflite", cwd=home).split("Run:")[1].splitlines()[1]
    (home / "advice.bat").write_text(f"@{advice.strip()}")  # cmd would echo it in its own code page
    assert "verified" in wine.run("cmd", "/c", "advice.bat", cwd=home, WINEPATH=wine.program.parent)


def installed(home, version, extra=""):
    """The variables under which a Python of that version finds the wheel."""
    tag = "cp" + (version if version in ("3.10", "3.11") else "3.12").replace(".", "")
    pip_install(home / "site", version, f"{released(f'opfit-*-{tag}-*-win_amd64.whl')}{extra}")
    return {"PYTHONPATH": home / "site", "cwd": home}


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13"])
def test_the_wheel_converts_with_only_numpy(wine, home, version):
    python, options = windows_python(version) / "python.exe", installed(home, version)
    shutil.copy(YOLOX, home / "modèle 一.onnx")
    shutil.copy(CORPUS / "sources/h5_point_history/model.h5", home)
    Image.fromarray(pixels(8, 6, 3)).save(home / "été.tif")
    save_tone(home / "été.wav", 16000)
    identity(home / "picture.onnx", [1, "h", "w", 3])
    identity(home / "sound.onnx", [1, "samples"])
    assert "done" in wine.run(python, "-c", USE_THE_MODULE, **options)
    assert "verified" in wine.run(python, "-m", "opfit", "convert", "net.onnx", "-o", "net.xml", **options)
    want = convert(home / "modèle 一.onnx", home / "want.tflite")
    assert (home / "résultat.tflite").read_bytes() == want.read_bytes()


def test_the_wheel_evaluates(wine, home, python):
    options = installed(home, "3.12", "[eval]")
    *flags, _ = color_job(home)
    command = ["-m", "opfit", "eval", *flags, home, "--on", "onnxruntime", "--csv_result", "résultats.csv", "--json"]
    printed = wine.run(python, *command, **options)
    assert json.JSONDecoder().raw_decode(printed)[0]["metrics"][0]["value"] == pytest.approx(2 / 3)
    assert (home / "résultats.csv").read_bytes().count(b"\r\r") == 0
