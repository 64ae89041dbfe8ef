"""`opfit zoo download`."""

import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..errors import Refused
from ..files import staged
from .archives import inside, unpack
from .description import File, Replace, Unpack
from .jobs import Job
from .transfer import fetch, holds

PRECISIONS = ("FP16", "FP16-INT1", "FP16-INT8", "FP32", "FP32-INT1", "FP32-INT8")


def original_of(path: Path) -> Path:
    return path.with_name(path.name + ".orig")


def copy_whole(source: Path, destination: Path) -> None:
    with staged(destination) as draft:
        shutil.copyfile(source, draft)


def replace_text(path: Path, step: Replace) -> None:
    try:
        text, count = re.subn(step.pattern, step.replacement, path.read_text(encoding="utf-8"), count=step.count)
    except UnicodeError as error:
        raise Refused(f"cannot patch {path}: {error}") from error
    if count < max(step.count, 1):
        raise Refused(f"{path} has {count} matches for {step.pattern!r}, but needs {max(step.count, 1)}")
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class Download(Job):
    output_dir: Path
    precisions: Collection[str]
    cache_dir: Path | None
    attempts: int

    def work(self) -> list[Path]:
        model, folder = self.model, self.output_dir / self.model.subdirectory
        folder.mkdir(parents=True, exist_ok=True)
        if model.license:
            self.log.say(f"license: {model.license}")
        self.log.event("model_download_begin", model=model.name, num_files=len(model.files))
        successful = False
        try:
            for file in filter(self._is_wanted, model.files):
                self._get_and_report(file, inside(folder, file.name))
            successful = True
        finally:
            self.log.event("model_download_end", model=model.name, successful=successful)
        if model.postprocessing:
            self.log.event("model_postprocessing_begin", model=model.name)
            self._postprocess(folder)
            self.log.event("model_postprocessing_end", model=model.name)
        return [folder]

    def _is_wanted(self, file: File) -> bool:
        precision = str(file.name.parent)
        return precision not in PRECISIONS or precision in self.precisions

    def _get_and_report(self, file: File, destination: Path) -> None:
        subject = {"model": self.model.name, "model_file": str(file.name)}
        self.log.event("model_file_download_begin", **subject, size=file.size)
        successful = False
        try:
            self.log.say(f"{destination}: {self._get(file, destination, subject)}")
            successful = True
        finally:
            self.log.event("model_file_download_end", **subject, successful=successful)

    def _get(self, file: File, destination: Path, subject: dict[str, str]) -> str:
        if holds(destination, file):
            return "already there"
        if holds(original_of(destination), file):
            copy_whole(original_of(destination), destination)
            return "already there"
        cached = self.cache_dir and self.cache_dir / "1" / file.checksum[:2] / file.checksum[2:]
        if cached and holds(cached, file):
            copy_whole(cached, destination)
            return "from the cache"

        def progress(size: int) -> None:
            self.log.event("model_file_download_progress", **subject, size=size)
            self.log.progress(f"{file.name.name}: {100 * size // file.size}% of {file.size / 1e6:.1f} MB")

        destination.parent.mkdir(parents=True, exist_ok=True)
        fetch(file, destination, self.attempts, progress, self.log.say)
        self.log.progress("")
        if cached:
            copy_whole(destination, cached)
        return f"downloaded, {file.size} bytes"

    def _postprocess(self, folder: Path) -> None:
        patched = set()
        for step in self.model.postprocessing:
            path = inside(folder, step.file)
            if isinstance(step, Unpack):
                unpack(path, step.format, self.log.say)
                path.unlink()
                self.log.say(f"{path}: unpacked")
                continue
            if path not in patched:
                copy_whole(path, original_of(path))
                patched.add(path)
                self.log.say(f"{path}: patching")
            replace_text(path, step)
