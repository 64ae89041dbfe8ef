"""Fetches one file, whole and checked or not at all."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from ..errors import Refused
from .description import File

CHUNK = 1 << 20
TIMEOUT_SECONDS = 60
PAUSES = (0.25, 1, 4, 10)  # seconds, before each further attempt
PASSING_FAULTS = (408, 416, 429)  # among the 4xx statuses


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
    headers = {"User-Agent": "opfit", **({"Range": f"bytes={offset}-"} if offset else {})}
    request = urllib.request.Request(quote(file.address, safe="%/:=&?~#+!$,;'@()*[]"), headers=headers)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        if response.status != http.client.PARTIAL_CONTENT:
            offset = 0
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
            partial.unlink(missing_ok=True)
            raise ConnectionError("the server sent another part of the file than was asked for")
        with partial.open("ab" if offset else "wb") as stream:
            while chunk := response.read1(CHUNK):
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
        except (OSError, ValueError, http.client.HTTPException) as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else 0
            if status == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial.unlink(missing_ok=True)
            if number == attempts or (400 <= status < 500 and status not in PASSING_FAULTS):
                raise Refused(f"cannot download {file.address}: {error}") from error
            pause = PAUSES[min(number, len(PAUSES)) - 1]
            say(f"{error}; trying again in {pause:g} s")
            time.sleep(pause)
