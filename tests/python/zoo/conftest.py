import hashlib
import http.server
import threading

import pytest
import yaml
from opfit.__main__ import run


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        server.requests.append((self.path, wanted))
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int) or self.path not in server.files:
            return self.send_error(fault or 404)
        content = server.files[self.path]
        start = int(wanted[len("bytes=") : -1]) if wanted and fault != "whole" else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start : len(content) // 2 if fault == "cut" else None])

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    """`faults` spoil the next requests: a status, "cut" halfway, or "whole" in spite of a range."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.requests = {}, [], []

    def offer(self, name, content):
        """Returns the file's entry for a model.yml."""
        self.files[f"/{name}"] = content
        source = f"http://127.0.0.1:{self.server_port}/{name}"
        return {"name": name, "size": len(content), "checksum": hashlib.sha384(content).hexdigest(), "source": source}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Zoo:
    """A zoo in the current folder, into which results go too."""

    def __init__(self, root, capfd):
        self.root, self.capfd = root, capfd

    def add(self, name, **content):
        folder = self.root / "zoo/models/public" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.yml").write_text(yaml.safe_dump({"framework": "onnx", **content}))
        return folder

    def __call__(self, command, *flags, status=0):
        found = run(["zoo", command, *map(str, flags)])
        printed = self.capfd.readouterr()
        assert found == status, printed.out + printed.err
        return printed


@pytest.fixture
def zoo(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMZ_ROOT", str(tmp_path / "zoo"))
    return Zoo(tmp_path, capfd)
