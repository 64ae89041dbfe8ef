"""Fetches one file, whole and checked or not at all."""

import gzip
import hashlib
import http.client
import http.cookiejar
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ..errors import Refused
from .description import File

CHUNK = 1 << 20
TIMEOUT_SECONDS = 60
PAUSES = (0.25, 1, 4, 10)  # seconds, before each further attempt
PASSING_FAULTS = (408, 416, 429)  # among the 4xx statuses


class Redirects(urllib.request.HTTPRedirectHandler):
    """Python 3.10 does not follow status 308, which differs from 307 only in being permanent."""

    def http_error_308(self, request: Any, stream: Any, code: int, message: str, headers: Any) -> Any:
        return self.http_error_307(request, stream, http.client.TEMPORARY_REDIRECT, message, headers)


def open_address(address: str, offset: int) -> http.client.HTTPResponse:
    """Keeps cookies along redirects, and confirms Google Drive's warning that a file is too large to scan."""
    cookies = http.cookiejar.CookieJar()
    opener = urllib.request.build_opener(Redirects, urllib.request.HTTPCookieProcessor(cookies))
    opener.addheaders = [("User-Agent", "opfit"), *([("Range", f"bytes={offset}-")] if offset else [])]
    parts = urlsplit(quote(address, safe="%/:=&?~#+!$,;'@()*[]"))
    response: http.client.HTTPResponse = opener.open(parts.geturl(), timeout=TIMEOUT_SECONDS)
    token = next((cookie.value for cookie in cookies if cookie.name.startswith("download_warning")), None)
    if token:
        response.close()
        query = urlencode(dict(parse_qsl(parts.query)) | {"confirm": token})
        response = opener.open(parts._replace(query=query).geturl(), timeout=TIMEOUT_SECONDS)
    return response


def is_compressed_in_transit(response: http.client.HTTPResponse, file: File) -> bool:
    """Some servers also call a .tar.gz encoded, though it is the file itself. Its length then gives it away."""
    length = response.headers.get("Content-Range", "").partition("/")[2] or response.headers.get("Content-Length")
    return response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip") and length != str(file.size)


def checksum_of(path: Path, algorithm: str) -> str:
    digest = hashlib.new(algorithm)
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def holds(path: Path, file: File) -> bool:
    return path.is_file() and path.stat().st_size == file.size and checksum_of(path, file.algorithm) == file.checksum


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def receive(file: File, partial: Path, progress: Callable[[int], None]) -> bool:
    """Appends to `partial` what it lacks, or fills it anew if the server cannot resume. True if it resumed."""
    offset = size_of(partial)
    with open_address(file.address, offset) as response:
        is_compressed = is_compressed_in_transit(response, file)
        if response.status != http.client.PARTIAL_CONTENT:
            offset = 0
        elif is_compressed and offset:  # the range counts compressed bytes, so start again
            partial.unlink()
            return receive(file, partial, progress)
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
            partial.unlink(missing_ok=True)
            raise ConnectionError("the server sent another part of the file than was asked for")
        content = gzip.GzipFile(fileobj=response) if is_compressed else response
        with partial.open("ab" if offset else "wb") as stream:
            while chunk := content.read1(CHUNK):
                if stream.tell() + len(chunk) > file.size:
                    partial.unlink()
                    raise Refused(f"{file.address} is longer than the {file.size} bytes that model.yml gives")
                stream.write(chunk)
                progress(stream.tell())
    return offset > 0


def attempt(file: File, partial: Path, progress: Callable[[int], None]) -> None:
    if size_of(partial) >= file.size:
        if holds(partial, file):
            return
        partial.unlink(missing_ok=True)
    resumed = receive(file, partial, progress)
    if size_of(partial) < file.size:
        raise ConnectionError(f"it ended after {size_of(partial)} of {file.size} bytes")
    found = checksum_of(partial, file.algorithm)
    if found != file.checksum:
        partial.unlink()
        if resumed:  # the fault may be in the older part
            raise ConnectionError("the resumed file has the wrong checksum")
        raise Refused(f"{file.address} has the {file.algorithm} checksum {found}, but model.yml gives {file.checksum}")


def fetch(
    file: File, destination: Path, attempts: int, progress: Callable[[int], None], say: Callable[[str], None]
) -> None:
    """What has arrived stays in a .part file, from which the next attempt or the next run goes on."""
    partial = destination.with_name(destination.name + ".part")
    for number in range(1, attempts + 1):
        try:
            attempt(file, partial, progress)
            partial.replace(destination)
            return
        except (OSError, ValueError, EOFError, zlib.error, http.client.HTTPException) as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else 0
            if status == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial.unlink(missing_ok=True)
            if number == attempts or (400 <= status < 500 and status not in PASSING_FAULTS):
                raise Refused(f"cannot download {file.address}: {error}") from error
            pause = PAUSES[min(number, len(PAUSES)) - 1]
            say(f"{error}; trying again in {pause:g} s")
            time.sleep(pause)
