"""Stands in for `pip install`, and makes an empty Vela. FAKE_FAULT chooses what goes wrong."""

import os
import sys
import time
from pathlib import Path

packages, fault = Path(__file__).parents[1], os.environ.get("FAKE_FAULT")
(packages / "ethosu/vela").mkdir(parents=True)
(packages / "ethosu/vela/vela.py").write_text("import a_library_that_is_missing" if fault == "import" else "")
(packages / "ethos_u_vela-9.9.dist-info").mkdir()
(packages / "ethos_u_vela-9.9.dist-info/METADATA").write_text("Name: ethos-u-vela\nVersion: 9.9\n")
Path(os.environ["FAKE_LOG"]).write_text(" ".join(sys.argv[1:]))
time.sleep(60 if fault == "hang" else 0)
sys.exit("ERROR: No matching distribution" if fault == "pip" else 0)
