"""What all converters share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..components import Kind
from ..data import Meta
from ..errors import blaming
from ..text import read_json

CONVERTERS = Kind("converter", arguments=0, key="converter")


def numbered(names: Iterable[str], has_background: bool = False) -> Meta:
    labels = dict(enumerate(["background", *names] if has_background else names))
    return Meta(labels, 0 if has_background else None)


def meta_from(entries: dict[str, Any], has_background: bool = False) -> Meta:
    """From Accuracy Checker's keys for it."""
    meta = numbered(entries.get("labels", ()), has_background)
    if entries.get("label_map"):
        meta.labels = {int(label): str(name) for label, name in entries["label_map"].items()}
    if entries.get("background_label") is not None:
        meta.background = int(entries["background_label"])
    meta.colors = entries.get("segmentation_colors", [])
    return meta


def read_meta(path: Path, has_background: bool = False) -> Meta:
    entries = read_json(path)
    with blaming(str(path)):
        return meta_from(entries, has_background)


def base_name(path: str) -> str:
    return path.replace("\\", "/").rsplit("/", 1)[-1]
