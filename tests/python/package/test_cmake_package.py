import re
import shutil
import subprocess

from support.cli import BUILD, ROOT
from support.small_models import convnet, with_unknown_ops

TOOLCHAIN = ("CMAKE_CXX_COMPILER", "CMAKE_EXE_LINKER_FLAGS")


def call(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_a_project_outside_the_tree_links_to_the_installed_library(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "staged")
    prefix = (tmp_path / "staged").rename(tmp_path / "prefix")
    headers = {path.name for path in (prefix / "include").rglob("*.h")}
    assert headers == {path.name for path in (ROOT / "src/api/include/opfit").iterdir()}

    project = shutil.copytree(ROOT / "examples/cpp", tmp_path / "project")
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
    settings = [f"-D{name}={cache[name]}" for name in TOOLCHAIN]
    call("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    call("cmake", "--build", project / "build")
    shutil.rmtree(prefix)

    example = project / "build/fit_model"
    assert "verified on" in call(example, convnet(tmp_path / "net.onnx"), tmp_path / "net.tflite").stdout
    assert "t1_layer" in call(example, with_unknown_ops(tmp_path / "odd.onnx"), tmp_path / "odd.xml", status=1).stderr
