import re
import runpy
import shlex
import shutil

import onnx
from support.cli import ROOT, opfit

EXAMPLE = ROOT / "examples/quickstart"


def test_the_example_is_what_its_script_makes():
    assert (
        runpy.run_path(str(EXAMPLE / "make_model.py"))["make_model"]().graph == onnx.load(EXAMPLE / "shapes.onnx").graph
    )


def test_the_first_command_converts_and_verifies(tmp_path):
    command = re.search(r"^\./opfit (.+)$", (ROOT / "README.md").read_text(), re.MULTILINE)[1]
    shutil.copytree(EXAMPLE, tmp_path / "examples/quickstart")
    assert "(TFLite), verified" in opfit(*shlex.split(command), cwd=tmp_path).stdout


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
