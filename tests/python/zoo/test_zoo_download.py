import hashlib
import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

import pytest
from opfit import BadInput

WEIGHTS = bytes(range(256)) * 40
FOLDER = Path("public/net")


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("first.txt", "first")
        archive.writestr(name, "size = 1\nstep = 1\n")
    return stream.getvalue()


def tarred(name, link=None):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        if link:
            entry = tarfile.TarInfo("link")
            entry.type, entry.linkname = link
            archive.addfile(entry)
        entry = tarfile.TarInfo(name)
        entry.size = 4
        archive.addfile(entry, io.BytesIO(b"text"))
    return stream.getvalue()


def unpacking(file, archive_format):
    return {"$type": "unpack_archive", "file": file, "format": archive_format}


def replacing(file, pattern, replacement, **more):
    return {"$type": "regex_replace", "file": file, "pattern": pattern, "replacement": replacement, **more}


def test_a_file_is_fetched_once_and_then_cached(zoo, server):
    zoo.add("net", files=[server.offer("sub/net.onnx", WEIGHTS)])
    for output in (".", ".", "other"):
        zoo("download", "--name", "n*", "-o", output, "--cache_dir", "cache")
        assert (output / FOLDER / "sub/net.onnx").read_bytes() == WEIGHTS
    assert len(server.requests) == 1


@pytest.mark.parametrize("faults", [["cut"], ["cut", "whole"], [503, "cut"]])
def test_a_broken_transfer_is_resumed(zoo, server, faults):
    zoo.add("net", files=[server.offer("net.onnx", WEIGHTS)])
    server.faults = faults
    zoo("download", "--all")
    assert (FOLDER / "net.onnx").read_bytes() == WEIGHTS
    assert server.requests[-1][1] == f"bytes={len(WEIGHTS) // 2}-"
    assert os.listdir(FOLDER) == ["net.onnx"]


@pytest.mark.parametrize("is_spoilt", [False, True])
def test_the_next_run_goes_on(zoo, server, is_spoilt):
    zoo.add("net", files=[server.offer("net.onnx", WEIGHTS)])
    server.faults = ["cut"]
    assert "FAILED:\nnet" in zoo("download", "--all", "--num_attempts", 1, status=1).out
    assert os.listdir(FOLDER) == ["net.onnx.part"]
    if is_spoilt:
        (FOLDER / "net.onnx.part").write_bytes(b"something else")
    zoo("download", "--all")
    assert (FOLDER / "net.onnx").read_bytes() == WEIGHTS
    assert len(server.requests) == 2 + is_spoilt


@pytest.mark.parametrize(("served", "reason"), [(WEIGHTS[::-1], "checksum"), (WEIGHTS * 2, "longer"), (None, "404")])
def test_a_wrong_file_is_not_kept_or_tried_again(zoo, server, served, reason):
    zoo.add("net", files=[server.offer("net.onnx", WEIGHTS)])
    server.files = {"/net.onnx": served} if served else {}
    assert reason in zoo("download", "--all", status=1).err
    assert os.listdir(FOLDER) == [] and len(server.requests) == 1


def test_precisions_old_checksums_and_events(zoo, server):
    files = [server.offer(f"{precision}/net.bin", WEIGHTS) for precision in ("FP16", "FP32")]
    del files[0]["checksum"]
    files[0]["sha256"] = hashlib.sha256(WEIGHTS).hexdigest()
    zoo.add("net", files=files)
    printed = zoo("download", "--all", "--precisions", "FP16", "--progress_format", "json", "-j", 2)
    events = [json.loads(line) for line in printed.out.splitlines()]
    assert events[0] == {"$type": "model_download_begin", "model": "net", "num_files": 2}
    assert events[-1] == {"$type": "model_download_end", "model": "net", "successful": True}
    assert os.listdir(FOLDER) == ["FP16"]


def test_postprocessing_can_be_repeated(zoo, server):
    files = [server.offer("lib/code.zip", zipped("a/code.py")), server.offer("plain.py", b"import x\r\nx.f()\r\n")]
    files.append(server.offer("more.tgz", tarred("b/text", link=(tarfile.SYMTYPE, "b/text"))))
    steps = [unpacking("lib/code.zip", "zip"), unpacking("more.tgz", "gztar")]
    steps += [replacing("lib/a/code.py", "1", "2", count=1), replacing("plain.py", r"import x\n", r"# \g<0>")]
    zoo.add("net", files=files, postprocessing=[*steps, replacing("plain.py", "f", "g")])
    for _ in range(2):
        zoo("download", "--all")
        assert (FOLDER / "lib/a/code.py").read_text() == "size = 2\nstep = 1\n"
        assert (FOLDER / "plain.py").read_text() == "# import x\nx.g()\n"
        assert (FOLDER / "plain.py.orig").read_bytes() == b"import x\r\nx.f()\r\n"
        assert (FOLDER / "link").read_text() == "text" and not (FOLDER / "link").is_symlink()
        assert not (FOLDER / "more.tgz").exists()


def test_a_patch_must_match(zoo, server):
    zoo.add("net", files=[server.offer("code.py", b"a")], postprocessing=[replacing("code.py", "b", "c")])
    assert "0 matches" in zoo("download", "--all", status=1).err


@pytest.mark.parametrize("way", ["zip", "absolute", "tar", "symbolic link", "hard link", "garbage"])
def test_an_archive_writes_nothing_outside_its_folder(zoo, server, tmp_path, way):
    archive_format, content = {
        "zip": ("zip", zipped("../escaped")),
        "absolute": ("zip", zipped(str(tmp_path / "public/escaped"))),
        "tar": ("gztar", tarred("a/../../escaped")),
        "symbolic link": ("gztar", tarred("link/escaped", link=(tarfile.SYMTYPE, ".."))),
        "hard link": ("gztar", tarred("text", link=(tarfile.LNKTYPE, "../../zoo/models/public/net/model.yml"))),
        "garbage": ("gztar", WEIGHTS),
    }[way]
    zoo.add("net", files=[server.offer("archive", content)], postprocessing=[unpacking("archive", archive_format)])
    assert "cannot unpack" in zoo("download", "--all", status=1).err
    assert os.listdir("public") == ["net"] and os.listdir(FOLDER) == ["archive"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "../net.onnx"}, "not a path inside"),
        ({"source": "file:net.onnx"}, "not an http"),
        ({"checksum": "12"}, "needs a checksum"),
        ({"size": "big"}, "whole number"),
    ],
)
def test_a_bad_model_yml_is_refused_before_any_request(zoo, server, change, message):
    zoo.add("net", files=[server.offer("net.onnx", WEIGHTS) | change])
    with pytest.raises(BadInput, match=f"model.yml: .*{message}"):
        zoo("download", "--all")
    assert server.requests == []


def test_models_are_chosen_by_name_list_or_file(zoo):
    for name in ("alpha", "beta", "whole/part-1", "whole/part-2"):
        folder = zoo.add(name)
    assert zoo("download", "--print_all").out.split() == ["alpha", "beta", "part-1", "part-2"]
    Path("models.lst").write_bytes("\ufeffwhole  # both parts\r\n\r\nb*\r\n".encode())
    chosen = json.loads(zoo("download", "--list", "models.lst", "--json").out)["models"]
    assert [model["name"] for model in chosen] == ["part-1", "part-2", "beta"]
    chosen = json.loads(zoo("download", "--zoo", folder / "model.yml", "--json").out)["models"]
    assert chosen[0]["files"] == [str(zoo.root / "public/whole/part-2")]
    with pytest.raises(BadInput, match="closest: alpha"):
        zoo("download", "--name", "alpa")
