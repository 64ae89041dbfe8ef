"""The wheels and archives in dist/, each used outside the checkout, on the oldest system that they claim."""

import os
import re
import shutil
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from support.cli import CORPUS, ROOT, convert, needs_corpus, needs_full_sweep, opfit
from support.frameworks import framework_python
from support.library_files import ARRAYS, MODELS, PICTURES, SOUNDS, save_library_files
from support.old_linux import (
    RASPBERRY_PI_OS,
    WORK,
    OldLinux,
    clean_environment,
    conda_python,
    install_packages,
    released,
    run,
)

pytestmark = [needs_full_sweep, needs_corpus]
on_each_cpu = pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])

YOLOX = CORPUS / "models/onnx/yolox_nano.onnx"
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
RESULTS = ["result.tflite", "result.xml", "result.onnx"]
CONVERT_IN_PYTHON = """
import sys, opfit
verification = opfit.convert("yolox.onnx", sys.argv[1]).verification
assert verification["match"], verification
print(verification["tested"]["runtime"])
"""
IMPORT_AND_RUN = """
import importlib, sys
sys.modules["openvino_telemetry"] = None
for name in sys.argv[1:]:
    importlib.import_module(name)
import onnx, opfit
assert opfit.run(onnx.load("yolox.onnx"))
"""


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """What the checkout's own build makes of YOLOX-Nano."""
    folder = tmp_path_factory.mktemp("native")
    for name in RESULTS:
        convert(shutil.copyfile(YOLOX, folder / "yolox.onnx"), folder / name)
    return folder


@pytest.fixture
def home(tmp_path):
    install_packages("test-release")
    shutil.copyfile(YOLOX, tmp_path / "yolox.onnx")
    yield tmp_path
    shutil.rmtree(tmp_path)  # the runtimes are large


def wheel(cpu, version):
    tag = "cp" + version.replace(".", "")
    tags = f"{tag}-{tag}" if version in PYTHONS[:2] else "cp312-abi3"
    return released(f"opfit-*-{tags}-manylinux_2_28_{cpu}.whl")


