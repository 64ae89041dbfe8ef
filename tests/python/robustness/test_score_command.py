"""The --score command is a user's program, which may fail or hang."""

import time
from pathlib import Path

import numpy as np
from support.cli import opfit
from support.small_models import convnet, noise


def refusal_of(folder, command, *flags):
    np.save(folder / "x.npy", noise(2, 3, 8, 6))
    flags = ["--calibrate", folder / "x.npy", "--no-verify", "--max-drop", 0, "--score", command, *flags]
    done = opfit("convert", convnet(folder / "m.onnx"), "-o", folder / "y.onnx", *flags, status=2, input="")
    assert not (folder / "y.onnx").exists()
    return done.stderr


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_failure_shows_the_command_s_own_message(tmp_path):
    printed = refusal_of(tmp_path, "echo no labels >&2; exit 3 # {}")
    assert printed.startswith("no labels\n") and "failed with status 3" in printed


def test_a_hang_is_ended_with_all_that_it_started(tmp_path):
    printed = refusal_of(tmp_path, f"sleep 60 >/dev/null 2>&1 & echo $! >{tmp_path}/id; wait # {{}}", "--timeout", 1)
    assert "the --score command did not end in 1 s" in printed
    deadline = time.monotonic() + 5
    while is_running(int((tmp_path / "id").read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.05)
