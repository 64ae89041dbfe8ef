"""What a result takes over from the file that it replaces, and when it may replace it."""

import fcntl
import os
import re
import subprocess
import time

import pytest
from opfit.files import staged
from support.cli import BUILD, convert
from support.small_models import convnet


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_the_old_mode_is_kept_and_new_weights_take_that_of_their_graph(tmp_path, mode):
    (result := tmp_path / "out.xml").touch()
    result.chmod(mode)
    convert(convnet(tmp_path / "m.onnx"), result)
    assert mode_of(result) == mode_of(tmp_path / "out.bin") == mode


def test_files_are_synced_before_the_renames_and_the_folder_after(tmp_path):
    command = [BUILD / "opfit", "convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.xml", "--no-verify"]
    trace = ["strace", "-y", "-o", tmp_path / "calls", "-e", "trace=fsync,/rename"]
    subprocess.run([*trace, *command], check=True, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    calls = re.findall(r'^(fsync|rename).*/([^/]+)[>"]\) += 0', (tmp_path / "calls").read_text(), re.MULTILINE)
    synced = [("fsync", "out.xml"), ("fsync", "out.bin")]
    assert calls == [*synced, ("rename", "out.bin"), ("rename", "out.xml"), ("fsync", tmp_path.name)]


def test_a_pair_of_files_waits_for_another_writer(tmp_path):
    command = [BUILD / "opfit", "convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.xml", "--no-verify"]
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with subprocess.Popen(command) as writer:
        try:
            while writer.poll() is None and not list(tmp_path.glob(".opfit-*/out.xml")):
                time.sleep(0.01)
            time.sleep(0.5)
            assert writer.poll() is None and not list(tmp_path.glob("out.*"))
        finally:
            os.close(folder)
    assert writer.returncode == 0 and len(list(tmp_path.glob("out.*"))) == 2


def test_python_syncs_and_keeps_the_mode_too(tmp_path, monkeypatch):
    (path := tmp_path / "scores.csv").write_text("old")
    path.chmod(0o600)
    seen_at_sync = []
    monkeypatch.setattr(os, "fsync", lambda _: seen_at_sync.append(path.read_text()))
    with staged(path) as draft:
        draft.write_text("new")
    assert seen_at_sync == ["old", "new"] and mode_of(path) == 0o600
