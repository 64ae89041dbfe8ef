"""Runs what scripts/release built for Windows under Wine, on Microsoft's own C runtime, which conda's Python has."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from .old_linux import WORK, clean_environment, install_packages, released, run

MICROSOFTS = "ucrtbase,concrt140,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1"
UNWANTED = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe,wbemprox"  # Python's platform module crashes Wine 8's WMI


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def pip_install(folder, version, *requirements):
    fit = ["--platform=win_amd64", f"--python-version={version}", "--only-binary=:all:"]
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", folder, *fit, *requirements)


def windows_python(version, *packages):
    """The folder of a Python for Windows that has these packages. It is made once."""
    folder = (WORK / "tools").resolve() / "-".join(["test-python", version, "windows", *packages])
    if not (folder / "installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        create = ["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", "--platform", "win-64", "--no-pyc"]
        run(*create, f"python={version}")
        shutil.rmtree(folder / "lib", ignore_errors=True)  # made for Linux, and Wine would take it for Lib
        if packages:
            pip_install(folder / "Lib/site-packages", version, *packages)
        (folder / "installed").touch()
    return folder


class Wine:
    """A Windows 10 in `folder`, with opfit.exe and no Python in its PATH."""

    def __init__(self, folder):
        archive = released("opfit-*-windows-x86_64.zip")
        install_packages("test-release")
        self.prefix = folder / "prefix"
        self.environment = clean_environment() | {
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"{MICROSOFTS}=n,b;{UNWANTED}=",
        }
        self.prefix.mkdir()
        # Services that outlive the command that starts them would keep its pipes open.
        quietly = {"env": self.environment, "check": True, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineserver", "--persistent"], **quietly)
        subprocess.run(["wine", "winecfg", "-v", "win10"], **quietly)

        with zipfile.ZipFile(archive) as files:
            files.extractall(folder / "Outils à moi")
        self.program = next(folder.glob("Outils*/*/opfit.exe"))
        shutil.copy(windows_python("3.12") / "ucrtbase.dll", self.program.parent)
        self.temporary = next(self.prefix.glob("drive_c/users/*/**/Temp"))

    def close(self):
        subprocess.run(["wineserver", "--kill"], env=self.environment)  # that of this prefix

    def start(self, *command, cwd=None, **variables):
        """A Path among the words or the variables is spelled as Windows spells it."""

        def spell(word):
            return windows_path(word) if isinstance(word, Path) else str(word)

        environment = self.environment | {name: spell(value) for name, value in variables.items()}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(["wine", *map(spell, command)], cwd=cwd, env=environment, **pipes)

    def run(self, *command, status=0, **options):
        """Returns all that it printed, which must be UTF-8."""
        process = self.start(*command, **options)
        printed = b"".join(process.communicate(timeout=600)).decode()
        assert status is None or process.returncode == status, f"status {process.returncode}\n{printed}"
        return printed

    def opfit(self, *arguments, **options):
        return self.run(self.program, *arguments, **options)

    def leftovers(self, folder):
        """The temporary files and folders that opfit has not removed."""
        return [*self.temporary.glob("opfit*"), *folder.rglob(".opfit*")]