def unpacked_program(cpu, folder):
    with tarfile.open(released(f"opfit-*-linux-{cpu}.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.glob("opfit-*/opfit"))


def assert_same_results(folder, native):
    results = list(folder.glob("result.*"))
    assert results
    for result in results:
        assert result.read_bytes() == (native / result.name).read_bytes(), result.name


@on_each_cpu
@pytest.mark.parametrize("version", PYTHONS[:3])
def test_the_wheel_needs_only_glibc_and_carries_the_licences(home, cpu, version):
    path = wheel(cpu, version)
    run(sys.executable, "-m", "pip", "install", "--target", home / "site", "auditwheel")
    audit = run(sys.executable, "-m", "auditwheel", "show", path, env=os.environ | {"PYTHONPATH": str(home / "site")})
    assert int(re.search(rf'platform\s+tag:\s+"manylinux_2_(\d+)_{cpu}"', audit)[1]) <= 28

    with zipfile.ZipFile(path) as archive:
        archive.extractall(home / "wheel")
    for library in ("nanobind", "hdf5", "libexif", "libsndfile", "libsoxr"):
        assert list(home.glob(f"wheel/*.dist-info/licenses/libraries/{library}/*"))
    exported = run("llvm-nm-22", "--dynamic", "--defined-only", "--just-symbol-name", *home.glob("wheel/opfit/*.so"))
    assert exported.split() == ["PyInit__native"]


@on_each_cpu
@pytest.mark.parametrize("version", PYTHONS)
def test_the_wheel_converts_with_only_numpy(home, native, cpu, version):
    if (cpu, version) == ("aarch64", "3.15"):
        pytest.skip("no such Python could be installed")
    path = wheel(cpu, version)
    system = OldLinux(cpu, home, conda_python(cpu, version))
    system.pip_install(version, path)
    assert {each.name.split("-")[0] for each in home.glob("site/*.dist-info")} == {"numpy", "opfit"}
    assert "built-in" in system.run_python("-c", CONVERT_IN_PYTHON, "result.tflite")
    for name in RESULTS[1:]:
        system.run_python("site/bin/opfit", "convert", "yolox.onnx", "-o", name, "--no-verify")
    assert_same_results(home, native)


@pytest.mark.parametrize(("cpu", "glibc"), [("x86_64", 28), ("aarch64", RASPBERRY_PI_OS)])  # for OpenVINO's wheel
def test_the_wheel_verifies_on_the_runtimes_and_lives_beside_them(home, native, cpu, glibc):
    path = wheel(cpu, "3.12")
    system = OldLinux(cpu, home, conda_python(cpu, "3.12"), glibc=glibc)
    system.pip_install("3.12", f"{path}[runtimes]", "onnx")
    report = system.run_python("site/bin/opfit", "convert", "yolox.onnx", "-o", "result.tflite")
    assert "verified" in report and "LiteRT" in report and "ONNX Runtime" in report
    assert "ONNX Runtime" in system.run_python("-c", CONVERT_IN_PYTHON, "result.onnx")
    assert_same_results(home, native)
    others = ["onnx", "onnxruntime", "openvino", "ai_edge_litert.interpreter"]
    system.run_python("-c", IMPORT_AND_RUN, "opfit._native", *others)
    system.run_python("-c", IMPORT_AND_RUN, *others, "opfit._native")


def test_the_wheel_lives_beside_torch(home):
    python = framework_python("torch")
    version = run(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()
    OldLinux("x86_64", home).pip_install(version, "--no-deps", wheel("x86_64", version))
    for order in (["torch", "opfit._native"], ["opfit._native", "torch"]):
        run(python, "-c", IMPORT_AND_RUN, *order, cwd=home, env=clean_environment() | {"PYTHONPATH": "site"})


@pytest.mark.parametrize(("cpu", "page_size"), [("x86_64", 4096), *(("aarch64", kb << 10) for kb in (4, 16, 64))])
def test_the_program_converts_without_python(home, native, cpu, page_size):
    program = unpacked_program(cpu, home)
    # With larger pages, qemu and glibc 2.28 together cannot load any program that uses libm.
    system = OldLinux(cpu, home, page_size=page_size, glibc=28 if page_size == 4096 else RASPBERRY_PI_OS)
    for name in RESULTS:
        system.run(program, "convert", "yolox.onnx", "-o", name, "--no-verify")
    assert_same_results(home, native)
    assert "verified" in system.run(
        program, "convert", shutil.copy(ROOT / "examples/quickstart/shapes.onnx", home), "-o", "shapes.tflite"
    )


@on_each_cpu
def test_the_program_reads_what_the_native_build_reads(home, cpu):
    program = unpacked_program(cpu, home)
    save_library_files(home)

    def on_both(*arguments, suffix):
        opfit(*arguments, "-o", f"want{suffix}", cwd=home)
        OldLinux(cpu, home).run(program, *arguments, "-o", f"got{suffix}")
        return home / f"got{suffix}", home / f"want{suffix}"

    for name in PICTURES + ARRAYS:
        got, want = on_both("run", "picture.onnx", "--data", name, suffix=".npy")
        np.testing.assert_array_equal(np.load(got), np.load(want), err_msg=name)
    for name in SOUNDS:  # the resampler and the lossy decoders round differently with each CPU's vector instructions
        got, want = on_both("run", "sound.onnx", "--data", name, suffix=".npy")
        if (cpu, name) == ("aarch64", "s.mp3"):  # mpg123's code for x86 is further from its own plain C than Arm's is
            run("mpg123", "--cpu", "generic", "--encoding", "f32", "--outfile", home / "plain.raw", home / name)
            np.save(want, np.fromfile(home / "plain.raw", np.float32)[None])
        np.testing.assert_allclose(np.load(got), np.load(want), rtol=0, atol=1e-6, err_msg=name)
    for name in MODELS:
        got, want = on_both("convert", name, "--no-verify", suffix=".tflite")
        assert got.read_bytes() == want.read_bytes(), name


def test_pip_builds_the_last_commit_from_a_git_url(home, native):
    released("opfit-*.whl")
    install_packages("binding")
    scratch = WORK / "pip"  # beside the checkout, so that a ccache with a base_dir finds its objects
    scratch.mkdir(exist_ok=True)
    environment = clean_environment() | {"TMPDIR": str(scratch), "SKBUILD_BUILD_DIR": "build"}
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    run(sys.executable, "-m", "venv", home / "venv")
    run(
        home / "venv/bin/pip",
        "install",
        "--no-compile",
        f"opfit[runtimes] @ git+file://localhost{ROOT}@{commit}",  # older pips need a host
        env=environment,
    )

    outside = {"cwd": home, "env": clean_environment()}
    assert "verified" in run(home / "venv/bin/opfit", "convert", "yolox.onnx", "-o", "result.tflite", **outside)
    assert "OpenVINO" in run(home / "venv/bin/python", "-c", CONVERT_IN_PYTHON, "result.xml", **outside)
    assert_same_results(home, native)
