"""What real download servers do besides sending the file."""

import gzip
import http.server
from pathlib import Path

import pytest

WEIGHTS = bytes(range(256)) * 40
RESULT = Path("public/net/net.onnx")


def serve(server, answer):
    """`answer` takes a request, and gives a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server.RequestHandlerClass = Handler


def download(zoo, server, answer, content=WEIGHTS, status=0):
    zoo.add("net", files=[server.offer("net.onnx", content)])
    serve(server, answer)
    printed = zoo("download", "--all", "--num_attempts", 2, status=status)
    assert RESULT.read_bytes() == content if status == 0 else not RESULT.exists()
    return printed


@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_that_sets_a_cookie(zoo, server, status):
    def answer(request):
        if request.path == "/net.onnx":
            return status, {"Location": "/moved", "Set-Cookie": "pass=7"}, b""
        return (200, {}, WEIGHTS) if request.headers["Cookie"] == "pass=7" else (403, {}, b"")

    download(zoo, server, answer)


def test_the_warning_of_google_drive_is_confirmed(zoo, server):
    def answer(request):
        if request.path.endswith("?confirm=t0k") and request.headers["Cookie"] == "download_warning_1=t0k":
            return 200, {}, WEIGHTS
        return 200, {"Set-Cookie": "download_warning_1=t0k"}, b"<html>too large to scan</html>"

    download(zoo, server, answer)


@pytest.mark.parametrize("content", [WEIGHTS, gzip.compress(WEIGHTS, mtime=0)], ids=["in transit", "the file itself"])
def test_gzip(zoo, server, content):
    download(zoo, server, lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(WEIGHTS, mtime=0)), content)


def test_a_compressed_transfer_starts_again_in_place_of_resuming(zoo, server):
    packed = gzip.compress(WEIGHTS)

    def answer(request):
        if request.headers["Range"]:
            part = f"bytes 9-{len(packed) - 1}/{len(packed)}"
            return 206, {"Content-Encoding": "gzip", "Content-Range": part}, packed[9:]
        return 200, {"Content-Encoding": "gzip"}, packed

    RESULT.parent.mkdir(parents=True)
    RESULT.with_suffix(".onnx.part").write_bytes(WEIGHTS[:9])
    download(zoo, server, answer)


@pytest.mark.parametrize(
    ("body", "reason"),
    [(gzip.compress(WEIGHTS)[:99], "cannot download"), (gzip.compress(WEIGHTS * 99), "longer")],
    ids=["cut", "swollen"],
)
def test_a_bad_compressed_transfer_is_named(zoo, server, body, reason):
    assert reason in download(zoo, server, lambda _: (200, {"Content-Encoding": "gzip"}, body), status=1).err
