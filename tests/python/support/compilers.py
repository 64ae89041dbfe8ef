"""Environments for the vendors' compilers: with stand-ins for the quick tests, and real ones for the full sweep."""

import os
import shutil
import site
import sysconfig
import venv
from pathlib import Path

from support.cli import BUILD, ROOT, opfit

FAKES = ROOT / "tests/python/compilers/fakes"


def make_environment(folder, fake, sees_our_packages=True):
    """A virtual environment that holds one file or folder of FAKES."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (shutil.copytree if (FAKES / fake).is_dir() else shutil.copyfile)(FAKES / fake, packages / fake)
    if sees_our_packages:
        (packages / "ours.pth").write_text("\n".join(site.getsitepackages()))
        shutil.copy(FAKES / "ml_dtypes.py", packages)


def with_real_compiler(name):
    """The variables for a call of opfit. Installs the compiler into OPFIT_COMPILERS, or else the build folder."""
    variables = {"OPFIT_COMPILERS": str(BUILD / "compilers")} | dict(os.environ)
    opfit("install", name, "--yes", env=variables, timeout=None)
    return variables
