"""Unpacks archives from strangers: only folders and plain files come out, and only inside the folder."""

import functools
import lzma
import posixpath
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..errors import Refused
from ..files import check_expansion, staged

UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # none for a folder


def inside(folder: Path, name: object) -> Path:
    """Also refuses a path that leaves the folder through a link which is already there."""
    path = folder / str(name)
    # To resolve another drive would be to contact the computer that it names.
    if path.drive != folder.drive or not path.resolve().is_relative_to(folder.resolve()):
        raise Refused(f"{str(name)!r} would lie outside {folder}")
    return path.resolve()


def zip_members(archive: zipfile.ZipFile) -> list[Member]:
    return [
        Member(entry.filename, entry.file_size, None if entry.is_dir() else functools.partial(archive.open, entry))
        for entry in archive.infolist()
    ]


def tar_members(archive: tarfile.TarFile, path: Path, say: Callable[[str], None]) -> list[Member]:
    """A link to a file of the archive becomes a copy of it."""
    by_name = {}
    for entry in archive:
        check_expansion(path, entry.offset_data + entry.size)  # now, since finding the next entry unpacks this one
        by_name[posixpath.normpath(entry.name)] = entry
    members = []
    for name, entry in by_name.items():
        content: tarfile.TarInfo | None = entry
        if entry.issym() or entry.islnk():
            target = posixpath.join(posixpath.dirname(name) if entry.issym() else "", entry.linkname)
            inside(path.parent, target)
            content = by_name.get(posixpath.normpath(target))
        if content is not None and content.isreg():
            members.append(Member(name, content.size, functools.partial(archive.extractfile, content)))
        elif entry.isdir():
            members.append(Member(name, 0, None))
        else:
            say(f"left out {name!r}, which is neither a file, a folder nor a link to a file")
    return members


def write_members(members: list[Member], archive: Path) -> None:
    paths = [inside(archive.parent, member.name) for member in members]
    size, free = sum(member.size for member in members), shutil.disk_usage(archive.parent).free
    check_expansion(archive, size)
    if size > free:
        raise Refused(f"it holds {size} bytes, but only {free} are free")
    for member, path in zip(members, paths, strict=True):
        if source := member.open and member.open():
            with source, staged(path) as draft, draft.open("wb") as target:
                shutil.copyfileobj(source, target)
        else:
            path.mkdir(parents=True, exist_ok=True)


def unpack(path: Path, archive_format: str, say: Callable[[str], None]) -> None:
    """Beside the archive. Every name is checked before the first file is written."""
    try:
        if archive_format == "zip":
            with zipfile.ZipFile(path) as zipped:
                write_members(zip_members(zipped), path)
        else:
            with tarfile.open(path) as tar:
                write_members(tar_members(tar, path, say), path)
    except (Refused, OSError, *UNREADABLE) as error:
        raise Refused(f"cannot unpack {path}: {error}") from error
