"""--via through an sshd of the test's own, on the loopback address."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.cli import BUILD, convert, opfit, opfit_json
from support.small_models import convnet

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
pytestmark = pytest.mark.skipif(not SSHD, reason="openssh-server is not installed")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nAuthenticationMethods publickey\nDisableForwarding yes\n"
    )
    (folder / "client").write_text(
        f"Host device\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"IdentityAgent none\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which its service would make
    with subprocess.Popen([SSHD, "-D", "-f", folder / "server", "-E", folder / "log"]) as server:
        try:
            wait_until(lambda: (folder / "log").exists() and "listening" in (folder / "log").read_text())
            yield f"ssh -F {folder}/client device"
        finally:
            server.terminate()


class Device:
    def __init__(self, ssh, folder):
        self.folder, self.temporary, self.pid = folder, folder / "tmp", folder / "pid"
        self.temporary.mkdir()
        self.via = f"{ssh} env OPFIT_PYTHON={sys.executable} TMPDIR={self.temporary} PYTHONPATH={folder}"

    def break_runtime(self, code):
        note_pid = f"import os, pathlib, time\npathlib.Path({str(self.pid)!r}).write_text(str(os.getpid()))\n"
        (self.folder / "onnxruntime.py").write_text(note_pid + code)

    def is_clean(self):
        is_running = self.pid.exists() and Path("/proc", self.pid.read_text()).exists()
        return not is_running and not any(self.temporary.iterdir())


@pytest.fixture
def device(ssh, tmp_path):
    device = Device(ssh, tmp_path)
    yield device
    wait_until(device.is_clean)


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_searches_a_model_with_spaces_and_accents_in_its_path(device, tmp_path, suffix):
    (tmp_path / "mes modèles").mkdir()
    faulty = convert(convnet(tmp_path / "b.onnx", seed=1), tmp_path / f"mes modèles/l'été $HOME{suffix}")
    result = opfit_json("compare", convnet(tmp_path / "a.onnx"), faulty, "--via", device.via, status=1)
    assert result["first_bad"]["reference_layers"][0]["node"] == "conv_layer"
    assert "via `ssh" in result["tested"]["runtime"] and "via" not in result["reference"]["runtime"]


@pytest.mark.parametrize(
    "code, finding",
    [
        ("print('bad kernel', flush=True); os.abort()", "crashed (Aborted); it last printed: bad kernel"),
        ("time.sleep(600)", "gave no answer in 2 s"),
    ],
)
def test_a_crash_or_a_hang_is_a_finding(device, tmp_path, code, finding):
    device.break_runtime(code)
    flags = ["--via", device.via, "--against", "builtin", "--timeout", "2"]
    result = opfit_json("compare", convnet(tmp_path / "m.onnx"), *flags, status=1)
    assert finding in result["failure"] and result["first_bad"] is None


def test_a_dropped_link_is_no_verdict_on_the_model(device, tmp_path):
    device.break_runtime("time.sleep(600)")
    client = tmp_path / "client"
    via = f"echo $$ > {shlex.quote(str(client))}; exec {device.via}"
    command = [BUILD / "opfit", "convert", convnet(tmp_path / "m.onnx"), "-o", tmp_path / "out.onnx", "--via", via]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        wait_until(device.pid.exists)
        os.kill(int(client.read_text()), 9)
        assert "the link was lost" in running.communicate()[1] and running.returncode == 2
    assert not list(tmp_path.glob("*out*"))


def test_says_what_the_device_lacks(device, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('not here')")
    message = opfit("compare", convnet(tmp_path / "m.onnx"), "--via", device.via, status=1).stderr
    assert "pip install onnxruntime" in message and "ssh" in message
