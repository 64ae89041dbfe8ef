"""Finds the commands in a page of the manual, and what the page says that they print."""

import re
import shlex
from dataclasses import dataclass

from support.cli import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/**/*.md", "examples/**/*.md")
    for path in ROOT.glob(pattern)
)
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.MULTILINE | re.DOTALL)


@dataclass
class Command:
    words: list[str]  # after "opfit"
    shown: str = ""  # a `text` block after it, in which "..." stands for lines that are left out


def commands_in(code):
    lines = re.findall(r"^ *(?:\./)?opfit (.+)$", code.replace("\\\n", " "), re.MULTILINE)
    return [Command(shlex.split(line, comments=True)) for line in lines]


def code_blocks(page):
    """Each block's language and text."""
    return [(language, fenced or indented) for language, fenced, indented in CODE_BLOCK.findall(text_of(page))]


def commands_of(page):
    commands = []
    for language, code in code_blocks(page):
        if language == "text" and commands:
            commands[-1].shown = code
        elif language in ("", "sh"):
            commands += commands_in(code)
    return commands


def text_of(page):
    return (ROOT / page).read_text()


def wording(text):
    """Without the numbers and line breaks, which depend on the machine and on the runtimes' versions."""
    return " ".join(re.sub(r"(?<!\w)-?\d+(\.\d+)*(e[-+]\d+)?", "N", text).split())


def assert_printed(shown, printed):
    rest = wording(printed)
    for piece in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE):
        _, found, rest = rest.partition(wording(piece))
        assert found, f"the page shows\n{piece}\nbut the command printed\n{printed}"
