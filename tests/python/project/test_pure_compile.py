"""src/compile opens no file, starts no process and prints nothing: such work reaches it as callbacks."""

import re

import pytest
from support.cli import ROOT

IMPURE = re.compile(
    r"""
    \#include\ <(fstream|iostream|cstdio|stdio\.h|filesystem|fmt/(os|ostream|printf)\.h)>
    | \#include\ "(support/platform/|runtime/|verify/|api/|data/(samples|npy|folder)\.h)
    | \b(filesystem|Path|MappedFile|StagedFiles|Sink|ScratchFolder|Child|[io]?fstream|FILE|Samples)\b
    | \b(cout|cerr|clog|stdout|stderr)\b
    | \b(f?open|popen|system|getenv|run_program|f?printf|f?puts|print(ln|_error)?)\(
    | \b(read_model|load_profile|range_file|(read|write)_np[yz])\(
    | (\.|->)(read|write)\(
    """,
    re.VERBOSE,
)


def impurities(source):
    return [found.group() for found in IMPURE.finditer(re.sub("//.*", "", source))]


@pytest.mark.parametrize(
    "line",
    [
        "Model again = read_model(name);",
        "exporter_of(format).write(model, files);",
        'fmt::print("{}", note);',
        "run_program(command, seconds);",
        '#include "support/platform/process.h"',
    ],
)
def test_the_check_sees(line):
    assert impurities(line)
    assert not impurities("// " + line)


def test_compile_is_pure():
    files = [path for path in (ROOT / "src/compile").rglob("*") if path.suffix in (".h", ".cpp")]
    assert len(files) > 10
    assert not {path.name: found for path in files if (found := impurities(path.read_text()))}
