"""Reads a model.yml."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import yaml

from ..errors import BadInput

Value = TypeVar("Value")

KIND_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "a map"}
ALGORITHM_OF_LENGTH = {96: "sha384", 64: "sha256"}
GOOGLE_DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="


@dataclass(frozen=True)
class File:
    name: PurePosixPath
    size: int
    algorithm: str
    checksum: str
    address: str


@dataclass(frozen=True)
class Unpack:
    file: PurePosixPath
    format: str


@dataclass(frozen=True)
class Replace:
    file: PurePosixPath
    pattern: str
    replacement: str
    count: int


@dataclass(frozen=True)
class Input:
    name: str
    shape: list[int]
    layout: str


@dataclass(frozen=True)
class Description:
    name: str
    config_dir: Path
    subdirectory: Path  # "public/NAME", below the download and output folders
    framework: str
    license: str
    quantized: bool
    files: list[File]
    postprocessing: list[Unpack | Replace]
    inputs: list[Input]
    export_args: list[str]
    mo_args: list[str]
    model_info: dict[str, Any]


def field(entry: Any, key: str, kind: type[Value], default: Value | None = None) -> Value:
    if not isinstance(entry, dict):
        raise ValueError(f'expected a map with "{key}", but found {entry!r:.60}')
    value = entry.get(key)
    if value is None and default is None:
        raise ValueError(f'"{key}" is missing')
    value = default if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f'"{key}" must be {KIND_NAMES[kind]}, not {value!r:.60}')
    return value


def items(entry: Any, key: str, kind: type[Value]) -> list[Value]:
    return [field({key: item}, key, kind) for item in field(entry, key, list, [])]


def inner_path(entry: Any, key: str) -> PurePosixPath:
    path = PurePosixPath(field(entry, key, str))
    on_windows = PureWindowsPath(path)  # which also reads backslashes and drives
    if on_windows.anchor or ".." in on_windows.parts or not path.parts or "\0" in str(path):
        raise ValueError(f'"{path}" is not a path inside the model\'s folder')
    return path


def address_of(source: Any) -> str:
    if isinstance(source, dict) and source.get("$type") == "google_drive":
        return GOOGLE_DRIVE + quote(field(source, "id", str))
    if isinstance(source, dict) and source.get("$type") == "http":
        source = field(source, "url", str)
    if not isinstance(source, str) or urlsplit(source).scheme not in ("http", "https"):
        raise ValueError(f"the source {source!r:.80} is not an http or https address, or a google_drive id")
    return source


def read_file(entry: dict[str, Any]) -> File:
    name, size = inner_path(entry, "name"), field(entry, "size", int)
    checksum = entry.get("checksum", entry.get("sha256"))
    checksum = str(checksum.get("value") if isinstance(checksum, dict) else checksum).lower()
    if len(checksum) not in ALGORITHM_OF_LENGTH or not re.fullmatch("[0-9a-f]+", checksum):
        raise ValueError(f'"{name}" needs a checksum: SHA-384 or SHA-256, in hex')
    if size < 0:
        raise ValueError(f'"{name}" has a negative size')
    return File(name, size, ALGORITHM_OF_LENGTH[len(checksum)], checksum, address_of(entry.get("source")))


def read_step(entry: dict[str, Any]) -> Unpack | Replace:
    kind, file = field(entry, "$type", str), inner_path(entry, "file")
    if kind == "unpack_archive":
        archive_format = field(entry, "format", str)
        if archive_format not in ("zip", "tar", "gztar", "bztar", "xztar"):
            raise ValueError(f'the archive format "{archive_format}" is not zip, tar, gztar, bztar or xztar')
        return Unpack(file, archive_format)
    if kind != "regex_replace":
        raise ValueError(f'the postprocessing step "{kind}" is not unpack_archive or regex_replace')
    step = Replace(file, field(entry, "pattern", str), field(entry, "replacement", str), field(entry, "count", int, 0))
    try:
        re.sub(step.pattern, step.replacement, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"cannot replace {step.pattern!r} with {step.replacement!r}: {error}") from error
    return step


def read_input(entry: dict[str, Any]) -> Input:
    if isinstance(entry.get("name"), int):  # as old exporters name their inputs
        entry = {**entry, "name": str(entry["name"])}
    return Input(field(entry, "name", str), items(entry, "shape", int), field(entry, "layout", str, ""))


def read_model_info(info: dict[Any, Any]) -> dict[str, Any]:
    for key, value in info.items():  # they go into XML
        if not re.fullmatch(r"[A-Za-z_]\w*", str(key), re.ASCII) or not isinstance(key, str):
            raise ValueError(f"the key {key!r} of model_info is not a plain name")
        if not all(str(part).isprintable() for part in (value if isinstance(value, list) else [value])):
            raise ValueError(f'"{key}" of model_info holds a control character')
    return info


def subdirectory_of(folder: Path, framework: str) -> Path:
    for top in (folder.parent, folder.parent.parent):  # the parts of a composite model lie one deeper
        if top.name in ("public", "intel"):
            return folder.relative_to(top.parent)
    return Path("intel" if framework == "dldt" else "public", folder.name)


def read_description(path: Path) -> Description:
    folder = path.parent.resolve()
    try:
        with path.open("rb") as stream:
            content = yaml.safe_load(stream)
        framework = field(content, "framework", str)
        return Description(
            name=folder.name,
            config_dir=folder,
            subdirectory=subdirectory_of(folder, framework),
            framework=framework,
            license=field(content, "license", str, ""),
            quantized=bool(content.get("quantized")),
            files=[read_file(entry) for entry in items(content, "files", dict)],
            postprocessing=[read_step(entry) for entry in items(content, "postprocessing", dict)],
            inputs=[read_input(entry) for entry in items(content, "input_info", dict)],
            export_args=items(content, "conversion_to_onnx_args", str),
            mo_args=items(content, "model_optimizer_args", str),
            model_info=read_model_info(field(content, "model_info", dict, {})),
        )
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise BadInput(f"{path}: {error}") from error
