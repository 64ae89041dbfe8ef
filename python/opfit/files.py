"""Files that appear whole or not at all, and how far an archive may expand."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

# Masks compress a thousandfold, so a ratio alone would not do.
FREE_EXPANSION = 2**30
EXPANSION_RATIO = 100


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    if sys.platform == "win32" and path.is_dir():
        return  # Windows opens no folders, and syncs only a file that is open for writing
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which says that it cannot be synced
            raise
    finally:
        os.close(descriptor)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a hidden name to write to. That file replaces `path`, with its mode, if all goes well; else it goes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".opfit-{os.urandom(6).hex()}")
    try:
        yield draft
        sync(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def check_expansion(archive: Path, size: int) -> None:
    if size > FREE_EXPANSION + EXPANSION_RATIO * archive.stat().st_size:
        raise ValueError(f"an archive may expand to {FREE_EXPANSION >> 30} GB plus {EXPANSION_RATIO} times its size")
