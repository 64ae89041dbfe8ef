"""A run on a Dask cluster, bound to loopback, equals a local one."""

import os

import pytest
from distributed import LocalCluster
from opfit.accuracy import EvalError, evaluate
from support.cli import ROOT
from support.evaluating import color_job

KILLER = """
import os, pathlib, signal
def brightness(truth, prediction, frame, owner, mark):
    if os.getpid() != owner and frame.sample["input"] == "20.png" and not pathlib.Path(mark).exists():
        pathlib.Path(mark).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return prediction[0] / (1 + int(frame.sample["input"][:-4]))
"""


def test_a_worker_killed_midway_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "killer.py").write_text(KILLER)
    killer = {"type": "killer.py:brightness", "owner": os.getpid(), "mark": str(tmp_path / "killed")}
    color_job(tmp_path, 48, metrics=["accuracy", killer])
    job = tmp_path / "config.yml", tmp_path / "net.onnx"
    local = evaluate(*job, source=tmp_path).metrics
    assert not (tmp_path / "killed").exists()

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, **quiet) as cluster:
        assert evaluate(*job, source=tmp_path, cluster=cluster.scheduler_address).metrics == local
        assert (tmp_path / "killed").exists()
        (tmp_path / "30.png").write_text("no picture")
        with pytest.raises(EvalError, match="30.png is not a picture"):
            evaluate(*job, source=tmp_path, cluster=cluster.scheduler_address)
