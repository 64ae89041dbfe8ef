"""Commands as text, for the system's shell: sh, or cmd on Windows, where a backslash is part of a path."""

import re
import shlex
import sys
from collections.abc import Iterable


def _for_cmd(word: str) -> str:
    """By the rules of src/support/shell.cpp."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    word = re.sub(r'(\\+)(?=["%]|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", '"^%"') + '"'


def join(words: Iterable[str]) -> str:
    return " ".join(map(_for_cmd, words)) if sys.platform == "win32" else shlex.join(words)


def split(command: str) -> list[str]:
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape, words.quotes = "", '"'
    return list(words)
