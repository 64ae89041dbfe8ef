"""Reads and writes text files. Errors name the file, and the line where there is one."""

from __future__ import annotations

import csv
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from ..files import staged
from .errors import EvalError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EvalError(f"cannot read {path}: {error.strerror}") from error


def write_whole(path: Path, contents: bytes) -> None:
    try:
        with staged(path) as draft:
            draft.write_bytes(contents)
    except OSError as error:
        raise EvalError(f"cannot write {path}: {error.strerror}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that say something, with their numbers."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EvalError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    if "\0" in text:
        raise EvalError(f"{path} is not UTF-8 text; save it as UTF-8")
    lines = enumerate(text.splitlines(), 1)
    return [(number, line) for number, line in lines if line.strip(' \t\xa0,;|"\x1a') and line.lstrip()[0] != "#"]


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The fields of each line, between tabs, semicolons, commas, bars or else blanks."""
    lines = read_lines(path)

    def share(separator: str) -> float:
        return sum(separator in line.strip() for _, line in lines) / max(len(lines), 1)

    separator = max("\t;,|", key=share)
    if share(separator) <= 0.5:
        separator = " "
        lines = [(number, re.sub(r"\s", " ", line).strip()) for number, line in lines]
    rows = []
    for number, line in lines:
        try:
            fields = [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        except csv.Error as error:
            raise EvalError(f"{path}, line {number}: {error}") from error
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            rows.append((number, fields))
    return rows


def names_file(field: object) -> bool:
    return re.search(r"[^\s.]\.[A-Za-z]\w{1,4}$", str(field)) is not None


def without_titles(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """From the first row that names a file."""
    return rows[next((index for index, (_, fields) in enumerate(rows) if any(map(names_file, fields))), 0) :]


def whole_number(text: str, path: Path, line: int) -> int:
    if not re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?([eE]\+?0?\d)?", text) or not float(text).is_integer():
        raise EvalError(f"{path}, line {line}: found {text!r} where a whole number belongs")
    return int(float(text))


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except json.JSONDecodeError as error:
        raise EvalError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise EvalError(f"{path} is not JSON: {error}") from error


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_bytes(path), yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise EvalError(f"{path}{place}: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise EvalError(f"{path} is not YAML in UTF-8: {' '.join(str(error).split())}") from error


def read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except ElementTree.ParseError as error:
        raise EvalError(f"{path}: {error}") from error
