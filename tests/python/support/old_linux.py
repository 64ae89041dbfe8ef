"""Runs what scripts/release built on a system with glibc 2.28: the sysroot that it was built against."""

import atexit
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from .cli import ROOT

WORK = ROOT / "build-release"
RASPBERRY_PI_OS = 36  # its version 12 has the glibc of Debian 12, 2.36
CORTEX_A53 = """\
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4
"""


def released(pattern):
    """The file in dist/. The test is skipped if there is none."""
    found = sorted((ROOT / "dist").glob(pattern))
    if not found:
        pytest.skip(f"no dist/{pattern}; scripts/release builds it")
    return found[-1]


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=3600, **options)
    assert done.returncode == status, f"{command}: status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def install_packages(name):
    run("bash", "-c", 'source scripts/setup.sh && install_packages "$0"', f"scripts/packages/{name}.txt", cwd=ROOT)


def clean_environment():
    """Without what would lead opfit back to the checkout."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("OPFIT_", "PYTHON"))}


def conda_python(cpu, version):
    """The folder of a Python with nothing installed in it."""
    folder = (WORK / "tools").resolve() / f"test-python-{version}-{cpu}"
    if not (folder / "bin/python").exists():
        platform = "linux-" + cpu.removeprefix("x86_")
        create = ["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", "--platform", platform, "--no-pyc"]
        run(*create, f"python={version}", "libstdcxx", env=os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"})
    return folder


@cache
def raspberry_pi_root():
    """qemu looks here first for every path. The vendors' runtimes crash on the host's /proc/cpuinfo."""
    root = Path(tempfile.mkdtemp(dir=WORK, prefix="raspberry-pi-")).resolve()
    atexit.register(shutil.rmtree, root)
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    cores = range(os.cpu_count())
    for core in cores:
        registers = root / f"sys/devices/system/cpu/cpu{core}/regs/identification"
        registers.mkdir(parents=True)
        (registers / "midr_el1").write_text("0x00000000410fd034\n")
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {core}\n{CORTEX_A53}\n" for core in cores))
    return root


@dataclass
class OldLinux:
    """On x86-64, a root that holds only glibc, `folder` and the Python. On aarch64, an emulated Raspberry Pi 3."""

    cpu: str
    folder: Path
    python: Path | None = None
    page_size: int = 4096  # only for aarch64
    glibc: int = 28  # or, on aarch64, RASPBERRY_PI_OS

    def launcher(self):
        sysroot = (WORK / f"tools/linux-{self.cpu}/{self.cpu}-conda-linux-gnu/sysroot").resolve()
        if self.glibc == RASPBERRY_PI_OS:
            sysroot = raspberry_pi_root()
        if self.cpu == "aarch64":
            return ["qemu-aarch64", "-cpu", "cortex-a53", "-p", self.page_size, "-L", sysroot]
        mounts = ["--ro-bind", sysroot / "lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        if self.python:
            mounts += ["--ro-bind", self.python, self.python]
        return ["bwrap", *mounts, "--bind", self.folder, self.folder]

    def run(self, *command, **options):
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "ORT_DISABLE_TELEMETRY": "1"}
        if self.python:
            environment |= {"PYTHONPATH": str(self.folder / "site"), "LD_LIBRARY_PATH": str(self.python / "lib")}
        if self.python and self.cpu == "aarch64":
            environment["OPFIT_PYTHON"] = self.emulated(self.python / "bin/python")
            environment["OPFIT_PROGRAM"] = self.emulated(self.folder / "site/opfit/bin/opfit")
        return run(*self.launcher(), *command, cwd=self.folder, env=environment, **options)

    def run_python(self, *arguments):
        return self.run(self.python / "bin/python", *arguments)

    def emulated(self, program):
        """A script that runs the program, since an emulated process cannot start another without the emulator."""
        script = self.folder / f"emulated-{program.name}"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [*self.launcher(), program]))} "$@"\n')
        script.chmod(0o755)
        return str(script)

    def pip_install(self, version, *requirements):
        """pip refuses a wheel whose tags do not fit that Python, CPU and glibc."""
        platforms = [f"--platform=manylinux_2_{minor}_{self.cpu}" for minor in range(17, self.glibc + 1)]
        fit = [*platforms, f"--platform=manylinux2014_{self.cpu}", f"--python-version={version}", "--only-binary=:all:"]
        if int(version.split(".")[1]) > sys.version_info.minor:  # pip would hold the packages to its own Python
            fit.append("--ignore-requires-python")
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-compile",
            "--target",
            self.folder / "site",
            *fit,
            *requirements,
        )
