"""Files that appear whole or not at all, and how far an archive may expand."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

# Masks compress a thousandfold, so a ratio alone would not do.
FREE_EXPANSION = 2**30
EXPANSION_RATIO = 100


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a hidden name to write to. That file replaces `path` if all goes well, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".opfit-{os.urandom(6).hex()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_expansion(archive: Path, size: int) -> None:
    if size > FREE_EXPANSION + EXPANSION_RATIO * archive.stat().st_size:
        raise ValueError(f"an archive may expand to {FREE_EXPANSION >> 30} GB plus {EXPANSION_RATIO} times its size")
