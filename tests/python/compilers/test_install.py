"""`opfit install` with a stand-in for pip, and `opfit doctor`."""

import os
import pty
import signal
import subprocess
import sys
import time
from importlib import metadata

import opfit as package
import pytest
from support.cli import BUILD, ROOT, opfit, opfit_json

# Its virtual environments have the stand-in for pip.
PYTHON = f"""#!{sys.executable}
import os, sys
sys.path.append({str(ROOT / "tests/python")!r})
if "venv" not in sys.argv:
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
from pathlib import Path
from support.compilers import make_environment
make_environment(Path(sys.argv[-1]), "pip", sees_our_packages=False)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Where the compilers go by default."""
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    monkeypatch.delenv("OPFIT_COMPILERS", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "my data"))
    monkeypatch.setenv("OPFIT_PYTHON", str(tmp_path / "python"))
    monkeypatch.setenv("FAKE_LOG", str(tmp_path / "pip.log"))
    return tmp_path / "my data/opfit/compilers"


def folders_in(home):
    return [path.name for path in home.glob("*") if path.is_dir()]


def answering(text):
    ours, theirs = pty.openpty()
    os.write(ours, text)
    try:
        return opfit("install", "vela", stdin=theirs, status=None)
    finally:
        os.close(ours)
        os.close(theirs)


def test_nothing_is_installed_without_consent(home):
    shown = " ".join(opfit("install", "rknn", stdin=subprocess.DEVNULL, status=2).stderr.split())
    assert "5.40 GB" in shown and "RKNN SDK License" in shown and "--yes" in shown
    assert answering(b"\n").returncode == 1
    with pytest.raises(package.BadInput, match="AI"):
        package.install("qnn")
    assert not home.exists()


def test_a_yes_installs_once_and_doctor_finds_it(home, tmp_path):
    done = answering(b"Y\n")
    assert done.returncode == 0 and "Apache 2.0" in done.stderr and folders_in(home) == ["vela"]
    assert (tmp_path / "pip.log").read_text().endswith("ethos-u-vela==5.2.0")
    again = package.install("Vela")
    assert (again.was_installed, again.version) == (True, "9.9")
    found = {each["name"]: each for each in package.doctor().runtimes}
    assert (found["vela"]["version"], found["vela"]["python"]) == ("9.9", str(home / "vela/bin/python"))
    assert found["onnxruntime"]["version"] == metadata.version("onnxruntime") and found["builtin"]["is_installed"]
    assert (found["qnn"]["is_installed"], found["qnn"]["install"]) == (False, "opfit install qnn")


@pytest.mark.parametrize(("fault", "cause"), [("pip", "No matching distribution"), ("import", "a_library_that_is")])
def test_a_failed_install_says_why_and_leaves_nothing(home, monkeypatch, fault, cause):
    monkeypatch.setenv("FAKE_FAULT", fault)
    assert cause in opfit_json("install", "vela", "--yes", status=1)["error"] and not folders_in(home)


def test_an_interrupted_install_leaves_nothing_and_keeps_a_second_one_out(home, tmp_path):
    variables = os.environ | {"FAKE_FAULT": "hang"}
    with subprocess.Popen(
        [BUILD / "opfit", "install", "vela", "-y"], env=variables, stderr=subprocess.DEVNULL
    ) as first:
        while not (tmp_path / "pip.log").exists() and first.poll() is None:
            time.sleep(0.01)
        assert folders_in(home) == [".vela.partial"]
        assert "by another process" in opfit_json("install", "vela", "--yes", status=1)["error"]
        first.send_signal(signal.SIGTERM)
    assert first.returncode == -signal.SIGTERM and not folders_in(home)


def test_what_a_killed_install_left_is_replaced_but_the_users_folder_is_not(home):
    (home / ".vela.partial/bin").mkdir(parents=True)
    (home / "qnn").mkdir()
    opfit("install", "vela", "--yes")
    assert "delete it" in opfit_json("install", "qnn", "--yes", status=2)["error"]
    assert sorted(folders_in(home)) == ["qnn", "vela"]


@pytest.mark.parametrize(("name", "advice"), [("litert", "pip install ai-edge-litert"), ("../x", "qnn, rknn, vela")])
def test_only_compilers_are_installed(name, advice):
    assert advice in opfit_json("install", name, "--yes", status=2)["error"]


def test_doctor_works_without_python(monkeypatch):
    monkeypatch.setenv("OPFIT_PYTHON", "/no/python")
    monkeypatch.setenv("OPFIT_COMPILERS", os.devnull)
    found = opfit_json("doctor")
    assert [each["name"] for each in found["runtimes"] if each["is_installed"]] == ["builtin"]
    assert "/no/python" in found["warnings"][0] and "-m pip install onnxruntime" in opfit("doctor").stdout
