"""Only src/support/platform uses the operating system, so a port changes that folder alone."""

import re

import pytest
from support.cli import ROOT

PLATFORM = ROOT / "src/support/platform"

# Standard C++ headers have no extension, so any other header is the system's unless it is one of these libraries'.
LIBRARY_HEADER = re.compile(
    r"(CLI|boost|flatbuffers|fmt|hwy|libexif|nanobind|nlohmann|opfit|protozero|webp|yaml-cpp)/.*"
    r"|(hdf5|hdf5_hl|jerror|jpeglib|sndfile|snappy|soxr|stb_image|tiffio|zip)\.h|pugixml\.hpp"
)
# What standard headers also bring in, and so would compile without a header of the system's.
SYSTEM_CALL = re.compile(
    r"(?<![\w.>])(?:popen|system|fork|exec[lv]p?e?|posix_\w+|pthread_\w+|signal|sigaction|raise|[gs]etenv|unsetenv|putenv"
    r"|mk[ds]temp|tmpfile|fileno|fdopen|isatty|realpath|strsignal|strn?casecmp|strverscmp|sched_\w+|sysconf|[gs]etrlimit)\("
    r"|(?:filesystem|fs)::(?:absolute|canonical|weakly_canonical)\("  # see platform/paths.h
    r'|<csignal>|"/(?:proc|dev|sys|tmp|bin)/'
)
LAUNCH = re.compile(r"\b(?:posix_spawnp?|v?fork|exec[lv]p?e?|popen|system|CreateProcess\w*)\(")


def code_of(path):
    return re.sub(r"//.*", "", path.read_text())


def sources():
    paths = [path for folder in ("src", "python") for path in (ROOT / folder).rglob("*")]
    return [path for path in paths if path.suffix in (".h", ".cpp")]


def system_uses(code):
    headers = [name for name in re.findall(r"#include <(.+\..+)>", code) if not LIBRARY_HEADER.fullmatch(name)]
    return headers + SYSTEM_CALL.findall(code)


@pytest.mark.parametrize("code", ["#include <unistd.h>", "#include <sys/mman.h>", "std::system(x)", 'f("/proc/self")'])
def test_a_use_of_the_system_is_noticed(code):
    assert system_uses(code)


def test_nothing_outside_the_platform_folder_uses_the_system():
    outside = [path for path in sources() if not path.is_relative_to(PLATFORM)]
    uses = {str(path.relative_to(ROOT)): system_uses(code_of(path)) for path in outside}
    assert len(uses) > 100
    assert {path: found for path, found in uses.items() if found} == {}


def test_one_file_for_each_system_starts_programs():
    launches = {path: LAUNCH.findall(code_of(path)) for path in sources() if LAUNCH.search(code_of(path))}
    assert launches.pop(PLATFORM / "posix/isolated.cpp") == ["fork("]  # it copies this process, and starts no program
    assert set(launches) == {PLATFORM / "posix/launcher.cpp", PLATFORM / "windows/launcher.cpp"}


def test_support_depends_on_no_other_folder():
    code = "".join(code_of(path) for path in sources() if path.is_relative_to(ROOT / "src/support"))
    assert set(re.findall(r'#include "(\w+)/', code)) == {"support"}
