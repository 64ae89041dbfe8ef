"""One command's work on one model, and what it prints."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .. import shell
from ..errors import Error, Refused
from ..program import environment, program
from .description import Description


class Skipped(Exception):
    """There is nothing to do for this model."""


class Unsupported(Refused):
    """A kind of model that opfit cannot convert, which --all passes over."""


@dataclass
class Log:
    """Prints at once or, for jobs that run side by side, keeps the lines until the job is done."""

    form: Literal["text", "json"] = "text"
    held: bool = False
    lines: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        if self.form == "text":
            self._write(text)

    def notice(self, text: str) -> None:
        """Never held back, since it is about what happens next."""
        print(f"notice: {text}", file=sys.stderr, flush=True)

    def event(self, kind: str, **details: Any) -> None:
        if self.form == "json":
            print(json.dumps({"$type": kind, **details}) + "\n", end="", flush=True)

    def progress(self, text: str) -> None:
        if self.form == "text" and not self.held and sys.stderr.isatty():
            print(f"\033[K{text}\r", end="", file=sys.stderr, flush=True)

    def _write(self, text: str) -> None:
        if self.held:
            self.lines.append(text)
        else:
            print(text, flush=True)


@dataclass(frozen=True)
class Outcome:
    name: str
    state: Literal["done", "skipped", "unsupported", "failed"]
    reason: str
    files: list[str]
    lines: list[str]


@dataclass(frozen=True)
class Job:
    model: Description
    log: Log

    def work(self) -> list[Path]:
        """Returns the files that it made."""
        raise NotImplementedError

    def execute(self, command: Sequence[str | Path], failure: str, dry_run: bool, **variables: str) -> None:
        """Shows a command and runs it. A first word "opfit" is this program. `variables` add to its environment."""
        words = [str(word) for word in command]
        self.log.say(f"$ {shell.join(words)}")
        if dry_run:
            return
        if words[0] == "opfit":
            words[0] = str(program())
        done = subprocess.run(
            words,
            env=environment() | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != 0:
            raise Refused(f"{failure} (status {done.returncode}):\n{done.stdout.rstrip()}")
        if done.stdout.strip():
            self.log.say(done.stdout.rstrip())


def perform(job: Job) -> Outcome:
    name, lines = job.model.name, job.log.lines
    job.log.say(f"== {name}")
    try:
        return Outcome(name, "done", "", [str(path) for path in job.work()], lines)
    except Skipped as reason:
        return Outcome(name, "skipped", str(reason), [], lines)
    except Unsupported as reason:
        return Outcome(name, "unsupported", str(reason), [], lines)
    except (Error, OSError) as reason:
        return Outcome(name, "failed", str(reason), [], lines)
